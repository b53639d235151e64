#include "tools/source/load.h"

#include "dump/base/clock.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/input_limits.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/formats/folded_read.h"
#include "tools/formats/gperftools_cpu.h"
#include "tools/formats/gunzip.h"
#include "tools/formats/pprof_read.h"
#include "tools/formats/text_heap.h"
#include "tools/formats/unread_formats.h"
#include "tools/proc/pid.h"
#include "tools/source/directory.h"
#include "tools/source/ledger_load.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)

typedef ARRAY(char) byte_list;

const char *input_name(const char *argument) {
    if (strcmp(argument, EVERY_PROCESS) == 0)
        return "all processes";
    return strcmp(argument, "-") == 0 ? "standard input" : argument;
}

static struct profile *decode_unpacked(const void *bytes, size_t size, int64_t written_ns,
                                       struct failure *failure) {
    const char *refusal = size ? unread_format(bytes, size) : "the file is empty";
    if (refusal) {
        fail(failure, "%s", refusal);
        return NULL;
    }
    struct profile *profile;
    if (is_gperftools_cpu(bytes, size))
        profile = gperftools_cpu_read(bytes, size, failure);
    else if (is_text_heap(bytes, size))
        profile = text_heap_read(bytes, size, failure);
    else if (is_folded(bytes, size))
        profile = folded_read(bytes, size, failure);
    else
        return pprof_read(bytes, size, failure);
    if (profile) // these formats state no time, and a series of them needs one
        profile->time_ns = written_ns;
    return profile;
}

static bool check_totals(const struct profile *profile, struct failure *failure) {
    for (size_t type = 0; type < profile->types.count; type++) {
        uint64_t total = 0;
        for (size_t sample = 0; sample < profile->samples.count; sample++) {
            int64_t amount = profile_values(profile, sample)[type].amount;
            total += amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
            if (total > INPUT_MAX_TOTAL)
                return fail(failure, "too large: its values add up to more than the limit of 2^62");
        }
    }
    return true;
}

static struct profile *decode(const void *bytes, size_t size, int64_t written_ns,
                              struct failure *failure) {
    void *unpacked = NULL;
    if (is_gzip(bytes, size)) {
        bytes = unpacked = gunzip(bytes, size, &size, failure);
        if (!unpacked)
            return NULL;
    }
    struct profile *profile = decode_unpacked(bytes, size, written_ns, failure);
    free(unpacked);
    if (profile && !check_totals(profile, failure)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

struct profile *decode_profile(const void *bytes, size_t size, struct failure *failure) {
    return decode(bytes, size, 0, failure);
}

// 0 for a pipe.
static int64_t modified_ns(int file) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    return (int64_t)timespec_ns(status.st_mtim);
}

static bool read_to_end(int file, byte_list *bytes, struct failure *failure) {
    struct stat status;
    bool is_too_large = fstat(file, &status) == 0 && (uint64_t)status.st_size > INPUT_MAX_BYTES;
    while (!is_too_large) {
        char *room = ARRAY_EXTEND(*bytes, READ_BYTES);
        if (!room)
            return fail(failure, "out of memory");
        ssize_t size = TEMP_FAILURE_RETRY(read(file, room, READ_BYTES));
        if (size < 0)
            return fail(failure, "%s", strerror(errno));
        bytes->count -= READ_BYTES - size;
        if (size == 0)
            return true;
        is_too_large = bytes->count > INPUT_MAX_BYTES;
    }
    return fail(failure, "too large: the limit is %d MiB", (int)(INPUT_MAX_BYTES / MIB));
}

static struct profile *read_open_file(int file, const char *name, bool peak,
                                      struct failure *failure) {
    struct profile *profile = NULL;
    if (load_ledger_in_place(file, name, peak, &profile, failure))
        return profile;
    byte_list bytes = {0};
    struct failure cause;
    if (isatty(file))
        fail(failure, "%s: a terminal is not a profile", name);
    else if (!read_to_end(file, &bytes, &cause) ||
             (!load_ledger_from_bytes(bytes.items, bytes.count, name, peak, &profile, failure) &&
              !(profile = decode(bytes.items, bytes.count, modified_ns(file), &cause))))
        fail(failure, "%s: %s", name, cause.text);
    free(bytes.items);
    return profile;
}

struct profile *load_file(const char *path, bool peak, struct failure *failure) {
    bool is_stdin = strcmp(path, "-") == 0;
    int file = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0) {
        fail(failure, "%s: %s", path, strerror(errno));
        return NULL;
    }
    struct profile *profile = read_open_file(file, input_name(path), peak, failure);
    if (!is_stdin)
        close(file);
    if (profile && peak && !profile_fact(profile, FACT_PEAK)) {
        fail(failure, "%s: a dump holds no peak; --peak needs a process, a ledger file or a core",
             input_name(path));
        profile_free(profile);
        return NULL;
    }
    return profile;
}

