#include "tools/commands/overview.h"

#define GROUP(title)
#define COMMAND(name) extern const struct command name##_COMMAND;
#include "tools/commands/list.h"
#undef COMMAND

const struct command *const COMMANDS[] = {
#define COMMAND(name) &name##_COMMAND,
#include "tools/commands/list.h" // NOLINT(readability-duplicate-include)
    NULL,
};
#undef COMMAND
#undef GROUP

const struct example OVERVIEW_EXAMPLES[] = {
    {"heaptally run -- ./server", "profile a program"},
    {"heaptally why PID", "see where its memory is, and what to do"},
    {"heaptally dump PID", "take a dump of it"},
    {"heaptally top DUMP", "see what holds the memory"},
    {"heaptally diff BEFORE AFTER", "see what grew"},
    {0},
};

void overview_print_help(FILE *out) {
    fputs("Usage: heaptally " OVERVIEW_USAGE "\n\n" OVERVIEW_DESCRIPTION "\n", out);
#define GROUP(title) fputs("\n" title ":\n", out);
#define COMMAND(id) fprintf(out, "  %-10s %s\n", id##_COMMAND.name, id##_COMMAND.summary);
#include "tools/commands/list.h" // NOLINT(readability-duplicate-include)
    fputs("\nExamples:\n", out);
    for (const struct example *example = OVERVIEW_EXAMPLES; example->command; example++)
        fprintf(out, "  %-36s %s\n", example->command, example->purpose);
    fputs("\n" OVERVIEW_MORE_HELP "\nExit status: " OVERVIEW_EXIT_STATUS "\n", out);
}
