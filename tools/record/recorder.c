#include "tools/record/recorder.h"

#include "dump/profile/time_profile.h"
#include "tools/agent/schedule.h"
#include "tools/base/memory.h"
#include "tools/proc/rights.h"
#include "tools/record/activity.h"
#include "tools/record/recording.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>

// How often it looks for processes that have come or gone.
#define TENDING_NS (100 * NS_PER_MS)
// With thousands of threads, looks are spaced out so as to take at most a fifth of a processor.
#define LOOK_REST_FACTOR 5
// A profile of threads samples those that are running, quickly, until it has a stack of each.
#define THREADS_PERIOD_NS NS_PER_MS
#define THREADS_PATIENCE_NS NS_PER_SECOND

void record_request_add(struct record_request *request, const struct followed *member) {
    if (!member->process || followed_state(member) != PROCESS_RUNNING)
        return;
    pid_t *pid = request->pid ? APPEND(request->others) : &request->pid;
    if (pid)
        *pid = member->pid;
}

static void tend_labels(struct recording *recording) {
    struct failure failure;
    ARRAY_EACH (subject, recording->subjects)
        if (!subject_tend_labels(*subject, &failure))
            recording_warn(recording, "the program's labels are missing: %s", failure.text);
}

static void start_cpu_if_allowed(struct recording *recording) {
    struct failure failure;
    if (!cpu_sampler_start(recording, &failure))
        recording_warn(recording,
                       "running threads have no stacks, and show as " FRAME_RUNNING ": %s",
                       failure.text);
}

static bool start_subjects(struct recording *recording, struct failure *failure) {
    pid_t pid = recording->request.pid;
    struct subject *root = recording_add_subject(recording, pid);
    struct proc_folder folder;
    struct proc_status status;
    int error = proc_find_folder(pid, &folder);
    if (error == ENOENT)
        return fail_because(failure, CAUSE_GONE, "process %d: no such process", pid);
    if (error || !proc_read_status(&folder, &status))
        return fail_because(failure, CAUSE_GONE,
                            "process %d: it has exited, or is part of the kernel", pid);
    if (root->pid_file < 0)
        return fail(failure, "%d is a thread and not a process, or the kernel lacks pidfd_open",
                    pid);
    subject_reload(root);
    ARRAY_EACH (other, recording->request.others)
        recording_take_in(recording, *other);
    recording->request.others = (pid_list){0}; // the caller's list need not last
    recording_find_descendants(recording);
    if (!recording->request.waits_for_exec)
        tend_labels(recording);
    return recording->request.kind == RECORD_CPU || wait_sampler_check(root, failure);
}

static bool start_samplers(struct recording *recording, struct failure *failure) {
    enum record_kind kind = recording->request.kind;
    recording->started_real_ns = clock_ns(CLOCK_REALTIME);
    recording->started_ns = recording->looked_ns = steady_ns();
    if (kind == RECORD_CPU)
        return cpu_sampler_start(recording, failure) &&
               (recording->subjects.items[0]->map.mappings.count > 0 ||
                fail_because(failure, CAUSE_REFUSED,
                             "process %d: the kernel refuses access to its list of mappings; %s",
                             recording->request.pid, remedy_for_memory()));
    if (kind == RECORD_WALL)
        start_cpu_if_allowed(recording);
    return true;
}

struct recording *recording_start(const struct record_request *request, struct failure *failure) {
    struct rlimit files; // each thread takes one, and one more for each processor
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct recording *recording = calloc(1, sizeof *recording);
    recording->request = *request;
    recording->period_ns =
        request->kind == RECORD_THREADS ? THREADS_PERIOD_NS : NS_PER_SECOND / request->frequency;
    if (start_subjects(recording, failure) && start_samplers(recording, failure))
        return recording;
    recording_free(recording);
    return NULL;
}

void recording_free(struct recording *recording) {
    if (!recording)
        return;
    cpu_events_free(recording->events);
    ARRAY_EACH (subject, recording->subjects)
        subject_free(*subject);
    ARRAY_EACH (file, recording->files)
        code_file_free(*file);
    free(recording->subjects.items);
    free(recording->files.items);
    time_sums_end(&recording->sums);
    string_table_end(&recording->warnings);
    free(recording);
}

static void settle(struct recording *recording, const struct subject *subject,
                   struct thread *thread) {
    if (recording->request.kind == RECORD_WALL)
        activity_settle(recording, subject, thread);
    if (recording->request.kind != RECORD_THREADS || thread->is_placed ||
        thread->life != THREAD_ALIVE || subject->life != SUBJECT_ALIVE || subject->memory < 0)
        return;
    struct time_sums_key key = recording_key(recording, subject, thread, clock_ns(CLOCK_REALTIME));
    key.stack = time_sums_stand_in(&recording->sums, FRAME_RUNNING);
    key.state = time_sums_text(&recording->sums, STATE_RUNNING);
    time_sums_add(&recording->sums, &key, one_sample(0));
    thread->is_placed = true;
}

// What has ended is kept for one more round, since its last samples may still be in a ring.
static void forget_ended_threads(struct recording *recording, struct subject *subject) {
    size_t kept = 0;
    ARRAY_EACH (each, subject->threads) {
        struct thread *thread = *each;
        if (thread->life == THREAD_FORGOTTEN || subject->life == SUBJECT_FORGOTTEN) {
            settle(recording, subject, thread);
            thread_free(thread);
            continue;
        }
        if (thread->life == THREAD_ENDED)
            thread->life = THREAD_FORGOTTEN;
        subject->threads.items[kept++] = thread;
    }
    subject->threads.count = kept;
}