static struct profile *load_one_process(pid_t pid, bool peak, struct failure *failure) {
    struct profile *profile = load_process(pid, peak, failure);
    if (!profile && failure->cause == CAUSE_UNPROFILED && count_profiled_descendants(pid))
        fail_because(
            failure, CAUSE_UNPROFILED,
            "process %d: it is not profiled itself, but has descendants that are; use --all", pid);
    return profile;
}

struct profile *load_unprepared(const char *argument, const struct load_options *options,
                                struct failure *failure) {
    pid_t pid;
    if (options->all)
        return load_service(argument, options->peak, failure);
    if (names_process(argument, &pid))
        return load_one_process(pid, options->peak, failure);
    path_list paths = {0};
    struct profile *profile = NULL;
    if (expand_argument(argument, &paths, failure))
        profile = load_file(paths.items[paths.count - 1], options->peak, failure);
    path_list_end(&paths);
    return profile;
}

struct profile *load_unprepared_or_die(const char *argument, bool peak) {
    struct failure failure;
    struct profile *profile =
        load_unprepared(argument, &(struct load_options){.peak = peak}, &failure);
    if (!profile)
        die("%s", failure.text);
    return profile;
}

// Makes a profile from any source ready for a report.
static bool prepare(struct profile *profile, const char *name, const struct load_options *options,
                    filter_set *idle, struct failure *failure) {
    struct failure cause;
    demangle_functions(profile);
    if (!apply_drop_frames(profile, &cause))
        return fail(failure, "%s: %s", name, cause.text);
    return filter_apply(profile, &options->filter, idle, failure);
}

static struct profile *load(const char *argument, const struct load_options *options,
                            filter_set *idle, struct failure *failure) {
    struct profile *profile = load_unprepared(argument, options, failure);
    if (profile)
        symbolize(&profile, 1, &options->symbols);
    if (profile && !prepare(profile, input_name(argument), options, idle, failure)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

struct profile *load_profile(const char *argument, const struct load_options *options,
                             struct failure *failure) {
    filter_set idle;
    return load(argument, options, &idle, failure);
}

void mention_idle_filters(filter_set idle, const char *name) {
    static filter_set said;
    for (size_t i = 0; FILTER_NAMES[i]; i++)
        if (idle & ~said & 1U << i)
            say("--%s matches nothing in %s", FILTER_NAMES[i], name);
    said |= idle;
}

struct profile *load_profile_or_die(const char *argument, const struct load_options *options) {
    struct failure failure;
    filter_set idle = 0;
    struct profile *profile = load(argument, options, &idle, &failure);
    if (!profile)
        die("%s", failure.text);
    mention_idle_filters(idle, input_name(argument));
    if (!options->is_one_of_many)
        warn_of_other_processes(profile, argument);
    return profile;
}

static filter_set prepare_or_die(struct profile *profile, const char *name,
                                 const struct load_options *options) {
    struct failure failure;
    filter_set idle = 0;
    if (!prepare(profile, name, options, &idle, &failure))
        die("%s", failure.text);
    return idle;
}

void prepare_profiles_or_die(struct profile **profiles, size_t count, const char *name,
                             const struct load_options *options) {
    symbolize(profiles, count, &options->symbols);
    filter_set idle = count ? ~0U : 0;
    for (size_t i = 0; i < count; i++)
        idle &= prepare_or_die(profiles[i], name, options);
    mention_idle_filters(idle, name);
}

void load_profiles_or_die(char *const *arguments, size_t count, const struct load_options *options,
                          struct profile **profiles) {
    struct failure failure;
    for (size_t i = 0; i < count; i++) {
        progress_show("reading file %zu of %zu", i + 1, count);
        if (!(profiles[i] = load_unprepared(arguments[i], options, &failure)))
            die("%s", failure.text);
        if (count == 1)
            warn_of_other_processes(profiles[i], arguments[i]);
    }
    progress_clear();
    symbolize(profiles, count, &options->symbols);
    filter_set idle = count ? ~0U : 0;
    for (size_t i = 0; i < count; i++)
        idle &= prepare_or_die(profiles[i], input_name(arguments[i]), options);
    mention_idle_filters(idle, count == 1 ? input_name(arguments[0]) : "any of the profiles");
}

filter_set filter_quietly_or_die(struct profile *profile, const struct filter *filter) {
    struct failure failure;
    filter_set idle;
    if (!filter_apply(profile, filter, &idle, &failure))
        die("%s", failure.text);
    return idle;
}

void filter_or_die(struct profile *profile, const char *name, const struct filter *filter) {
    mention_idle_filters(filter_quietly_or_die(profile, filter), name);
}
