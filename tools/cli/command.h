// A subcommand is one table. Parsing, --help, man pages and completion all come from it.
// To add one, define `const struct command NAME_COMMAND` and list it in tools/commands/list.h.
#pragma once

#include "tools/base/text_list.h"

#include <limits.h>
#include <stdio.h>

struct flag;

enum completion { COMPLETE_NOTHING, COMPLETE_FILE, COMPLETE_DIRECTORY };

struct flag_kind {
    // Stores the text in flag->value. Returns NULL, or what is wrong: "expected a size".
    const char *(*parse)(const struct flag *flag, const char *text);
    enum completion completion;
};

//                                             what flag->value points to
extern const struct flag_kind FLAG_SWITCH;    // bool; it takes no argument
extern const struct flag_kind FLAG_ALL;       // bool; with it, EVERY_PROCESS is the default operand
extern const struct flag_kind FLAG_TEXT;      // const char *
extern const struct flag_kind FLAG_FILE;      // const char *
extern const struct flag_kind FLAG_DIRECTORY; // const char *
extern const struct flag_kind FLAG_TEXTS;     // text_list, which each use adds to
extern const struct flag_kind FLAG_COUNT;     // uint64_t
extern const struct flag_kind FLAG_SIZE;      // uint64_t, in bytes
extern const struct flag_kind FLAG_DURATION;  // uint64_t, in nanoseconds
extern const struct flag_kind FLAG_CHOICE;    // int: an index into flag->choices

struct flag {
    const char *name; // without the dashes
    const struct flag_kind *kind;
    void *value;          // holds the default until the flag is given
    const char *argument; // for help: "FILE". NULL for a switch
    const char *help;
    char letter;                // or 0
    bool *given;                // set when the flag is used, or NULL
    const char *const *choices; // ends with NULL. For kinds other than FLAG_CHOICE, suggestions
    const char *heading;        // starts a section of the help with this flag, or NULL
};

struct example {
    const char *command; // whole: "heaptally top a.pb.gz"
    const char *purpose;
};

#define ANY_NUMBER INT_MAX

struct command {
    const char *name;
    const char *summary;  // one line, in lower case, with no full stop
    const char *operands; // for the usage line: "BEFORE AFTER"
    int min_operands, max_operands;
    const char *description;  // sentences; "\n\n" parts paragraphs
    const struct flag *flags; // ends with {0}
    // Flags that are worked out at run time and come first, or NULL.
    const struct flag *(*make_flags)(void);
    const struct example *examples; // ends with {0}
    bool takes_command;             // the first operand ends the flags
    // Returns the exit status. `operands` ends with NULL.
    int (*run)(int count, char **operands);
};

// Every flag of a command, ending with --help and {0}. The caller frees the list.
struct flag *command_flags(const struct command *command);

void command_print_help(const struct command *command, FILE *out);

// Parses the words from the command's name on, and runs it.
int command_main(const struct command *command, int argc, char **argv);
