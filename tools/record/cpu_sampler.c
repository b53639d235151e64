#include "tools/record/recording.h"

#include "dump/profile/time_profile.h"
#include "tools/base/memory.h"
#include "tools/record/activity.h"

#include <stdio.h>
#include <stdlib.h>

// Threads that start while others are being attached need another round. A process that starts
// them without a pause passes the events on by itself.
enum { MOST_ROUNDS = 8 };

// A thread that started at the very moment of attaching has its own events and inherited ones.
static bool is_from_first_event(struct recording *recording, struct thread *thread,
                                const struct cpu_record *sample) {
    if (!thread->event_ids)
        thread->event_ids = calloc(cpu_events_ring_count(recording->events), sizeof(uint64_t));
    if (!thread->event_ids)
        return true;
    if (!thread->event_ids[sample->ring])
        thread->event_ids[sample->ring] = sample->event_id;
    return thread->event_ids[sample->ring] == sample->event_id;
}

// The kernel's copy of a stack ends at the first page that has never been touched, as in a large
// buffer. Reading such a page maps the shared page of zeros there, and later copies go past it.
static void touch_hole(const struct subject *subject, const struct cpu_record *sample) {
    const struct stack_memory *stack = &sample->stack;
    if (stack->missed - stack->start >= sample->wanted_stack_bytes)
        return;
    char byte;
    for (uint64_t address = stack->start + stack->size;
         address <= stack->missed && pread(subject->memory, &byte, 1, (off_t)address) == 1;)
        address += getpagesize();
}

static uint32_t stack_of(struct recording *recording, struct subject *subject,
                         struct cpu_record *sample) {
    if (!sample->registers.known)
        return time_sums_stand_in(&recording->sums, FRAME_KERNEL);
    stack_walk(&subject->map, &sample->stack, sample->registers, &recording->stack);
    // Inside execve, the registers are still those of a program that has gone.
    if (sample->is_in_kernel && !recording->stack.frames[0].mapping)
        return time_sums_stand_in(&recording->sums, FRAME_KERNEL);
    if (!recording->stack.is_whole)
        touch_hole(subject, sample);
    return time_sums_stack(&recording->sums, &recording->stack, subject->stamp);
}

static void take_sample(struct recording *recording, struct subject *subject, struct thread *thread,
                        struct cpu_record *sample) {
    if (thread->is_placed || !is_from_first_event(recording, thread, sample))
        return;
    struct time_sums *sums = &recording->sums;
    struct time_sums_key key = recording_key(recording, subject, thread, sample->time_ns);
    key.stack = stack_of(recording, subject, sample);
    recording->samples++;
    if (recording->request.kind == RECORD_CPU)
        key.mode = time_sums_text(sums, sample->is_in_kernel ? "kernel" : "user");
    else
        key.state = time_sums_text(sums, STATE_RUNNING);
    time_sums_add(sums, &key, one_sample(recording->period_ns));
    if (recording->request.kind == RECORD_WALL)
        activity_note_sample(thread, &key);
    thread->is_placed = recording->request.kind == RECORD_THREADS;
}

// By now the child may have replaced its program, or ended, so /proc cannot tell its map.
static struct subject *add_child(struct recording *recording, pid_t pid,
                                 const struct subject *parent) {
    struct subject *child = recording_add_subject(recording, pid);
    memcpy(child->executable, parent->executable, sizeof child->executable);
    memcpy(child->program, parent->program, sizeof child->program);
    ARRAY_EACH (mapping, parent->map.mappings) {
        *APPEND(child->map.mappings) = *mapping;
    }
    return child;
}

static struct subject *subject_of(struct recording *recording, const struct cpu_record *record) {
    pid_t pid = record->id.process;
    struct subject *subject = recording_find_subject(recording, pid);
    bool is_fork = record->kind == CPU_STARTED && record->parent.process != pid;
    if (subject && !(is_fork && subject->life != SUBJECT_ALIVE))
        return subject;
    recording->has_other_processes |= is_fork;
    if (!recording->request.takes_descendants || pid <= 0 || record->kind == CPU_ENDED)
        return NULL;
    const struct subject *parent = recording_find_subject(recording, record->parent.process);
    if (is_fork && parent)
        return add_child(recording, pid, parent);
    subject = recording_add_subject(recording, pid); // the record of its fork was lost
    subject_reload(subject);
    return subject;
}

