// The heaptally command: finds the subcommand and runs it.
#include "config.h"
#include "tools/cli/command.h"
#include "tools/output/file.h"
#include "tools/output/message.h"

#include <string.h>

#define COMMAND(name) extern const struct command name##_COMMAND;
#include "tools/commands/list.h"
#undef COMMAND

static const struct command *const COMMANDS[] = {
#define COMMAND(name) &name##_COMMAND,
#include "tools/commands/list.h" // NOLINT(readability-duplicate-include)
    NULL,
};

static void print_overview(FILE *out) {
    fputs("Usage: heaptally COMMAND [OPTION...] [ARGUMENT...]\n\n"
          "A heap profiler that is cheap enough to leave on in production.\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  heaptally run -- ./server            profile a program\n"
          "  kill -USR2 PID                       ask it for a dump\n"
          "  heaptally top DUMP                   see what holds the memory\n"
          "  heaptally diff BEFORE AFTER          see what grew\n\n"
          "'heaptally COMMAND --help' describes one command, and --version names the release.\n"
          "Exit status: 0 for success, 1 for a gate that tripped, 2 for any error.\n",
          out);
}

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
        print_overview(stdout);
    return EXIT_OK;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    int status = dispatch(argc - 1, argv + 1);
    output_close_or_die(stdout);
    return status;
}
