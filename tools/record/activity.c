#include "tools/record/activity.h"

#include "dump/profile/time_profile.h"
#include "tools/base/memory.h"

#include <math.h>

void activity_note_look(struct thread *thread, uint64_t ns) {
    struct thread_activity *activity = &thread->activity;
    uint64_t waits_before = activity->switches.voluntary;
    activity->seen_ns += ns;
    if (thread_read_switches(thread->id, &activity->switches) && !activity->has_switches) {
        activity->switches_before = activity->switches;
        activity->has_switches = true;
    }
    if (activity->switches.voluntary != waits_before)
        activity->seen_after_wait_ns += ns;
}

void activity_note_sample(struct thread *thread, const struct time_sums_key *key) {
    struct thread_activity *activity = &thread->activity;
    ++*KEYED_ITEM(activity->rows, activity->row_samples, *key);
}

static void add_time(struct recording *recording, struct time_sums_key key, const char *state,
                     double ns, double step_ns) {
    key.state = time_sums_text(&recording->sums, state);
    if (ns >= 1)
        time_sums_add(&recording->sums, &key,
                      (struct time_sums_sum){.count = llround(ns / (double)recording->period_ns),
                                             .ns = (uint64_t)ns,
                                             .ns_variance = ns * step_ns});
}

// A thread is queued after it was taken off a processor, or after it was woken. Only a look that
// follows a wait can have found the second, and the counts of both say how likely that is.
static double share_forced_off(const struct thread_activity *activity) {
    double forced = (double)(activity->switches.forced - activity->switches_before.forced);
    double woken = (double)(activity->switches.voluntary - activity->switches_before.voluntary);
    if (woken <= 0 || activity->seen_ns == 0)
        return 1;
    double after_wait = (double)activity->seen_after_wait_ns / (double)activity->seen_ns;
    return 1 - after_wait * woken / (forced + woken);
}

void activity_settle(struct recording *recording, const struct subject *subject,
                     struct thread *thread) {
    struct thread_activity *activity = &thread->activity;
    double period_ns = (double)recording->period_ns, sampled_ns = 0;
    ARRAY_EACH (samples, activity->row_samples)
        sampled_ns += (double)*samples * period_ns;
    double running_ns =
        fmax(sampled_ns, (double)(thread->times.running_ns - activity->times_before.running_ns));
    double queued_ns = fmax(0, (double)activity->seen_ns - running_ns);
    queued_ns =
        fmin(queued_ns, (double)(thread->times.queued_ns - activity->times_before.queued_ns));

    // A preempted thread keeps its stack, so that time is shared as its samples are.
    double queued_per_ns = running_ns > 0 ? queued_ns * share_forced_off(activity) / running_ns : 0;
    for (uint32_t row = 0; row < activity->row_samples.count; row++) {
        double ns = (double)activity->row_samples.items[row] * period_ns * queued_per_ns;
        // It rises and falls with the samples, so together their variance grows as the square.
        add_time(recording, *(const struct time_sums_key *)key_table_get(&activity->rows, row),
                 STATE_RUNNABLE, ns, period_ns * (2 + queued_per_ns));
        activity->row_samples.items[row] = 0;
    }
    struct time_sums_key key = recording_bare_key(recording, subject, thread);
    key.stack = time_sums_stand_in(&recording->sums, FRAME_RUNNING);
    add_time(recording, key, STATE_RUNNING, running_ns - sampled_ns, period_ns);
    key.stack = time_sums_stand_in(&recording->sums, FRAME_RUNNABLE);
    add_time(recording, key, STATE_RUNNABLE, queued_ns - sampled_ns * queued_per_ns, period_ns);

    activity->seen_ns = activity->seen_after_wait_ns = 0;
    activity->times_before = thread->times;
    activity->switches_before = activity->switches;
}
