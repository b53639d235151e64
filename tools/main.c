// The heaptally command: finds the subcommand and runs it.
#include "config.h"
#include "tools/base/message.h"
#include "tools/cli/output.h"
#include "tools/commands/overview.h"

#include <string.h>

static const struct command *command_named(const char *name) {
    for (const struct command *const *command = COMMANDS; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    die("'%s' is not a command; see 'heaptally --help'", name);
}

static int dispatch(int argc, char **argv) {
    const char *word = argv[0];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        puts("heaptally " HEAPTALLY_VERSION);
    else if (strcmp(word, "--help") != 0 && strcmp(word, "-h") != 0 && strcmp(word, "help") != 0)
        return command_main(command_named(word), argc, argv);
    else if (argc > 1)
        command_print_help(command_named(argv[1]), stdout);
    else
        overview_print_help(stdout);
    return EXIT_OK;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        overview_print_help(stderr);
        return EXIT_ERROR;
    }
    int status = dispatch(argc - 1, argv + 1);
    output_close_or_die(stdout);
    return status;
}
