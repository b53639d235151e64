// The sums of a recording so far. Adding to them is quick, since names are left for later.
//  Zeroed, they are empty.
#pragma once

#include "tools/base/key_table.h"
#include "tools/record/stack_walk.h"

// Tells a process from an earlier one with the same id.
struct process_stamp {
    uint64_t pid, started_ns; // the second since 1970
};

// A mapping of a file, or all the generated code of one process.
struct time_sums_module {
    struct code_file *file; // NULL for generated code
    uint64_t start, limit, file_offset, load_bias;
    uint64_t is_placed;           // the file is open, and `load_bias` is known
    struct process_stamp process; // only for generated code
};

struct time_sums_location {
    uint64_t address;
    uint32_t module; // PROFILE_NONE for a frame that stands for something other than code
    uint32_t name;   // only for such a frame
};

// What sets a sample apart. The members from `program` on are texts, with 0 for none.
struct time_sums_key {
    uint32_t stack;
    uint32_t labels; // the program's own
    pid_t pid;       // 0 unless processes are told apart
    uint32_t program, thread, state, mode, lock, owner;
};

struct time_sums_sum {
    uint64_t count, ns;
    double ns_variance;
};

struct time_sums {
    struct key_table modules, locations;
    struct key_table stacks;          // runs of location numbers, the leaf first
    struct key_table label_lists;     // as in dump/base/label_list.h
    struct key_table rows;            // of time_sums_key
    ARRAY(struct time_sums_sum) sums; // by row
    struct string_table texts;
    bool has_dropped_labels;
};

uint32_t time_sums_text(struct time_sums *sums, const char *text);
uint32_t time_sums_labels(struct time_sums *sums, const char *list);

// A stack that is not whole gets FRAME_CUT for its outermost frame.
uint32_t time_sums_stack(struct time_sums *sums, const struct stack *stack,
                         struct process_stamp process);
// A stack of one frame, such as FRAME_RUNNING.
uint32_t time_sums_stand_in(struct time_sums *sums, const char *name);

void time_sums_add(struct time_sums *sums, const struct time_sums_key *key,
                   struct time_sums_sum sum);
void time_sums_end(struct time_sums *sums);

// What one look at a thread adds, if it stands for so much time.
static inline struct time_sums_sum one_sample(uint64_t ns) {
    return (struct time_sums_sum){1, ns, (double)ns * (double)ns};
}
