#include "config.h"
#include "dump/base/settings.h"
#include "tools/base/memory.h"
#include "tools/commands/overview.h"
#include "tools/manual/manual.h"

#include <ctype.h>
#include <stdlib.h>

// Escapes what roff would obey, or would turn into characters that cannot be pasted into a shell.
static void put_text(FILE *out, const char *text) {
    static const char *const ESCAPES[UCHAR_MAX + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
    };
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", out);
        if (*at == '\n' && at[1] == '\n')
            fputs("\n.PP", out);
        else if (ESCAPES[(unsigned char)*at])
            fputs(ESCAPES[(unsigned char)*at], out);
        else
            fputc(*at, out);
    }
}

// Like fputs, with each % replaced by the next of `texts`, escaped.
static void put_markup(FILE *out, const char *markup, const char *const *texts) {
    for (; *markup; markup++)
        if (*markup == '%')
            put_text(out, *texts++);
        else
            fputc(*markup, out);
}
#define PUT(out, markup, ...) put_markup(out, markup, (const char *const[]){__VA_ARGS__})

static void put_head(FILE *out, const char *name, int section, const char *summary) {
    fputs(".TH ", out);
    for (const char *letter = name; *letter; letter++)
        fputc(toupper(*letter), out);
    // With no date, two builds are the same. Hyphenation would break names that people search for.
    fprintf(out, " %d \"\" \"heaptally " HEAPTALLY_VERSION "\" \"heaptally manual\"\n", section);
    PUT(out, ".nh\n.ad l\n.SH NAME\n% \\- %\n", name, summary);
}

static void put_examples(FILE *out, const struct example *examples) {
    fputs(".SH EXAMPLES\n", out);
    for (; examples->command; examples++)
        PUT(out, ".TP\n\\fB%\\fR\n%\n", examples->command, examples->purpose);
}

static void put_flag(FILE *out, const struct flag *flag) {
    if (flag->heading)
        PUT(out, ".SS \"%\"\n", flag->heading);
    fputs(".TP\n", out);
    if (flag->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", flag->letter);
    PUT(out, "\\fB\\-\\-%\\fR", flag->name);
    if (flag->argument)
        PUT(out, " \\fI%\\fR", flag->argument);
    PUT(out, "\n%\n", flag->help);
}

void write_overview_page(FILE *out) {
    put_head(out, "heaptally", 1, "take, read and compare heap profiles");
    PUT(out, ".SH SYNOPSIS\n.B heaptally\n%\n.SH DESCRIPTION\n%\n.PP\n%\n.SH COMMANDS\n",
        OVERVIEW_USAGE, OVERVIEW_DESCRIPTION, OVERVIEW_MORE_HELP);
    for (const struct command *const *command = COMMANDS; *command; command++)
        PUT(out, ".TP\n.BR heaptally\\-% (1)\n%\n", (*command)->name, (*command)->summary);
    put_examples(out, OVERVIEW_EXAMPLES);
    PUT(out, ".SH \"EXIT STATUS\"\n%\n.SH \"SEE ALSO\"\n.BR libheaptally (7)\n",
        OVERVIEW_EXIT_STATUS);
}

void write_command_page(FILE *out, const struct command *command) {
    char *name = format_text("heaptally-%s", command->name);
    put_head(out, name, 1, command->summary);
    free(name);
    PUT(out, ".SH SYNOPSIS\n.B heaptally %\n[OPTION...] %\n.SH DESCRIPTION\n%\n.SH OPTIONS\n",
        command->name, command->operands ? command->operands : "", command->description);
    struct flag *flags = command_flags(command), *help = flags;
    while (help[1].name)
        help++;
    put_flag(out, help); // first, or it would fall under the last heading
    for (const struct flag *flag = flags; flag != help; flag++)
        put_flag(out, flag);
    free(flags);
    put_examples(out, command->examples);
    fputs(".SH \"SEE ALSO\"\n.BR heaptally (1),\n.BR libheaptally (7)\n", out);
}

void write_library_page(FILE *out) {
    put_head(out, "libheaptally", 7, "a malloc with a sampling heap profiler built in");
    PUT(out, ".SH SYNOPSIS\n%\n.br\n%\n.SH DESCRIPTION\n%\n.SH ENVIRONMENT\n",
        "LD_PRELOAD=libheaptally.so.0 PROGRAM",
        "cc program.c $(pkg-config --cflags --libs heaptally)",
        "The library serves a program's memory from jemalloc, samples the allocations, and writes "
        "pprof profiles. heaptally.h describes its functions.\n\n"
        "It reads these variables when the program starts. A bad value gets one line on standard "
        "error, and the program runs on with the default. A set-uid program ignores them all.");
    for (const struct setting *setting = SETTINGS; setting < SETTINGS + SETTING_COUNT; setting++) {
        PUT(out, ".TP\n.B " SETTING_PREFIX "%\n%\n.br\nValue: %.\n", setting->name,
            setting->meaning, setting->expected);
        if (setting->default_text)
            PUT(out, "Default: \\fB%\\fR\n", setting->default_text);
    }
    fputs(".SH \"SEE ALSO\"\n.BR heaptally (1),\n.BR heaptally\\-run (1),\n.BR jemalloc (3)\n",
          out);
}
