#include "tools/record/label_reader.h"

#include "dump/base/label_list.h"
#include "tools/base/memory.h"
#include "tools/proc/ledger_source.h"
#include "tools/proc/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define LEASE_NS (2 * NS_PER_SECOND)
#define RENEW_NS (500 * NS_PER_MS)

enum {
    MOST_STATES = 1 << 16, // ends a list that has been damaged into a loop
    FIRST_READ_BYTES = 4096,
    LONGEST_ENTRY = LABEL_TEXT_BYTES + sizeof(struct label_ring_entry),
    STATE_HEAD_BYTES = offsetof(struct label_state, text),
};

struct known_state {
    uint64_t address;
    uint32_t thread, previous_thread;
};

struct label_reader {
    int memory;
    struct ledger_header header;
    uint64_t registry;
    uint64_t leased_from_ns, leased_until_ns; // without a gap
    uint64_t claims;                          // when `states` was read
    ARRAY(struct known_state) states;
};

static bool write_lease(struct label_reader *reader) {
    uint64_t until_ns = clock_ns(CLOCK_REALTIME) + LEASE_NS;
    off_t address = (off_t)(reader->registry + offsetof(struct label_registry, lease_end_ns));
    if (pwrite(reader->memory, &until_ns, sizeof until_ns, address) != sizeof until_ns)
        return false;
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns >= reader->leased_until_ns)
        reader->leased_from_ns = now_ns;
    reader->leased_until_ns = until_ns;
    return true;
}

bool label_reader_renew(struct label_reader *reader) {
    uint64_t left_ns = reader->leased_until_ns - clock_ns(CLOCK_REALTIME);
    return (left_ns > LEASE_NS - RENEW_NS && left_ns <= LEASE_NS) || write_lease(reader);
}

// If the handle still reads after our descriptor was opened, both are of the same program.
static bool start_reader(struct label_reader *reader, struct process *process,
                         struct failure *failure) {
    pid_t pid = process_pid(process);
    struct proc_folder folder;
    int error = proc_find_folder(pid, &folder);
    if (!error && (reader->memory = proc_open(&folder, "mem", O_RDWR)) < 0)
        error = errno;
    if (!process_header(process, &reader->header, failure))
        return false;
    reader->registry = reader->header.addresses[LEDGER_ADDRESS_LABEL_RINGS];
    if (error || !write_lease(reader))
        return fail(failure, "process %d: cannot write to its memory: %s", pid,
                    strerror(error ? error : errno));
    return true;
}

struct label_reader *label_reader_open(pid_t pid, struct failure *failure) {
    struct process *process = process_open(pid, failure);
    if (!process)
        return NULL;
    struct label_reader *reader = calloc(1, sizeof *reader);
    reader->memory = -1;
    if (!start_reader(reader, process, failure)) {
        label_reader_close(reader);
        reader = NULL;
    }
    process_close(process);
    return reader;
}

// The lease is left to run out, because another recording may rely on it.
void label_reader_close(struct label_reader *reader) {
    if (!reader)
        return;
    if (reader->memory >= 0)
        close(reader->memory);
    free(reader->states.items);
    free(reader);
}

const char *label_reader_program(const struct label_reader *reader) {
    return reader->header.program;
}

static bool read_states(struct label_reader *reader) {
    struct label_registry registry;
    if (!read_exactly(reader->memory, reader->registry, &registry, sizeof registry))
        return false;
    if (registry.claims == reader->claims)
        return true;
    reader->states.count = 0;
    struct label_state state;
    for (uint64_t address = registry.newest; address && reader->states.count < MOST_STATES;
         address = state.older) {
        struct known_state *known = read_exactly(reader->memory, address, &state, STATE_HEAD_BYTES)
                                        ? APPEND(reader->states)
                                        : NULL;
        if (!known)
            return false;
        *known = (struct known_state){address, state.thread, state.previous_thread};
    }
    reader->claims = registry.claims;
    return true;
}

static uint64_t state_address(const struct label_reader *reader, uint32_t thread) {
    uint64_t address = 0;
    ARRAY_EACH (known, reader->states) {
        if (known->thread == thread)
            return known->address;
        if (known->previous_thread == thread)
            address = known->address;
    }
    return address;
}

