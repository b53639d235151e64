#include "dump/base/clock.h"
#include "dump/base/units.h"
#include "tools/base/human.h"
#include "tools/base/interrupt.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/inquiry/looks.h"
#include "tools/proc/proc_files.h"
#include "tools/proc/rate_control.h"
#include "tools/scan/scan_argument.h"
#include "tools/source/processes.h"

#include <sys/param.h>
#include <unistd.h>

// Two looks this far apart show whether RSS grows where the profile cannot see.
#define GLANCE_NS NS_PER_SECOND
enum { WATCH_LOOKS = 10 };

static void sleep_until(uint64_t end_ns) {
    struct timespec end = ns_timespec(end_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static void add_kernel_figures(pid_t pid, struct kernel_account *account, char name[32]) {
    struct proc_folder folder;
    struct proc_status status;
    if (pid == getpid() || proc_find_folder(pid, &folder) || !proc_read_status(&folder, &status))
        return;
    if (!account->process_count++)
        snprintf(name, 32, "%s", status.name);
    account->anonymous_bytes += (int64_t)status.anonymous_bytes;
    account->shared_bytes += (int64_t)status.shared_bytes;
    account->file_bytes +=
        (int64_t)(status.resident_bytes - status.anonymous_bytes - status.shared_bytes);
}

static struct kernel_account ask_the_kernel(pid_t root, char name[32]) {
    struct kernel_account account = {.program = name, .pid = root};
    pid_list family = process_family(root);
    ARRAY_EACH (pid, family)
        add_kernel_figures(*pid, &account, name);
    free(family.items);
    return account;
}

// `failure` says why its heap cannot be read.
static bool answer_from_proc(pid_t pid, struct why_answer *answer, const struct failure *failure) {
    char name[32] = "";
    struct kernel_account before = ask_the_kernel(pid, name);
    if (!before.process_count)
        return false;
    sleep_until(clock_ns(CLOCK_MONOTONIC) + GLANCE_NS);
    struct kernel_account account = ask_the_kernel(pid, name);
    int64_t growth = account.anonymous_bytes - before.anonymous_bytes;
    account.bytes_per_hour =
        growth >= (int64_t)MIB ? (double)growth * 3600 * NS_PER_SECOND / GLANCE_NS : 0;
    char *next_step = failure->cause == CAUSE_UNPROFILED
                          ? strdup("It is not profiled. Add --attach to watch it now, or start it "
                                   "with `heaptally run --`.")
                          : format_text("%s.", failure->text);
    find_why_unprofiled(answer, account.process_count ? &account : &before, next_step);
    free(next_step);
    return true;
}

// Processes that are not profiled have no part in the account, and must not go unmentioned.
static void mention_the_unread(pid_t root, struct why_answer *answer) {
    struct kernel_account unread = {0};
    char name[32];
    pid_list family = process_family(root);
    ARRAY_EACH (pid, family) {
        struct failure failure;
        if (!process_header_of(*pid, &(struct ledger_header){0}, &failure) &&
            failure.cause == CAUSE_UNPROFILED)
            add_kernel_figures(*pid, &unread, name);
    }
    free(family.items);
    if (unread.anonymous_bytes < (int64_t)MIB || unread.anonymous_bytes < answer->total_bytes / 10)
        return;
    char *text = format_text("%s more is in processes that are not profiled, such as %s",
                             human_bytes((double)unread.anonymous_bytes).text, name);
    why_answer_warn(answer, text);
    free(text);
}

typedef ARRAY(struct rate_window *) rate_windows;

// A process that is sampled more finely already, or whose rate cannot be changed, is only read.
static rate_windows open_windows(const struct open_service *service) {
    rate_windows windows = {0};
    ARRAY_EACH (process, service->processes) {
        struct ledger_header header;
        struct failure failure;
        struct rate_window *window = NULL;
        if (process_header(*process, &header, &failure) &&
            ledger_current_rate(&header) - 1 >= WATCH_RATE &&
            !(window = rate_window_open(*process, WATCH_RATE, &failure)))
            say("%s", failure.text);
        if (window)
            *APPEND(windows) = window;
    }
    return windows;
}

static void watch(struct looks *looks, uint64_t duration_ns) {
    struct failure failure;
    struct open_service service;
    service_open(looks->root, &service, &failure);
    rate_windows windows = open_windows(&service);
    say("watching for %s; Ctrl-C ends that early and keeps the result",
        human_duration((double)duration_ns).text);
    interrupt_catch(&failure);
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t look = 1; look <= WATCH_LOOKS;) {
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC) - start_ns,
                 due_ns = duration_ns / WATCH_LOOKS * look;
        ARRAY_EACH (window, windows)
            rate_window_renew(*window, &failure);
        if (now_ns >= due_ns)
            look = looks_take(looks, &failure) ? look + 1 : UINT64_MAX;
        else if (interrupt_wait(MIN(due_ns - now_ns, RATE_WINDOW_RENEW_NS), -1) ==
                 WOKEN_BY_INTERRUPT)
            break;
    }
    interrupt_release();
    ARRAY_EACH (window, windows)
        rate_window_close(*window);
    free(windows.items);
    service_close(&service);
}

bool ask_process(pid_t pid, const struct inquiry *inquiry, struct why_answer *answer,
                 struct failure *failure) {
    *answer = (struct why_answer){0};
    struct looks looks = looks_begin(pid, inquiry);
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_answered;
    if (looks_take(&looks, failure)) {
        if (inquiry->watch_ns)
            watch(&looks, inquiry->watch_ns);
        looks_scan(&looks);
        looks_prepare(&looks, looks.taken.items[0]); // which is the slow part of the next one's
        if (!inquiry->watch_ns) {
            sleep_until(start_ns + GLANCE_NS);
            looks_take(&looks, failure); // if it has ended meanwhile, the first look will do
        }
        size_t count = looks.taken.count;
        is_answered =
            looks_answer(&looks, inquiry->watch_ns ? 0 : count - 1, count, NULL, answer, failure);
        mention_the_unread(pid, answer);
    } else {
        is_answered = failure->cause != CAUSE_GONE && answer_from_proc(pid, answer, failure);
    }
    looks_end(&looks);
    return is_answered;
}

bool ask_stored(char *argument, const struct inquiry *inquiry, struct why_answer *answer,
                struct failure *failure) {
    *answer = (struct why_answer){0};
    struct load_options options = {.all = true, .symbols = inquiry->symbols};
    struct failure scan_failure = {0};
    struct profile *scanned =
        can_be_scanned(argument)
            ? scan_argument(argument, &(struct scan_flags){.options.symbols = inquiry->symbols},
                            &scan_failure)
            : NULL;
    struct series series = {.options = &options, .use = SERIES_TO_JUDGE};
    bool is_answered = (!scanned || prepare_profile(scanned, argument, &options, failure)) &&
                       series_open(&series, 1, &argument, failure) &&
                       find_why(answer, &series, scanned, failure);
    if (is_answered && *scan_failure.text)
        why_answer_warn(answer, scan_failure.text);
    series_end(&series);
    profile_free(scanned);
    return is_answered;
}
