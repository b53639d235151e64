// Each process leaves a dump at its exit or, if it is killed or is Go's, its ledger file. Both have
// the peak. Only a running process can be scanned, or has its heap before it is torn down, so the
// command is also looked at while it runs.
#include "dump/base/clock.h"
#include "dump/base/units.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/peak.h"
#include "tools/base/folders.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/inquiry/looks.h"
#include "tools/launch/relay.h"
#include "tools/source/catalog.h"

#include <glob.h>
#include <sys/param.h>
#include <sys/wait.h>

// Looks and scans come further apart as the command ages, and take a small share of its time.
#define FIRST_LOOK_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_SECOND)
enum { PAUSES_PER_AGE = 8, PAUSE_PER_WORK = 10 };

// One moment stands for another if its heap is at least this share of the other's.
#define NEAR_SHARE 0.75

struct left_file {
    char *path;
    int64_t began_ns, ended_ns, peak_ns, peak_bytes, live_bytes;
};

typedef ARRAY(struct left_file) left_files;

// Returns whether it was asked to end, by a signal.
static bool watch_until_exit(struct looks *looks, int *status) {
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), next_scan_ns = 0;
    bool was_signalled = false;
    for (uint64_t pause_ns = FIRST_LOOK_NS;
         !relay_for(looks->root, pause_ns, status, &was_signalled);) {
        uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
        bool is_taken = !was_signalled && looks_take(looks, &(struct failure){0});
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        pause_ns = MIN(MAX((now_ns - start_ns) / PAUSES_PER_AGE, FIRST_LOOK_NS), LONGEST_PAUSE_NS);
        pause_ns = MAX(pause_ns, PAUSE_PER_WORK * (now_ns - began_ns));
        if (!is_taken || now_ns < next_scan_ns || now_ns - start_ns < 2 * FIRST_LOOK_NS)
            continue;
        uint64_t used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        looks_scan(looks);
        next_scan_ns = now_ns + PAUSE_PER_WORK * (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - used_ns);
    }
    return was_signalled;
}

// A process that is killed by a signal that it could catch leaves both. The dump has more.
static left_files list_left_files(const char *folder) {
    left_files files = {0};
    struct string_table runs = {0};
    glob_t found = {0};
    char *pattern = format_text("%s/{*.pb.gz,*.ledger}", folder);
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct profile *profile =
            read_file(found.gl_pathv[i], FILE_WHOLE, true, &(struct failure){0});
        const char *run = profile ? profile_fact(profile, FACT_RUN) : NULL;
        const char *reason = profile ? profile_fact(profile, FACT_REASON) : NULL;
        if (run && reason && (strcmp(reason, "exit") == 0 || strcmp(reason, "ledger") == 0) &&
            string_table_find(&runs, run) == STRING_NONE) {
            string_table_add(&runs, run);
            *APPEND(files) =
                (struct left_file){strdup(found.gl_pathv[i]),
                                   dump_facts_of(profile).began_ns,
                                   profile->time_ns,
                                   peak_time_ns(profile),
                                   column_total(profile, TYPE_PEAK_SPACE),
                                   column_total(profile, KINDS[HEAP_INUSE_SPACE].name)};
        }
        profile_free(profile);
    }
    globfree(&found);
    free(pattern);
    string_table_end(&runs);
    return files;
}

static int oldest_first(const void *left, const void *right) {
    const struct left_file *a = left, *b = right;
    return (a->began_ns > b->began_ns) - (a->began_ns < b->began_ns);
}

// Keeps the process with the highest peak, and those that were running then: a pool's workers
// count together, and a build's compilers do not. Returns their sums.
static struct left_file keep_those_of_the_peak(left_files *files) {
    struct left_file highest = {0}, sum = {0};
    ARRAY_EACH (file, *files)
        highest = file->peak_bytes >= highest.peak_bytes ? *file : highest;
    int64_t moment_ns = MAX(highest.peak_ns, highest.began_ns);
    size_t kept = 0;
    ARRAY_EACH (file, *files) {
        if (file->path != highest.path &&
            (file->began_ns > moment_ns || file->ended_ns < moment_ns)) {
            free(file->path);
            continue;
        }
        sum.peak_bytes += file->peak_bytes;
        sum.live_bytes += file->live_bytes;
        files->items[kept++] = *file;
    }
    files->count = kept;
    SORT(*files, oldest_first);
    return sum;
}

static struct profile *sum_left_files(const left_files *files, enum file_part part,
                                      struct failure *failure) {
    struct service_sum *sum = service_sum_new(WITH_PID);
    bool is_good = files->count || fail(failure, "the command left no profile");
    ARRAY_EACH (file, *files) {
        struct profile *profile = is_good ? read_file(file->path, part, true, failure) : NULL;
        if (profile && files->count == 1) {
            service_sum_end(sum);
            return profile;
        }
        is_good = profile && service_sum_add(sum, profile, failure);
    }
    return service_sum_end(sum);
}

static bool is_near(int64_t bytes, int64_t higher_bytes) {
    return (double)bytes >= NEAR_SHARE * (double)higher_bytes;
}

// A command that was stopped or killed is judged as it ran, unless it has grown much since the last
// look. One that ended with its heap is judged as it ended. Otherwise the answer is the peak.
static bool answer_after_the_end(struct looks *looks, const char *folder, bool was_stopped,
                                 int status, struct why_answer *answer, struct failure *failure) {
    left_files files = list_left_files(folder);
    struct left_file sum = keep_those_of_the_peak(&files);
    size_t count = looks->taken.count;
    bool has_kept_heap = is_near(sum.live_bytes, sum.peak_bytes), is_answered;
    if (count && (was_stopped || !files.count || (WIFSIGNALED(status) && has_kept_heap)) &&
        is_near(column_total(looks->taken.items[count - 1], KINDS[HEAP_INUSE_SPACE].name),
                sum.live_bytes)) {
        is_answered = looks_answer(looks, 0, count, NULL, answer, failure);
    } else {
        struct profile *last =
            sum_left_files(&files, has_kept_heap ? FILE_WHOLE : FILE_PEAK, failure);
        is_answered = last && looks_answer(looks, 0, 0, last, answer, failure);
        profile_free(last);
    }
    if (is_answered && !answer->peak.bytes)
        why_answer_take_as_peak(answer, sum.peak_bytes);
    ARRAY_EACH (file, files)
        free(file->path);
    free(files.items);
    return is_answered;
}

bool ask_command_or_die(char **argv, const struct inquiry *inquiry, int *status,
                        struct why_answer *answer, struct failure *failure) {
    *answer = (struct why_answer){0};
    struct launch launch;
    char *folder = launch_prepare_watched_or_die(argv, &launch);
    struct looks looks = looks_begin(relay_start_or_die(&launch), inquiry);
    progress_turn_off(); // the terminal is the command's
    bool was_stopped = watch_until_exit(&looks, status);
    bool is_answered = answer_after_the_end(&looks, folder, was_stopped, *status, answer, failure);
    if (!is_answered && launch.program.obstacle)
        fail(failure, "%s was not profiled: it %s", launch.program.path, launch.program.obstacle);
    if (!launch.is_found) // the child has said so
        *failure->text = '\0';
    looks_end(&looks);
    remove_folder(folder);
    free(folder);
    return is_answered;
}