// Copies the `size` bytes that were written last, and returns how many of them, counted from their
// end, were not overwritten meanwhile.
static size_t read_ring(const struct label_reader *reader, uint64_t address,
                        const struct label_state *state, char *bytes, size_t size) {
    size_t offset = (state->written_bytes - size) % LABEL_RING_BYTES;
    size_t first_part = size < LABEL_RING_BYTES - offset ? size : LABEL_RING_BYTES - offset;
    struct label_state later;
    if (!read_exactly(reader->memory, state->ring + offset, bytes, first_part) ||
        !read_exactly(reader->memory, state->ring, bytes + first_part, size - first_part) ||
        !read_exactly(reader->memory, address, &later, STATE_HEAD_BYTES) ||
        later.ring != state->ring)
        return 0;
    uint64_t added = later.written_bytes - state->written_bytes;
    if (added >= LABEL_RING_BYTES - LONGEST_ENTRY) // one more entry may be half written
        return 0;
    size_t intact = LABEL_RING_BYTES - LONGEST_ENTRY - added;
    return size < intact ? size : intact;
}

// Goes back from `end`, and puts the text of the entry that it finds in `text`.
static bool find_entry(const char *end, size_t size, uint32_t thread, uint64_t time_ns,
                       char *text) {
    struct label_ring_entry entry;
    while (size >= sizeof entry) {
        memcpy(&entry, end - sizeof entry, sizeof entry);
        if (entry.text_bytes > LABEL_TEXT_BYTES || sizeof entry + entry.text_bytes > size)
            return false;
        end -= sizeof entry + entry.text_bytes;
        size -= sizeof entry + entry.text_bytes;
        if (entry.thread == thread && entry.from_ns <= time_ns && time_ns < entry.until_ns) {
            memcpy(text, end, entry.text_bytes);
            return true;
        }
    }
    return false;
}

static bool search_ring(const struct label_reader *reader, uint64_t address,
                        const struct label_state *state, uint32_t thread, uint64_t time_ns,
                        char *text) {
    char *bytes = state->ring ? malloc(LABEL_RING_BYTES) : NULL;
    size_t most = state->written_bytes < LABEL_RING_BYTES ? state->written_bytes : LABEL_RING_BYTES;
    bool is_found = false;
    for (size_t size = 0; bytes && !is_found && size < most;) {
        size = size ? size * 8 : FIRST_READ_BYTES;
        size = size < most ? size : most;
        size_t intact = read_ring(reader, address, state, bytes, size);
        is_found = find_entry(bytes + size, intact, thread, time_ns, text);
    }
    free(bytes);
    return is_found;
}

// `text` is zeroed, and stays so if there are no labels.
static bool read_thread(struct label_reader *reader, uint32_t thread, uint64_t time_ns,
                        char *text) {
    uint64_t address = state_address(reader, thread);
    if (!address && !read_states(reader))
        return reader->states.count == 0;
    if (!address && !(address = state_address(reader, thread)))
        return true; // it has never had any
    struct label_state state, later;
    if (time_ns < reader->leased_from_ns ||
        !read_exactly(reader->memory, address, &state, sizeof state) ||
        !read_exactly(reader->memory, address, &later, STATE_HEAD_BYTES))
        return false;
    if (later.thread != thread)
        reader->states.count = reader->claims = 0; // a new thread may get the same id
    if (later.changed_ns > time_ns || later.thread != thread)
        return search_ring(reader, address, &later, thread, time_ns, text);
    struct label_extent visible = state.visible;
    if (visible.start > visible.end || visible.end > LABEL_TEXT_BYTES ||
        clock_ns(CLOCK_REALTIME) >= reader->leased_until_ns)
        return false;
    memcpy(text, state.text + visible.start, visible.end - visible.start);
    return true;
}

bool label_reader_read(struct label_reader *reader, pid_t thread, uint64_t time_ns,
                       char list[LABEL_LIST_BYTES]) {
    size_t shared = label_list_size(reader->header.labels, sizeof reader->header.labels);
    shared -= shared > 0;
    memcpy(list, reader->header.labels, shared);
    memset(list + shared, 0, LABEL_LIST_BYTES - shared);
    if (read_thread(reader, thread, time_ns, list + shared) &&
        label_list_size(list, LABEL_LIST_BYTES))
        return true;
    list[shared] = '\0';
    return false;
}
