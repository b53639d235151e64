#include "tools/record/cpu_events.h"

#include "tools/base/memory.h"
#include "tools/proc/rights.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>

enum {
    // A ring should hold the samples of this long, in case this command has to wait for a
    // processor.
    RING_SPAN_NS = 250 * 1000 * 1000,
    LARGEST_RING_BYTES = 16 << 20,
    SMALLEST_RING_BYTES = 128 << 10,
    ALL_RINGS_BYTES = 128 << 20,
    // The copy of the stack is nearly the most that a record can hold, if the ring is roomy.
    ROOMY_RING_BYTES = 1 << 20,
    DEEP_COPY_BYTES = 60 << 10,
    SHALLOW_COPY_BYTES = 32 << 10,
};

struct ring {
    int processor;
    int file; // of an event that counts nothing, and so outlasts every thread
    struct perf_event_mmap_page *page;
    uint64_t head; // as last looked at
};

struct cpu_events {
    struct perf_event_attr attributes;
    size_t ring_bytes;
    ARRAY(struct ring) rings;
    ARRAY(int) files;
    struct ring *taken_from; // and how much, to give back before the next record
    size_t taken_bytes;
    _Alignas(uint64_t) uint8_t joined[UINT16_MAX + 1]; // a record that wrapped
};

static int open_event(const struct perf_event_attr *attributes, pid_t thread, int processor) {
    return (int)syscall(SYS_perf_event_open, attributes, thread, processor, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

static bool fail_for_self(struct failure *failure, int error) {
    if (error == ENOENT || error == ENODEV)
        return fail_because(failure, CAUSE_REFUSED, "this kernel has no perf events for CPU time");
    if (error != EACCES && error != EPERM && error != ENOSYS)
        return fail(failure, "cannot open perf events: %s", strerror(error));
    // The setting gives EACCES. A seccomp profile answers before it, with one of the other two.
    int level = kernel_setting("perf_event_paranoid");
    if (error == EACCES && level > 2)
        return fail_because(failure, CAUSE_REFUSED,
                            "the kernel refuses perf events, since kernel.perf_event_paranoid is "
                            "%d; %s, or lower that with `%ssysctl kernel.perf_event_paranoid=2`",
                            level, remedy_for_perf_events(), geteuid() ? "sudo " : "");
    return fail_because(
        failure, CAUSE_REFUSED,
        "the kernel refuses perf events (%s), as it does under a seccomp profile or "
        "without CONFIG_PERF_EVENTS; %s",
        strerror(error), remedy_for_perf_events());
}

static bool open_rings(struct cpu_events *events, struct failure *failure) {
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .disabled = true,
                                         .exclude_kernel = true,
                                         .watermark = true,
                                         .wakeup_watermark = 1,
                                         .use_clockid = true,
                                         .clockid = CLOCK_REALTIME};
    int error = ENODEV;
    for (int processor = 0, count = get_nprocs_conf(); processor < count; processor++) {
        int file = open_event(&attributes, 0, processor);
        if (file < 0 && (error = errno) == ENODEV)
            continue; // it is offline
        if (file < 0)
            return fail_for_self(failure, error);
        struct ring *ring = APPEND(events->rings);
        *ring = (struct ring){.processor = processor, .file = file};
    }
    return events->rings.count || fail_for_self(failure, error);
}

static void unmap_rings(struct cpu_events *events) {
    ARRAY_EACH (ring, events->rings) {
        if (ring->page)
            munmap(ring->page, events->ring_bytes + getpagesize());
        ring->page = NULL;
    }
}

static bool try_to_map_rings(struct cpu_events *events) {
    ARRAY_EACH (ring, events->rings) {
        void *page = mmap(NULL, events->ring_bytes + getpagesize(), PROT_READ | PROT_WRITE,
                          MAP_SHARED, ring->file, 0);
        if (page == MAP_FAILED) {
            unmap_rings(events);
            return false;
        }
        ring->page = page;
    }
    return true;
}

// Rings are locked memory, of which a user has a limited amount.
static bool map_rings(struct cpu_events *events, uint64_t period_ns, struct failure *failure) {
    uint64_t wanted = RING_SPAN_NS / period_ns * DEEP_COPY_BYTES;
    events->ring_bytes = ROOMY_RING_BYTES;
    while (events->ring_bytes < wanted && events->ring_bytes < LARGEST_RING_BYTES &&
           2 * events->ring_bytes * events->rings.count <= ALL_RINGS_BYTES)
        events->ring_bytes *= 2;
    for (; events->ring_bytes >= SMALLEST_RING_BYTES; events->ring_bytes /= 2)
        if (try_to_map_rings(events))
            return true;
    return fail_because(failure, CAUSE_REFUSED,
                        "no locked memory is left for the rings of perf events; raise `ulimit -l` "
                        "or kernel.perf_event_mlock_kb, or use CAP_IPC_LOCK");
}

static bool is_accepted(struct perf_event_attr attributes) {
    attributes.disabled = true;
    int file = open_event(&attributes, 0, sched_getcpu());
    if (file >= 0)
        close(file);
    return file >= 0;
}

static void choose_attributes(struct cpu_events *events, struct cpu_event_settings settings) {
    struct perf_event_attr *attributes = &events->attributes;
    *attributes = (struct perf_event_attr){
        .size = sizeof *attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = settings.period_ns,
        .sample_type = CPU_SAMPLE_FIELDS,
        .sample_regs_user = PERF_REGISTER_MASK,
        .sample_stack_user =
            events->ring_bytes >= ROOMY_RING_BYTES ? DEEP_COPY_BYTES : SHALLOW_COPY_BYTES,
        .disabled = settings.waits_for_exec,
        .enable_on_exec = settings.waits_for_exec,
        .inherit = true,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_REALTIME,
    };
    attributes->exclude_kernel = !is_accepted(*attributes);
    // Before Linux 5.13 children get the events too, and their samples are passed over.
    attributes->inherit_thread = !settings.follows_forks;
    attributes->inherit_thread &= is_accepted(*attributes);
}

struct cpu_events *cpu_events_new(struct cpu_event_settings settings, struct failure *failure) {
    struct cpu_events *events = calloc(1, sizeof *events);
    if (open_rings(events, failure) && map_rings(events, settings.period_ns, failure)) {
        choose_attributes(events, settings);
        return events;
    }
    cpu_events_free(events);
    return NULL;
}

void cpu_events_free(struct cpu_events *events) {
    if (!events)
        return;
    ARRAY_EACH (file, events->files)
        close(*file);
    unmap_rings(events);
    ARRAY_EACH (ring, events->rings)
        close(ring->file);
    free(events->files.items);
    free(events->rings.items);
    free(events);
}

static bool fail_for_thread(struct failure *failure, struct thread_id id, int error) {
    if (error == EACCES || error == EPERM)
        return fail_because(failure, CAUSE_REFUSED,
                            "process %d: the kernel refuses perf events on it, as it belongs to "
                            "another user or is not dumpable; %s",
                            id.process, remedy_for_perf_events());
    return fail(
        failure, "process %d: cannot open perf events: %s%s", id.process, strerror(error),
        error == EMFILE ? "; each thread takes one for each processor, so raise `ulimit -Hn`" : "");
}

bool cpu_events_attach(struct cpu_events *events, struct thread_id id, struct failure *failure) {
    ARRAY_EACH (ring, events->rings) {
        int *file = APPEND(events->files);
        if ((*file = open_event(&events->attributes, id.thread, ring->processor)) < 0) {
            events->files.count--;
            return errno == ESRCH || fail_for_thread(failure, id, errno);
        }
        // Newer kernels say ENODEV once the thread has ended.
        if (ioctl(*file, PERF_EVENT_IOC_SET_OUTPUT, ring->file) != 0 && errno != ENODEV)
            return fail_for_thread(failure, id, errno);
    }
    return true;
}

size_t cpu_events_ring_count(const struct cpu_events *events) {
    return events->rings.count;
}

int cpu_events_ring_file(const struct cpu_events *events, size_t ring) {
    return events->rings.items[ring].file;
}

void cpu_events_look(struct cpu_events *events) {
    ARRAY_EACH (ring, events->rings)
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

// Records start on a multiple of 8 bytes, so no word of one wraps.
static const void *ring_at(const struct cpu_events *events, const struct ring *ring,
                           size_t offset) {
    return (const uint8_t *)ring->page + getpagesize() +
           (ring->page->data_tail + offset) % events->ring_bytes;
}

static struct ring *ring_with_earliest_record(struct cpu_events *events) {
    struct ring *earliest = NULL;
    uint64_t earliest_ns = 0;
    ARRAY_EACH (ring, events->rings) {
        if (ring->page->data_tail == ring->head)
            continue;
        size_t offset = cpu_record_time_offset(ring_at(events, ring, 0));
        uint64_t time_ns = *(const uint64_t *)ring_at(events, ring, offset);
        if (!earliest || time_ns < earliest_ns) {
            earliest = ring;
            earliest_ns = time_ns;
        }
    }
    return earliest;
}

static const struct perf_event_header *take_record(struct cpu_events *events) {
    struct ring *ring = events->taken_from;
    if (ring)
        __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + events->taken_bytes,
                         __ATOMIC_RELEASE);
    if (!(ring = events->taken_from = ring_with_earliest_record(events)))
        return NULL;
    const struct perf_event_header *header = ring_at(events, ring, 0);
    size_t room = events->ring_bytes - ring->page->data_tail % events->ring_bytes;
    events->taken_bytes = header->size;
    if (header->size <= room)
        return header;
    memcpy(events->joined, header, room);
    memcpy(events->joined + room, ring_at(events, ring, room), header->size - room);
    return (const struct perf_event_header *)events->joined;
}

bool cpu_events_next(struct cpu_events *events, struct cpu_record *record) {
    for (const struct perf_event_header *header; (header = take_record(events));)
        if (cpu_record_parse(header, record)) {
            record->ring = events->taken_from - events->rings.items;
            return true;
        }
    return false;
}

uint64_t cpu_events_used_ns(const struct cpu_events *events) {
    uint64_t used_ns = 0, part_ns;
    ARRAY_EACH (file, events->files)
        if (read(*file, &part_ns, sizeof part_ns) == sizeof part_ns)
            used_ns += part_ns;
    return used_ns;
}

bool cpu_events_see_kernel(const struct cpu_events *events) {
    return !events->attributes.exclude_kernel;
}
