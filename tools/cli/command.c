#include "tools/cli/command.h"

#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/text.h"
#include "tools/cli/shared_flags.h"
#include "tools/proc/pid.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_WIDTH = 80, HELP_COLUMN = 26, FIRST_LONG_CODE = 256 };

static bool wants_help;

static const struct flag HELP_FLAGS[] = {
    {"help", &FLAG_SWITCH, &wants_help, .help = "show this help", .letter = 'h'},
    {0},
};

struct flag *command_flags(const struct command *command) {
    const struct flag *lists[] = {command->make_flags ? command->make_flags() : NULL,
                                  command->flags, HELP_FLAGS};
    ARRAY(struct flag) flags = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++)
            *APPEND(flags) = *flag;
    APPEND(flags);
    return flags.items;
}

static void print_flag(const struct flag *flag, FILE *out) {
    int used = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
    used += fprintf(out, "--%s", flag->name);
    if (flag->argument)
        used += fprintf(out, " %s", flag->argument);
    if (used + 2 > HELP_COLUMN) {
        fputc('\n', out);
        used = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - used, "");
    print_wrapped(out, flag->help, HELP_COLUMN, HELP_WIDTH);
}

void command_print_help(const struct command *command, FILE *out) {
    const char *operands = command->operands ? command->operands : "";
    fprintf(out, "Usage: heaptally %s [OPTION...]%s%s\n\n", command->name, *operands ? " " : "",
            operands);
    print_wrapped(out, command->description, 0, HELP_WIDTH);
    fputs("\nOptions:\n", out);
    print_flag(HELP_FLAGS, out);
    struct flag *flags = command_flags(command);
    for (const struct flag *flag = flags; flag->value != &wants_help; flag++) {
        if (flag->heading)
            fprintf(out, "\n%s:\n", flag->heading);
        print_flag(flag, out);
    }
    free(flags);
    fputs("\nExamples:\n", out);
    for (const struct example *example = command->examples; example->command; example++) {
        fprintf(out, "  %s\n      ", example->command);
        print_wrapped(out, example->purpose, 6, HELP_WIDTH);
    }
}

static int code_of(const struct flag *flags, const struct flag *flag) {
    return flag->letter ? flag->letter : FIRST_LONG_CODE + (int)(flag - flags);
}

static const struct flag *flag_with_code(const struct flag *flags, int code) {
    for (const struct flag *flag = flags; flag->name; flag++)
        if (code_of(flags, flag) == code)
            return flag;
    return NULL;
}

// Fills in getopt_long's two descriptions of the flags.
static void describe_flags(const struct flag *flags, struct option *options, char *letters) {
    for (const struct flag *flag = flags; flag->name; flag++) {
        *options++ = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                     NULL, code_of(flags, flag)};
        if (flag->letter)
            *letters++ = flag->letter;
        if (flag->letter && flag->argument)
            *letters++ = ':';
    }
}

__attribute__((noreturn)) static void die_of_misuse(const struct command *command,
                                                    const struct flag *flags, const char *word) {
    const struct flag *flag = flag_with_code(flags, optopt);
    if (flag && flag->argument)
        die("--%s needs a value: --%s %s", flag->name, flag->name, flag->argument);
    if (flag)
        die("--%s takes no value", flag->name);
    char letter[] = {'-', (char)optopt, '\0'};
    const char *name = optopt ? letter : word; // what follows an '=' could be a password
    die("%s has no option %.*s; see 'heaptally %s --help'", command->name, (int)strcspn(name, "="),
        name, command->name);
}

static void parse_flags(const struct command *command, int argc, char **argv) {
    struct flag *flags = command_flags(command);
    size_t count = 0;
    while (flags[count].name)
        count++;
    struct option *options = calloc(count + 1, sizeof *options);
    char *letters = calloc(count + 1, 2);
    describe_flags(flags, options, stpcpy(letters, command->takes_command ? "+" : ""));

    opterr = 0;
    for (int code; !wants_help && (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        const struct flag *flag = flag_with_code(flags, code);
        if (!flag)
            die_of_misuse(command, flags, argv[optind - 1]);
        const char *problem = flag->kind->parse(flag, optarg);
        if (problem)
            die("--%s '%s': %s", flag->name, optarg, problem);
        if (flag->given)
            *flag->given = true;
    }
    free(letters);
    free(options);
    free(flags);
}

static bool was_given_all(const struct command *command) {
    for (const struct flag *flag = command->flags; flag->name; flag++)
        if (flag->kind == &FLAG_ALL && *(const bool *)flag->value)
            return true;
    return false;
}

// A command that runs another has no report of its own on stderr to add to.
static void mention_idle_folds(const struct command *command) {
    for (const struct flag *flag = command->flags; flag->name && !command->takes_command; flag++) {
        if (flag->kind != &FLAG_FOLDS)
            continue;
        ARRAY_EACH (fold, *(const fold_list *)flag->value)
            if (fold->was_tried && !fold->has_matched)
                say("--fold '%s' matches nothing; it must match a whole name", fold->pattern);
    }
}

static int run_command(const struct command *command, int count, char **operands) {
    int status = command->run(count, operands);
    mention_idle_folds(command);
    return status;
}

int command_main(const struct command *command, int argc, char **argv) {
    parse_flags(command, argc, argv);
    if (wants_help) {
        command_print_help(command, stdout);
        return EXIT_OK;
    }
    int count = argc - optind;
    if (count == 0 && was_given_all(command))
        return run_command(command, 1, (char *[]){EVERY_PROCESS, NULL});
    if (count < command->min_operands)
        die("%s needs %s; see 'heaptally %s --help'", command->name, command->operands,
            command->name);
    if (count > command->max_operands)
        die("'%s' is one argument too many for %s; see 'heaptally %s --help'",
            argv[optind + command->max_operands], command->name, command->name);
    return run_command(command, count, argv + optind);
}
