// What /proc says of one thread. Reading it neither stops nor wakes the thread.
// A result of false, with errno set, means that the file cannot be read.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "dump/profile/array.h"

enum { THREAD_NAME_SIZE = 16 };

struct thread_id {
    pid_t process, thread;
};

// The ids of a process's threads, the oldest first. free(list.items) ends the list.
typedef ARRAY(pid_t) thread_id_list;
thread_id_list process_threads(pid_t pid);

// The text after "NAME:" in a thread's status file, or "". It lasts until the next call.
const char *thread_status_field(pid_t thread, const char *name);

int thread_file_open(struct thread_id id, const char *name);

struct thread_times {
    uint64_t running_ns, queued_ns;
    uint64_t runs; // how often it has been given a processor
};

// `file` is the thread's schedstat.
bool thread_read_times(int file, struct thread_times *times);

struct thread_call {
    bool is_running; // or queued for a processor. Nothing else is known then
    long number;     // of the system call, or -1 if it waits for something else, such as a page
    uint64_t arguments[6];
    uint64_t stack_pointer, pc;
};

bool thread_read_call(struct thread_id id, struct thread_call *call);

// `state` is a letter, as ps shows it.
bool thread_read_name(struct thread_id id, char name[THREAD_NAME_SIZE], char *state);

// When it started, since 1970, to within a hundredth of a second; or now, if it has ended.
uint64_t thread_started_ns(struct thread_id id);

// How often it has left a processor.
struct thread_switches {
    uint64_t voluntary, forced;
};

bool thread_read_switches(struct thread_id id, struct thread_switches *switches);

// The id by which its own process knows it, which differs inside a container.
bool thread_read_inner_id(struct thread_id id, pid_t *inner);
