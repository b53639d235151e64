// A process that is being recorded, and its threads.
#pragma once

#include "tools/record/label_reader.h"
#include "tools/record/lock_wait.h"
#include "tools/record/time_sums.h"

// Where a blocked thread was found. It holds until the thread next runs.
struct thread_wait {
    bool is_known;
    bool is_wanted; // by this kind of recording. If not, the rest is unset
    bool is_counted;
    uint64_t runs;
    struct time_sums_key key;
    struct lock_wait lock;
    const char *function; // the linker's name for the one that wants the lock, or NULL
};

// A thread's time on a processor or queued for one, since that was last added to the sums.
struct thread_activity {
    uint64_t seen_ns;            // what the looks that found it so stand for
    uint64_t seen_after_wait_ns; // the part of that from the first look after each wait
    struct thread_times times_before;
    struct thread_switches switches_before, switches;
    bool has_switches;
    struct key_table rows; // the keys of its CPU samples
    ARRAY(uint64_t) row_samples;
};

enum { REMEMBERED_STACKS = 16 };

struct thread {
    struct thread_id id;
    pid_t inner_id;
    char name[THREAD_NAME_SIZE];
    enum { THREAD_ALIVE, THREAD_ENDED, THREAD_FORGOTTEN } life;
    bool is_placed; // a profile of threads has its stack

    bool has_events;           // its own, or inherited ones
    uint64_t *event_ids;       // by ring: the one event whose samples count. NULL until the first
    int times_file;            // -1 until the first look
    struct thread_times times; // at the latest look
    struct thread_wait wait;
    struct thread_activity activity;
    uint32_t stack_hashes[REMEMBERED_STACKS]; // of stacks that were read while it stood still
};

struct subject {
    pid_t pid;
    struct process_stamp stamp;
    int pid_file; // readable once it has ended; -1 if it had before it was found
    enum { SUBJECT_ALIVE, SUBJECT_ENDED, SUBJECT_FORGOTTEN } life;
    bool is_searched;              // for descendants, in the latest search
    bool is_nested;                // its own ids are not ours
    char executable[NAME_MAX + 1]; // the name of its file
    char program[NAME_MAX + 1];    // the name that it was started by, which may be a link's
    int memory;                    // or -1
    struct code_map map;
    uint64_t reloaded_ns;
    struct label_reader *labels; // or NULL
    uint64_t next_labels_ns, labels_pause_ns;
    ARRAY(struct thread *) threads; // by id
};

// The map starts empty.
struct subject *subject_new(pid_t pid, code_file_list *files);
void subject_free(struct subject *subject);

bool subject_has_exited(const struct subject *subject);

// Opens the memory again and reads the program's name, as an exec makes necessary.
void subject_reopen(struct subject *subject);
// The same, and reads the map too.
void subject_reload(struct subject *subject);

// Renews the lease on the labels, or tries to get one if it is time for that. Returns false, with a
// reason, if the process has labels that cannot be read.
bool subject_tend_labels(struct subject *subject, struct failure *failure);
// Starts that afresh, for a new program.
void subject_forget_labels(struct subject *subject);

// NULL if there is none.
struct thread *subject_find_thread(const struct subject *subject, pid_t id);
struct thread *subject_find_inner_thread(const struct subject *subject, pid_t inner_id);
// Finds or adds it.
struct thread *subject_thread(struct subject *subject, pid_t id);
// Adds the threads that /proc lists.
void subject_list_threads(struct subject *subject);

void thread_free(struct thread *thread);