static void forget_the_ended(struct recording *recording) {
    size_t kept = 0;
    ARRAY_EACH (each, recording->subjects) {
        struct subject *subject = *each;
        if (subject->life == SUBJECT_ENDED)
            subject->life = SUBJECT_FORGOTTEN;
        else if (subject_has_exited(subject))
            subject->life = SUBJECT_ENDED;
        forget_ended_threads(recording, subject);
        if (subject->life == SUBJECT_FORGOTTEN && each != recording->subjects.items) {
            subject_free(subject);
            continue;
        }
        recording->subjects.items[kept++] = subject;
    }
    recording->subjects.count = kept;
}

static void tend(struct recording *recording) {
    const struct record_request *request = &recording->request;
    forget_the_ended(recording);
    // Perf events tell of new processes by themselves.
    bool seeks = request->takes_descendants ? !recording->events : request->waits_for_exec;
    if (seeks && request->kind != RECORD_THREADS &&
        (request->takes_descendants || !recording->has_other_processes))
        recording_find_descendants(recording);
    recording->next_tending_ns = steady_ns() + TENDING_NS;
}

static bool has_unplaced_thread(const struct recording *recording) {
    ARRAY_EACH (subject, recording->subjects)
        ARRAY_EACH (thread, (*subject)->threads)
            if ((*thread)->life == THREAD_ALIVE && !(*thread)->is_placed && (*subject)->memory >= 0)
                return true;
    return false;
}

// Looks come at random, so that they cannot keep step with the program. The first stands for no
// time, as the recording starts with it.
static void look_if_due(struct recording *recording) {
    uint64_t now_ns = steady_ns(), period_ns = recording->period_ns;
    if (recording->request.kind == RECORD_CPU || now_ns < recording->next_look_ns)
        return;
    bool is_first = !recording->has_looked, is_threads = recording->request.kind == RECORD_THREADS;
    uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    wait_sampler_look(recording, is_threads ? 1 : is_first ? 0 : now_ns - recording->looked_ns);
    uint64_t least_ns = LOOK_REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
    if (!is_first && !is_threads) { // the first has files to open, and every stack to read
        period_ns = period_ns > least_ns ? period_ns : least_ns;
        recording->look_periods_ns += period_ns;
        recording->looks++;
    }
    if (is_first && is_threads && has_unplaced_thread(recording))
        start_cpu_if_allowed(recording);
    recording->looked_ns = now_ns;
    recording->next_look_ns = now_ns + random_between(period_ns / 2, period_ns * 3 / 2);
}

static bool is_over(const struct recording *recording) {
    if (recording->request.kind == RECORD_THREADS &&
        (!has_unplaced_thread(recording) ||
         steady_ns() - recording->started_ns > THREADS_PATIENCE_NS))
        return true;
    ARRAY_EACH (subject, recording->subjects)
        if ((*subject)->life == SUBJECT_ALIVE)
            return false;
    return true;
}

static uint64_t next_task_ns(const struct recording *recording) {
    uint64_t next_ns = recording->next_tending_ns;
    if (recording->request.kind != RECORD_CPU)
        next_ns = earlier_of(next_ns, recording->next_look_ns);
    ARRAY_EACH (subject, recording->subjects)
        if (!(*subject)->labels)
            next_ns = earlier_of(next_ns, (*subject)->next_labels_ns);
    return next_ns;
}

// Returns whether `stop` is readable.
static bool wait_for_work(const struct recording *recording, uint64_t until_ns, int stop) {
    size_t rings = recording->events ? cpu_events_ring_count(recording->events) : 0;
    struct pollfd files[1 + rings];
    for (size_t i = 0; i <= rings; i++)
        files[i] = (struct pollfd){.fd = i ? cpu_events_ring_file(recording->events, i - 1) : stop,
                                   .events = POLLIN};
    uint64_t now_ns = steady_ns();
    struct timespec timeout = ns_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    return ppoll(files, 1 + rings, &timeout, NULL) > 0 && files[0].revents;
}

enum recording_pause recording_run(struct recording *recording, uint64_t ns, int stop) {
    uint64_t end_ns = steady_ns() + earlier_of(ns, INT64_MAX);
    for (bool was_stopped = false;;) {
        tend_labels(recording);
        cpu_sampler_drain(recording);
        look_if_due(recording);
        if (steady_ns() >= recording->next_tending_ns)
            tend(recording);
        if (is_over(recording))
            return RECORDING_IS_OVER;
        if (was_stopped || steady_ns() >= end_ns)
            return was_stopped ? RECORDING_WAS_STOPPED : RECORDING_TIME_IS_UP;
        was_stopped = wait_for_work(recording, earlier_of(end_ns, next_task_ns(recording)), stop);
    }
}

uint64_t recording_sample_count(const struct recording *recording) {
    return recording->samples;
}

struct profile *recording_profile(struct recording *recording) {
    recording->used_ns = recording->events ? cpu_events_used_ns(recording->events) : 0;
    cpu_sampler_drain(recording);
    recording->ended_ns = steady_ns();
    ARRAY_EACH (subject, recording->subjects)
        ARRAY_EACH (thread, (*subject)->threads)
            settle(recording, *subject, *thread);
    return recording_build_profile(recording);
}
