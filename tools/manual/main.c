// Usage: write_manual FOLDER COMPLETION.BASH. meson.build lists the files that this writes.
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/overview.h"
#include "tools/manual/manual.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_file(const char *name, void (*write_text)(FILE *)) {
    FILE *out = output_open_or_die(name, OUTPUT_TEXT);
    write_text(out);
    output_close_or_die(out);
}

static void write_bash_completion(FILE *logic) {
    FILE *out = output_open_or_die("heaptally", OUTPUT_TEXT);
    write_bash_tables(out);
    for (int letter; (letter = getc(logic)) != EOF;)
        putc(letter, out);
    output_close_or_die(out);
}

int main(int argc, char **argv) {
    if (argc != 3)
        die("usage: write_manual FOLDER COMPLETION.BASH");
    FILE *bash_logic = fopen(argv[2], "r");
    if (!bash_logic || chdir(argv[1]) != 0)
        die("%s: %s", bash_logic ? argv[1] : argv[2], strerror(errno));
    write_bash_completion(bash_logic);
    fclose(bash_logic);
    write_file("_heaptally", write_zsh_completion);
    write_file("heaptally.1", write_overview_page);
    write_file("libheaptally.7", write_library_page);
    for (const struct command *const *command = COMMANDS; *command; command++) {
        char *name = format_text("heaptally-%s.1", (*command)->name);
        FILE *out = output_open_or_die(name, OUTPUT_TEXT);
        write_command_page(out, *command);
        output_close_or_die(out);
        free(name);
    }
    return EXIT_OK;
}
