// How a process keeps its threads' labels, so that `heaptally record` can read them from outside.
// The ledger's LEDGER_ADDRESS_LABEL_RINGS is the address of the registry.
//
// A sample is read some time after it was taken, and by then a short scope has ended. So while a
// recording lasts, each change first saves the old labels in the thread's ring, with their times.
// All times are on CLOCK_REALTIME, which is the same in every time namespace.
#pragma once

#include <stdint.h>

enum {
    LABEL_TEXT_BYTES = 2048,
    // With scopes of 100 microseconds and one short label, this reaches back a sixth of a second.
    LABEL_RING_BYTES = 128 << 10,
};

struct label_registry {
    // The only word that another process may write. Changes are saved until then.
    uint64_t lease_end_ns;
    uint64_t newest; // the address of a label_state. The list only grows
    uint64_t claims; // grows whenever a state gets a new thread
};

// The part of the text that is in force. Adopting labels starts a new one.
struct label_extent {
    _Alignas(4) uint16_t start;
    uint16_t end;
};

// One thread's labels. When the thread ends, the state waits for another.
struct label_state {
    uint64_t older;                   // the next in the registry's list, or 0
    uint32_t thread, previous_thread; // ids, as the process itself sees them
    uint64_t changed_ns;              // set before each change that is made under a lease
    uint64_t ring;                    // the address of LABEL_RING_BYTES, or 0
    uint64_t written_bytes;           // to that ring in all; raising it publishes an entry
    struct label_extent visible;
    char text[LABEL_TEXT_BYTES]; // key, NUL, value, NUL, and so on, the innermost last
};

// In a ring, each entry follows its text, so that a reader can go back from the newest. Neither is
// aligned, and both may wrap.
struct label_ring_entry {
    uint64_t from_ns, until_ns;
    uint32_t thread;
    uint32_t text_bytes;
};
