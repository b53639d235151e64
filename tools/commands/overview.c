#include "tools/commands/overview.h"

#define COMMAND(name) extern const struct command name##_COMMAND;
#include "tools/commands/list.h"
#undef COMMAND

const struct command *const COMMANDS[] = {
#define COMMAND(name) &name##_COMMAND,
#include "tools/commands/list.h" // NOLINT(readability-duplicate-include)
    NULL,
};

const struct example OVERVIEW_EXAMPLES[] = {
    {"heaptally run -- ./server", "profile a program"},
    {"heaptally dump PID", "take a dump of it"},
    {"heaptally top DUMP", "see what holds the memory"},
    {"heaptally diff BEFORE AFTER", "see what grew"},
    {0},
};

void overview_print_help(FILE *out) {
    fputs("Usage: heaptally " OVERVIEW_USAGE "\n\n" OVERVIEW_DESCRIPTION "\n\nCommands:\n", out);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n", out);
    for (const struct example *example = OVERVIEW_EXAMPLES; example->command; example++)
        fprintf(out, "  %-36s %s\n", example->command, example->purpose);
    fputs("\n" OVERVIEW_MORE_HELP "\nExit status: " OVERVIEW_EXIT_STATUS "\n", out);
}
