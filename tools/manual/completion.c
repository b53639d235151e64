#include "tools/commands/overview.h"
#include "tools/manual/manual.h"

#include <stdlib.h>
#include <string.h>

// Wherever the operands do not begin with a process id alone, a file will do.
static bool takes_files(const struct command *command) {
    if (!command->operands)
        return false;
    const char *first = command->operands + strspn(command->operands, "[");
    return strncmp(first, "PID", 3) != 0 || first[3] == '|';
}

static void put_choices(FILE *out, const struct flag *flag) {
    for (const char *const *choice = flag->choices; choice && *choice; choice++)
        fprintf(out, choice == flag->choices ? "%s" : " %s", *choice);
}

static void put_bash_value(FILE *out, const struct flag *flag) {
    enum completion completion = flag->kind->completion;
    if (!flag->argument) {
        fputs("=switch", out);
    } else if (completion != COMPLETE_NOTHING) {
        fputs(completion == COMPLETE_FILE ? "=file" : "=directory", out);
    } else {
        fputs("='words ", out);
        put_choices(out, flag);
        fputc('\'', out);
    }
}

void write_bash_tables(FILE *out) {
    fputs("# bash completion for heaptally\n\n_heaptally_commands() {\n    echo", out);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(out, " %s", (*command)->name);
    fputs("\n}\n\n_heaptally_describe() {\n    case $1 in\n", out);
    for (const struct command *const *at = COMMANDS; *at; at++) {
        const char *operands = takes_files(*at) ? "file" : "words";
        fprintf(out, "    %s) operands=%s flags=(\n", (*at)->name,
                (*at)->takes_command ? "command" : operands);
        struct flag *flags = command_flags(*at);
        for (const struct flag *flag = flags; flag->name; flag++) {
            fprintf(out, "        [--%s]", flag->name);
            put_bash_value(out, flag);
            if (flag->letter) {
                fprintf(out, " [-%c]", flag->letter);
                put_bash_value(out, flag);
            }
            fputc('\n', out);
        }
        free(flags);
        fputs("    ) ;;\n", out);
    }
    fputs("    esac\n}\n\n", out);
}

// For the inside of single quotes, in a specification for _arguments or _describe.
static void put_zsh_text(FILE *out, const char *text) {
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

// What follows the flag's name in its specification.
static void put_zsh_meaning(FILE *out, const struct flag *flag) {
    fputc('[', out);
    put_zsh_text(out, flag->help);
    fputc(']', out);
    if (flag->argument) {
        fputc(':', out);
        put_zsh_text(out, flag->argument);
        static const char *const ACTIONS[] = {[COMPLETE_NOTHING] = ": ",
                                              [COMPLETE_FILE] = ":_files",
                                              [COMPLETE_DIRECTORY] = ":_files -/"};
        fputs(flag->choices ? ":(" : ACTIONS[flag->kind->completion], out);
        put_choices(out, flag);
        fputs(flag->choices ? ")" : "", out);
    }
    fputs("' \\\n", out);
}

static void put_zsh_command(FILE *out, const struct command *command) {
    fprintf(out, "%s)\n    _arguments -s -S %s\\\n", command->name,
            command->takes_command ? "-A '-*' " : "");
    struct flag *flags = command_flags(command);
    for (const struct flag *flag = flags; flag->name; flag++) {
        // The star lets a flag be repeated, as the command does.
        fprintf(out, "        '*--%s%s", flag->name, flag->argument ? "=" : "");
        put_zsh_meaning(out, flag);
        if (flag->letter) {
            fprintf(out, "        '*-%c%s", flag->letter, flag->argument ? "+" : "");
            put_zsh_meaning(out, flag);
        }
    }
    free(flags);
    const char *operands = takes_files(command) ? "*:file:_files" : "*: : ";
    fprintf(out, "        '%s'\n    ;;\n",
            command->takes_command ? "*:::command:_normal" : operands);
}

void write_zsh_completion(FILE *out) {
    fputs("#compdef heaptally\n\nlocal -a subcommands=(\n", out);
    for (const struct command *const *command = COMMANDS; *command; command++) {
        fprintf(out, "    '%s:", (*command)->name);
        put_zsh_text(out, (*command)->summary);
        fputs("'\n", out);
    }
    fputs(")\n"
          "if ((CURRENT == 2)); then\n"
          "    subcommands+=('help:describe a command')\n"
          "    _arguments '--help[list the commands]' '--version[name the release]' \\\n"
          "        ':command:{_describe command subcommands}'\n"
          "    return\n"
          "fi\n"
          "shift words\n"
          "((CURRENT--))\n"
          "case $words[1] in\n"
          "help) _describe command subcommands ;;\n",
          out);
    for (const struct command *const *command = COMMANDS; *command; command++)
        put_zsh_command(out, *command);
    fputs("esac\n", out);
}
