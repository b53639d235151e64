#include "tools/record/recording.h"

#include "tools/base/memory.h"
#include "tools/proc/process_list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_WARNINGS = 8 }; // each of a thousand workers may have one of its own

struct subject *recording_find_subject(const struct recording *recording, pid_t pid) {
    for (size_t i = recording->subjects.count; i-- > 0;)
        if (recording->subjects.items[i]->pid == pid)
            return recording->subjects.items[i];
    return NULL;
}

struct subject *recording_add_subject(struct recording *recording, pid_t pid) {
    return *APPEND(recording->subjects) = subject_new(pid, &recording->files);
}

void recording_take_in(struct recording *recording, pid_t pid) {
    // This command may itself be a descendant of what it records.
    if (pid == getpid() || recording_find_subject(recording, pid))
        return;
    recording->has_other_processes = true;
    struct subject *subject =
        recording->request.takes_descendants ? recording_add_subject(recording, pid) : NULL;
    if (subject)
        subject_reload(subject);
}

void recording_find_descendants(struct recording *recording) {
    ARRAY_EACH (subject, recording->subjects)
        (*subject)->is_searched = subject_has_exited(*subject);
    for (size_t i = 0; i < recording->subjects.count; i++) {
        if (recording->subjects.items[i]->is_searched)
            continue;
        pid_list family = process_family(recording->subjects.items[i]->pid);
        ARRAY_EACH (pid, family) {
            recording_take_in(recording, *pid);
            struct subject *subject = recording_find_subject(recording, *pid);
            if (subject)
                subject->is_searched = true;
        }
        free(family.items);
    }
}

struct time_sums_key recording_bare_key(struct recording *recording, const struct subject *subject,
                                        const struct thread *thread) {
    struct time_sums *sums = &recording->sums;
    struct time_sums_key key = {.labels = time_sums_labels(sums, ""),
                                .thread = time_sums_text(sums, thread->name)};
    if (recording->request.labels_pids)
        key.pid = subject->pid;
    if (recording->request.labels_programs)
        key.program = time_sums_text(sums, subject->program);
    return key;
}

struct time_sums_key recording_key(struct recording *recording, const struct subject *subject,
                                   const struct thread *thread, uint64_t time_ns) {
    struct time_sums_key key = recording_bare_key(recording, subject, thread);
    if (subject->labels) {
        char list[LABEL_LIST_BYTES];
        if (!label_reader_read(subject->labels, thread->inner_id, time_ns, list))
            recording->samples_without_labels++;
        key.labels = time_sums_labels(&recording->sums, list);
    }
    return key;
}

void recording_warn(struct recording *recording, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (string_table_count(&recording->warnings) <= MOST_WARNINGS)
        string_table_add(&recording->warnings, text);
}