static void note_start(const struct recording *recording, struct thread *thread,
                       const struct cpu_record *record) {
    const struct subject *subject = recording_find_subject(recording, record->parent.process);
    const struct thread *parent =
        subject ? subject_find_thread(subject, record->parent.thread) : NULL;
    if (parent)
        memcpy(thread->name, parent->name, sizeof thread->name);
    thread->has_events = true;
    thread->life = THREAD_ALIVE;
}

static void note_exec(struct subject *subject, struct thread *thread, const char *name) {
    snprintf(subject->program, sizeof subject->program, "%s", name);
    subject->executable[0] = '\0';
    subject->map.mappings.count = 0;
    subject_reopen(subject);
    subject_forget_labels(subject);
    // Another thread may have taken the place of the first, with events of its own.
    thread->life = THREAD_ALIVE;
    free(thread->event_ids);
    thread->event_ids = NULL;
}

static void follow(struct recording *recording, struct cpu_record *record) {
    struct subject *subject = subject_of(recording, record);
    struct thread *thread = subject ? subject_thread(subject, record->id.thread) : NULL;
    if (!thread)
        return;
    if (record->kind == CPU_SAMPLE)
        take_sample(recording, subject, thread, record);
    if (record->kind == CPU_MAPPED)
        code_map_add(&subject->map, record->mapping, record->text, record->inode);
    if (record->kind == CPU_EXECUTED)
        note_exec(subject, thread, record->text);
    if (record->kind == CPU_EXECUTED || record->kind == CPU_RENAMED)
        snprintf(thread->name, sizeof thread->name, "%s", record->text);
    if (record->kind == CPU_STARTED)
        note_start(recording, thread, record);
    if (record->kind == CPU_ENDED && thread->life == THREAD_ALIVE)
        thread->life = THREAD_ENDED;
}

void cpu_sampler_drain(struct recording *recording) {
    if (!recording->events)
        return;
    uint64_t lost_before = recording->lost_records;
    cpu_events_look(recording->events);
    for (struct cpu_record record; cpu_events_next(recording->events, &record);)
        if (record.kind == CPU_LOST)
            recording->lost_records += record.lost_count;
        else
            follow(recording, &record);
    if (recording->lost_records > lost_before) // some may have told of mappings
        ARRAY_EACH (subject, recording->subjects)
            subject_reload(*subject);
}

// Draining may add threads and subjects, so nothing here keeps a pointer into either list.
static bool attach_subject(struct recording *recording, struct subject *subject, bool *has_attached,
                           struct failure *failure) {
    subject_list_threads(subject);
    for (size_t i = 0; i < subject->threads.count; i++) {
        cpu_sampler_drain(recording);
        struct thread *thread = subject->threads.items[i];
        if (thread->has_events || thread->is_placed)
            continue;
        thread->has_events = *has_attached = true;
        if (!cpu_events_attach(recording->events, thread->id, failure))
            return false;
    }
    return true;
}

static bool attach_all(struct recording *recording, struct failure *failure) {
    bool has_attached = true;
    for (int round = 0; has_attached && round < MOST_ROUNDS; round++) {
        has_attached = false;
        recording_find_descendants(recording);
        for (size_t i = 0; i < recording->subjects.count; i++) {
            struct subject *subject = recording->subjects.items[i];
            if (attach_subject(recording, subject, &has_attached, failure))
                continue;
            if (subject->pid == recording->request.pid || failure->cause != CAUSE_REFUSED)
                return false;
            recording_warn(recording, "CPU samples are missing: %s", failure->text);
        }
    }
    ARRAY_EACH (subject, recording->subjects) // for what was mapped before the events could tell
        subject_reload(*subject);
    return true;
}

bool cpu_sampler_start(struct recording *recording, struct failure *failure) {
    struct cpu_event_settings settings = {.period_ns = recording->period_ns,
                                          .follows_forks = recording->request.takes_descendants,
                                          .waits_for_exec = recording->request.waits_for_exec};
    recording->events = cpu_events_new(settings, failure);
    if (recording->events && attach_all(recording, failure))
        return true;
    cpu_events_free(recording->events);
    recording->events = NULL;
    return false;
}
