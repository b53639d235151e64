#include "tools/proc/thread_files.h"

#include "dump/base/clock.h"
#include "dump/memory/map_areas.h"
#include "tools/base/memory.h"
#include "tools/proc/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 256, STATUS_BYTES = 16384 };

static bool add_thread(pid_t id, void *list) {
    *APPEND(*(thread_id_list *)list) = id;
    return true;
}

thread_id_list process_threads(pid_t pid) {
    char folder[32];
    thread_id_list threads = {0};
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);
    proc_each_id(folder, add_thread, &threads);
    return threads;
}

const char *thread_status_field(pid_t thread, const char *name) {
    static char value[128];
    struct line_reader reader = {.file = open_proc(thread, "status")};
    size_t length = strlen(name);
    value[0] = '\0';
    for (char line[sizeof value]; line_reader_next(&reader, line, sizeof line);)
        if (strncmp(line, name, length) == 0 && line[length] == ':')
            snprintf(value, sizeof value, "%s",
                     line + length + 1 + strspn(line + length + 1, "\t "));
    return value;
}

int thread_file_open(struct thread_id id, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id.process, id.thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int file, char *text, size_t capacity) {
    ssize_t size = pread(file, text, capacity - 1, 0);
    if (size == 0)
        errno = ESRCH;
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_file(struct thread_id id, const char *name, char *text, size_t capacity) {
    int file = thread_file_open(id, name);
    if (file < 0)
        return false;
    bool is_read = read_text(file, text, capacity);
    close(file);
    return is_read;
}

static bool check_form(bool is_as_expected) {
    if (!is_as_expected)
        errno = EPROTO;
    return is_as_expected;
}

bool thread_read_times(int file, struct thread_times *times) {
    char text[LINE_BYTES];
    return read_text(file, text, sizeof text) &&
           check_form(sscanf(text, "%" SCNu64 " %" SCNu64 " %" SCNu64, &times->running_ns,
                             &times->queued_ns, &times->runs) == 3);
}

// The file has "running", or a number, the arguments if that is not -1, and the two registers.
bool thread_read_call(struct thread_id id, struct thread_call *call) {
    char text[LINE_BYTES];
    if (!read_file(id, "syscall", text, sizeof text))
        return false;
    *call = (struct thread_call){.is_running = text[0] == 'r'};
    uint64_t *a = call->arguments;
    if (text[0] == '-')
        return check_form(sscanf(text, "%ld %" SCNx64 " %" SCNx64, &call->number,
                                 &call->stack_pointer, &call->pc) == 3);
    return call->is_running || check_form(sscanf(text,
                                                 "%ld %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64
                                                 " %" SCNx64 " %" SCNx64 " %" SCNx64 " %" SCNx64,
                                                 &call->number, &a[0], &a[1], &a[2], &a[3], &a[4],
                                                 &a[5], &call->stack_pointer, &call->pc) == 9);
}

// The name stands in brackets, and may itself hold any character.
bool thread_read_name(struct thread_id id, char name[THREAD_NAME_SIZE], char *state) {
    char text[LINE_BYTES];
    if (!read_file(id, "stat", text, sizeof text))
        return false;
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || !close[1])
        return check_form(false);
    snprintf(name, THREAD_NAME_SIZE, "%.*s", (int)(close - open - 1), open + 1);
    *state = close[2];
    return true;
}

uint64_t thread_started_ns(struct thread_id id) {
    enum { FIELDS_BEFORE_START = 20 }; // counted from the end of the name
    char text[STATUS_BYTES];
    const char *field = read_file(id, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELDS_BEFORE_START; i++)
        field = strchr(field + 1, ' ');
    uint64_t ticks, now_ns = clock_ns(CLOCK_REALTIME);
    if (!field || sscanf(field, "%" SCNu64, &ticks) != 1)
        return now_ns;
    return now_ns - clock_ns(CLOCK_BOOTTIME) + ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

bool thread_read_switches(struct thread_id id, struct thread_switches *switches) {
    char text[STATUS_BYTES];
    if (!read_file(id, "status", text, sizeof text))
        return false;
    const char *lines = strstr(text, "\nvoluntary_ctxt_switches:");
    return check_form(lines && sscanf(lines, "%*s %" SCNu64 " %*s %" SCNu64, &switches->voluntary,
                                      &switches->forced) == 2);
}

bool thread_read_inner_id(struct thread_id id, pid_t *inner) {
    char text[STATUS_BYTES];
    if (!read_file(id, "status", text, sizeof text))
        return false;
    char *line = strstr(text, "\nNSpid:");
    if (!line)
        return check_form(false);
    line[1 + strcspn(line + 1, "\n")] = '\0';
    const char *last = strrchr(line, '\t');
    return check_form(last && sscanf(last, "%d", inner) == 1);
}
