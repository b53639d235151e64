#include "tools/scan/check/checker.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/proc_files.h"
#include "tools/scan/allowance.h"
#include "tools/scan/check/system_code.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct checker {
    struct check *check;
    struct check_options *options;
    const struct program *program;
    bool has_seen_command, has_losses;
    uint64_t system_bytes;               // lost by the system's own code
    struct string_table system_programs; // that lost them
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
    set_variable(SETTING_PREFIX "LIFETIMES", "0", false);
    set_variable(SETTING_PREFIX "MAPPINGS", "0", false);
    // Reading Python's frames for every allocation would be slower than valgrind, and what a
    // Python program loses is lost by C code.
    set_variable(SETTING_PREFIX "PYTHON", "0", false);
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
    if (!has_lost(scan))
        return true;
    suppressions_take_programs_own(&checker->options->suppressions, scan);
    if (!checker->options->suppressions.count)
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

static void excuse_the_system(struct checker *checker, struct scan *scan,
                              const struct ending *ending) {
    if (checker->options->children != CHILDREN_BUT_THE_SYSTEMS ||
        (ending->is_command && !ending->is_runner))
        return;
    uint64_t bytes = excuse_system_losses(scan);
    if (bytes)
        string_table_add(&checker->system_programs, scan->snapshot.header.program);
    checker->system_bytes += bytes;
}

static bool scan_ending(struct checker *checker, struct target *target, const struct ending *ending,
                        struct failure *failure) {
    struct check *check = checker->check;
    struct scan_options options = checker->options->scanning;
    options.skips_inherited = true; // the parent answers for that
    struct scan scan;
    bool is_done = scan_heap(&scan, target, &options, failure);
    if (is_done)
        excuse_the_system(checker, &scan, ending);
    is_done = is_done && suppress(checker, &scan, failure);
    bool has_losses = is_done && has_lost(&scan);
    if (is_done && (has_losses || ending->is_command)) {
        struct profile *profile = scan_profile(&scan, failure);
        if ((is_done = profile != NULL))
            *APPEND(check->profiles) = profile;
        check->dropped_bytes += scan.dropped_bytes;
    }
    if (is_done)
        note_unrecorded(check, &scan, ending->pid);
    if (scan.scanned.notes && scan.scanned.notes->was_refused_ptrace)
        string_table_add(&check->remarks,
                         "a process was refused ptrace, as `check` is tracing its children; "
                         "--no-children leaves them alone");
    checker->has_losses |= has_losses;
    scan_end(&scan);
    return is_done;
}

// The caller frees it.
static char *program_of(pid_t pid) {
    struct proc_folder folder;
    char link[sizeof folder.path + sizeof "/exe"], path[PATH_MAX] = "";
    proc_find_folder(pid, &folder);
    snprintf(link, sizeof link, "%s/exe", folder.path);
    return strdup(readlink(link, path, sizeof path - 1) > 0 ? basename(path) : "a process");
}

// It has no pid in it, so that a program which runs a thousand times gets one line.
static char *why_unchecked(const struct checker *checker, const struct ending *ending,
                           const struct failure *failure) {
    const struct program *command = checker->program;
    if (ending->is_command && failure->cause == CAUSE_UNPROFILED && command->obstacle)
        return format_text("%s was not checked: it %s", command->path, command->obstacle);
    const char *after_pid = strstr(failure->text, ": ");
    const char *cause = failure->cause == CAUSE_UNPROFILED
                            ? "it ended without libheaptally.so, as a static or setuid program "
                              "does, or one that is started without LD_PRELOAD"
                        : after_pid ? after_pid + 2
                                    : failure->text;
    char *program = program_of(ending->pid);
    char *sentence = format_text("%s was not checked: %s", program, cause);
    free(program);
    return sentence;
}

static void note_unchecked(struct checker *checker, char *sentence, bool is_expected) {
    struct check *check = checker->check;
    if (!is_expected && checker->options->children != CHILDREN_BUT_THE_SYSTEMS) {
        *APPEND(check->gaps) = sentence;
        return;
    }
    string_table_add(&check->remarks, sentence);
    check->has_unchecked = true;
    free(sentence);
}

static void check_ending(const struct ending *ending, void *context) {
    struct checker *checker = context;
    if (!ending->is_command && checker->options->children == CHILDREN_NONE)
        return;
    checker->has_seen_command |= ending->is_command;
    struct failure failure;
    struct process_access access = {.reads_swap = true,
                                    .last_threads = ending->threads,
                                    .last_thread_count = ending->thread_count};
    struct target *target = target_open_process(ending->pid, &access, &failure);
    if (target && scan_ending(checker, target, ending, &failure))
        checker->check->checked_count++;
    else
        note_unchecked(checker, why_unchecked(checker, ending, &failure),
                       failure.cause == CAUSE_UNPROFILED && !ending->is_command);
    if (target)
        target->close(target);
}

static void remark_on_the_system(struct checker *checker) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "the system's own code lost %s in ",
            human_bytes((double)checker->system_bytes).text);
    for (uint32_t i = 1; i < string_table_count(&checker->system_programs); i++)
        fprintf(out, "%s, ", string_table_get(&checker->system_programs, i));
    fputs("which does not count; --children shows it", out);
    close_memory_stream(out);
    string_table_add(&checker->check->remarks, text);
    free(text);
}

void check_command_or_die(struct check *check, char **argv, struct check_options *options) {
    *check = (struct check){0};
    struct launch launch;
    struct checker checker = {.check = check, .options = options, .program = &launch.program};
    set_environment();
    // Once, since finding out takes a good part of the scan of a small process.
    options->scanning.allowed_bytes = options->scanning.allowed_bytes ?: free_memory_bytes() / 2;
    launch_prepare_checked_or_die(argv, &launch);
    check->run =
        trace_command_or_die(&launch, options->children != CHILDREN_NONE, check_ending, &checker);
    if (!checker.has_seen_command)
        *APPEND(check->gaps) = format_text("the command was not checked: it was killed outright");
    if (!check->checked_count && !check->gaps.count)
        *APPEND(check->gaps) = format_text("no process could be checked");
    if (checker.system_bytes)
        remark_on_the_system(&checker);
    if (checker.has_losses || !options->scanning.only_finds_losses)
        add_lines(check->profiles.items, check->profiles.count, options->scanning.symbols,
                  checker.has_losses);
    string_table_end(&checker.system_programs);
    free(launch.library);
}

void check_end(struct check *check) {
    ARRAY_EACH (profile, check->profiles)
        profile_free(*profile);
    ARRAY_EACH (gap, check->gaps)
        free(*gap);
    free(check->profiles.items);
    free(check->gaps.items);
    string_table_end(&check->remarks);
}
