#include "tools/scan/check/checker.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <errno.h>
#include <string.h>

struct checker {
    struct check *check;
    struct check_options *options;
    const struct program *program;
    bool has_seen_command, has_losses;
};

static void set_variable(const char *name, const char *value, bool overrides) {
    if (setenv(name, value, overrides) != 0)
        die("cannot set %s: %s", name, strerror(errno));
}

static void set_environment(void) {
    set_variable(SETTING_PREFIX "RATE", "1", true);
    set_variable(SETTING_PREFIX "MEMORY", "16G", false); // only reserved until it is used
    set_variable(SETTING_PREFIX "SIGNAL", "none", false);
    set_variable(SETTING_PREFIX "AT_EXIT", "0", false);
    // Reading Python's frames for every allocation would be slower than valgrind, and what a
    // Python program loses is lost by C code.
    set_variable(SETTING_PREFIX "PYTHON", "0", false);
    // A freed block keeps its pointers, and would pass them on to whoever gets it next. The user's
    // own settings come later, and so win.
    const char *own = getenv("MALLOC_CONF");
    char *settings = format_text("junk:free%s%s", own && *own ? "," : "", own ? own : "");
    set_variable("MALLOC_CONF", settings, true);
    free(settings);
}

static bool has_lost(const struct scan *scan) {
    for (size_t i = 0; i < scan->snapshot.samples.count; i++)
        if (scan_fate(scan, i) == FATE_LOST)
            return true;
    return false;
}

static void add_lines(struct profile **profiles, size_t count, struct symbolize_options symbols,
                      bool wants_lines) {
    symbols.wants_lines = wants_lines;
    struct symbolizer *symbolizer = symbolizer_new(&symbols);
    for (size_t i = 0; i < count; i++) {
        symbolizer_apply(symbolizer, profiles[i]);
        demangle_functions(profiles[i]);
    }
    symbolizer_free(symbolizer);
}

static bool suppress(struct checker *checker, struct scan *scan, struct failure *failure) {
    if (!checker->options->suppressions.count || !has_lost(scan))
        return true;
    struct profile *profile = scan_profile(scan, failure);
    if (!profile)
        return false;
    add_lines(&profile, 1, checker->options->scanning.symbols, true);
    suppressions_apply(&checker->options->suppressions, scan, profile);
    profile_free(profile);
    return true;
}

// An all-clear is worth something only if nothing could have been missed.
static void note_unrecorded(struct check *check, const struct scan *scan, pid_t pid) {
    const struct ledger_header *header = &scan->snapshot.header;
    const char *cause = header->dropped_samples ? "its records did not fit HEAPTALLY_MEMORY"
                        : header->coarsest_rate > 1 || (header->flags & LEDGER_WAS_UNSAMPLED)
                            ? "it ran at another sampling rate for a time"
                            : NULL;
    if (cause)
        *APPEND(check->gaps) = format_text("%s (pid %d): not every allocation was checked, as %s",
                                           header->program, pid, cause);
}

static bool scan_ending(struct checker *checker, struct target *target, const struct ending *ending,
                        struct failure *failure) {
    struct scan_options options = checker->options->scanning;
    options.skips_inherited = true; // the parent answers for that
    struct scan scan;
    bool is_done = scan_heap(&scan, target, &options, failure) && suppress(checker, &scan, failure);
    bool has_losses = is_done && has_lost(&scan);
    if (is_done && (has_losses || ending->is_command)) {
        struct profile *profile = scan_profile(&scan, failure);
        if ((is_done = profile != NULL))
            *APPEND(checker->check->profiles) = profile;
    }
    if (is_done)
        note_unrecorded(checker->check, &scan, ending->pid);
    checker->has_losses |= has_losses;
    scan_end(&scan);
    return is_done;
}

static void check_ending(const struct ending *ending, void *context) {
    struct checker *checker = context;
    struct check *check = checker->check;
    if (!ending->is_command && !checker->options->follows_children)
        return;
    checker->has_seen_command |= ending->is_command;
    struct failure failure;
    struct process_access access = {.reads_swap = true,
                                    .last_threads = ending->threads,
                                    .last_thread_count = ending->thread_count};
    struct target *target = target_open_process(ending->pid, &access, &failure);
    if (target && scan_ending(checker, target, ending, &failure))
        check->checked_count++;
    else if (failure.cause == CAUSE_UNPROFILED && !ending->is_command)
        check->unprofiled_count++;
    else if (failure.cause == CAUSE_UNPROFILED && checker->program->obstacle)
        *APPEND(check->gaps) = format_text("%s was not checked: it %s", checker->program->path,
                                           checker->program->obstacle);
    else if (failure.cause == CAUSE_UNPROFILED)
        *APPEND(check->gaps) = format_text(
            "the command was not checked: it ended without libheaptally.so, as a static or setuid "
            "program does, or one that is started without LD_PRELOAD");
    else
        *APPEND(check->gaps) = format_text("not checked: %s", failure.text);
    if (target)
        target->close(target);
}

void check_command_or_die(struct check *check, char **argv, struct check_options *options) {
    *check = (struct check){0};
    struct launch launch;
    struct checker checker = {.check = check, .options = options, .program = &launch.program};
    set_environment();
    launch_prepare_or_die(argv, &launch);
    launch.is_quiet = true;
    check->run = trace_command_or_die(&launch, options->follows_children, check_ending, &checker);
    if (!checker.has_seen_command)
        *APPEND(check->gaps) = format_text("the command was not checked: it was killed outright");
    add_lines(check->profiles.items, check->profiles.count, options->scanning.symbols,
              checker.has_losses);
    free(launch.library);
}

void check_end(struct check *check) {
    ARRAY_EACH (profile, check->profiles)
        profile_free(*profile);
    ARRAY_EACH (gap, check->gaps)
        free(*gap);
    free(check->profiles.items);
    free(check->gaps.items);
}
