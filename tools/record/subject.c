#include "tools/record/subject.h"

#include "dump/base/bisect.h"
#include "tools/agent/schedule.h"
#include "tools/base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// A program that is starting gets its ledger within moments. One that has none may load it later.
#define FIRST_LABELS_PAUSE_NS NS_PER_MS
#define LONGEST_LABELS_PAUSE_NS (2 * NS_PER_SECOND)

struct subject *subject_new(pid_t pid, code_file_list *files) {
    struct subject *subject = malloc(sizeof *subject);
    *subject = (struct subject){.pid = pid,
                                .pid_file = (int)syscall(SYS_pidfd_open, pid, 0),
                                .memory = -1,
                                .map = {.files = files, .pid = pid}};
    subject->stamp = (struct process_stamp){pid, thread_started_ns((struct thread_id){pid, pid})};
    pid_t inner;
    subject->is_nested = thread_read_inner_id((struct thread_id){pid, pid}, &inner) && inner != pid;
    subject_reopen(subject);
    return subject;
}

static void close_if_open(int file) {
    if (file >= 0)
        close(file);
}

void thread_free(struct thread *thread) {
    close_if_open(thread->times_file);
    key_table_end(&thread->activity.rows);
    free(thread->activity.row_samples.items);
    free(thread->event_ids);
    free(thread);
}

void subject_free(struct subject *subject) {
    ARRAY_EACH (thread, subject->threads)
        thread_free(*thread);
    free(subject->threads.items);
    free(subject->map.mappings.items);
    label_reader_close(subject->labels);
    close_if_open(subject->pid_file);
    close_if_open(subject->memory);
    free(subject);
}

bool subject_has_exited(const struct subject *subject) {
    struct pollfd file = {.fd = subject->pid_file, .events = POLLIN};
    return subject->pid_file < 0 || poll(&file, 1, 0) > 0;
}

void subject_reopen(struct subject *subject) {
    struct proc_folder folder;
    if (subject_has_exited(subject) || proc_find_folder(subject->pid, &folder) != 0)
        return;
    close_if_open(subject->memory);
    subject->memory = proc_open(&folder, "mem", O_RDONLY);
    char link[sizeof folder.path + sizeof "/exe"], path[PATH_MAX];
    snprintf(link, sizeof link, "%s/exe", folder.path);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length <= 0)
        return;
    path[length] = '\0';
    const char *name = basename(path);
    path[name - path + undeleted_length(name)] = '\0';
    if (strcmp(subject->executable, name) == 0)
        return;
    char started_by[THREAD_NAME_SIZE] = "";
    thread_read_name((struct thread_id){subject->pid, subject->pid}, started_by, &(char){0});
    bool may_be_cut = !*started_by || (strlen(started_by) == THREAD_NAME_SIZE - 1 &&
                                       strncmp(name, started_by, THREAD_NAME_SIZE - 1) == 0);
    snprintf(subject->executable, sizeof subject->executable, "%.255s", name);
    snprintf(subject->program, sizeof subject->program, "%.255s", may_be_cut ? name : started_by);
}

void subject_reload(struct subject *subject) {
    subject->reloaded_ns = steady_ns();
    subject_reopen(subject);
    if (!subject_has_exited(subject))
        code_map_read(&subject->map);
}

void subject_forget_labels(struct subject *subject) {
    label_reader_close(subject->labels);
    subject->labels = NULL;
    subject->next_labels_ns = subject->labels_pause_ns = 0;
}

bool subject_tend_labels(struct subject *subject, struct failure *failure) {
    if (subject->labels && !label_reader_renew(subject->labels))
        subject_forget_labels(subject);
    if (subject->labels || steady_ns() < subject->next_labels_ns)
        return true;
    subject->labels_pause_ns = earlier_of(subject->labels_pause_ns * 3 / 2 + FIRST_LABELS_PAUSE_NS,
                                          LONGEST_LABELS_PAUSE_NS);
    subject->next_labels_ns = steady_ns() + subject->labels_pause_ns;
    if (subject_has_exited(subject))
        return true;
    subject->labels = label_reader_open(subject->pid, failure);
    if (subject->labels) // so that its heap and its time go by one name
        snprintf(subject->program, sizeof subject->program, "%s",
                 label_reader_program(subject->labels));
    return subject->labels || failure->cause == CAUSE_UNPROFILED || failure->cause == CAUSE_GONE;
}

static size_t place_of(const struct subject *subject, pid_t id) {
    return COUNT_WHILE(i, subject->threads.count, subject->threads.items[i]->id.thread < id);
}

struct thread *subject_find_thread(const struct subject *subject, pid_t id) {
    size_t place = place_of(subject, id);
    struct thread *thread = place < subject->threads.count ? subject->threads.items[place] : NULL;
    return thread && thread->id.thread == id ? thread : NULL;
}

struct thread *subject_find_inner_thread(const struct subject *subject, pid_t inner_id) {
    if (!subject->is_nested)
        return subject_find_thread(subject, inner_id);
    ARRAY_EACH (thread, subject->threads)
        if ((*thread)->inner_id == inner_id)
            return *thread;
    return NULL;
}

struct thread *subject_thread(struct subject *subject, pid_t id) {
    struct thread *thread = subject_find_thread(subject, id);
    if (thread)
        return thread;
    size_t place = place_of(subject, id);
    thread = malloc(sizeof *thread);
    APPEND(subject->threads);
    for (size_t i = subject->threads.count - 1; i > place; i--)
        subject->threads.items[i] = subject->threads.items[i - 1];
    *thread = (struct thread){.id = {subject->pid, id}, .inner_id = id, .times_file = -1};
    thread_read_name(thread->id, thread->name, &(char){0});
    if (subject->is_nested && !thread_read_inner_id(thread->id, &thread->inner_id))
        thread->inner_id = -1;
    return subject->threads.items[place] = thread;
}

static bool add_listed(pid_t id, void *subject) {
    subject_thread(subject, id);
    return true;
}

// Listing a thread costs more than looking at one that is idle. The folder has a link for each, and
// two more. If one has ended and another begun, the next call sees that.
static bool is_long_list_unchanged(const struct subject *subject, const char *folder) {
    enum { LONG_LIST = 64 };
    size_t alive = 0;
    ARRAY_EACH (thread, subject->threads)
        alive += (*thread)->life == THREAD_ALIVE;
    struct stat status;
    return alive >= LONG_LIST && stat(folder, &status) == 0 && status.st_nlink == alive + 2;
}

void subject_list_threads(struct subject *subject) {
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d/task", subject->pid);
    if (!is_long_list_unchanged(subject, folder))
        proc_each_id(folder, add_listed, subject);
}
