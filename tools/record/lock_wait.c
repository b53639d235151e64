// glibc's locks keep their layout, because programs have their initializers compiled in.
#include "tools/record/lock_wait.h"

#include "tools/proc/ledger_source.h"
#include "tools/proc/thread_block.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

enum {
    MOST_LOCK_FRAMES = 5,    // from the system call out to the function that the program called
    CONTENDED = 2,           // a mutex's word, while somebody waits for it
    LARGEST_ID = 1 << 22,    // PID_MAX_LIMIT
    MUTEX_KIND_BITS = 0x3ff, // all that glibc uses of a mutex's __kind
    MOST_JOIN_STATE_DISTANCE = 1024, // from the thread's id; it is 856 bytes in glibc 2.43
};

enum entry { ENTRY_UNKNOWN, ENTRY_MUTEX, ENTRY_RWLOCK, ENTRY_CONDITION, ENTRY_OTHER };

// Parts of the names of glibc's functions. The first that matches holds.
static const struct {
    const char *part;
    enum entry entry;
} ENTRIES[] = {
    {"pthread_mutex_", ENTRY_MUTEX},   {"mtx_", ENTRY_MUTEX},
    {"pthread_rwlock_", ENTRY_RWLOCK}, {"pthread_cond_", ENTRY_CONDITION},
    {"cnd_", ENTRY_CONDITION},         {"pthread_barrier_", ENTRY_OTHER},
    {"pthread_once", ENTRY_OTHER},     {"sem_", ENTRY_OTHER},
    {"syscall", ENTRY_OTHER},
};

static const char *symbol_of(const struct stack_frame *frame) {
    struct code_file *file = code_mapping_file(frame->mapping);
    const char *name =
        file ? code_file_symbol(file, frame->address - frame->mapping->load_bias) : NULL;
    return name ? name : "";
}

static bool is_in_libc(const struct stack_frame *frame) {
    const struct code_file *file = code_mapping_file(frame->mapping);
    return file && file->defines_locks;
}

const struct stack_frame *first_own_frame(const struct stack *stack) {
    for (size_t i = 0; i < stack->count; i++)
        if (!is_in_libc(&stack->frames[i]))
            return &stack->frames[i];
    return NULL;
}

static enum entry entry_of(const struct stack *stack) {
    for (size_t i = 0; i < stack->count && i < MOST_LOCK_FRAMES && is_in_libc(&stack->frames[i]);
         i++) {
        const char *name = symbol_of(&stack->frames[i]);
        // Newer versions make each call that can be cancelled through __syscall_cancel.
        for (size_t each = 0; each < COUNT_OF(ENTRIES) && !strstr(name, "_cancel"); each++)
            if (strstr(name, ENTRIES[each].part))
                return ENTRIES[each].entry;
    }
    return ENTRY_UNKNOWN;
}

// Rust's standard library has locks of its own, which keep no owner.
static enum lock_kind rust_lock_of(const struct stack *stack) {
    for (size_t i = 0; i < stack->count && i < MOST_LOCK_FRAMES; i++) {
        const char *name = symbol_of(&stack->frames[i]);
        if (strstr(name, "Mutex14lock_contended"))
            return LOCK_MUTEX;
        if (strstr(name, "RwLock14read_contended") || strstr(name, "RwLock15write_contended"))
            return LOCK_RWLOCK;
    }
    return LOCK_NONE;
}

static bool is_thread_id(int64_t value) {
    return value > 0 && value <= LARGEST_ID;
}

static bool looks_like_held_mutex(uint64_t address, int memory) {
    pthread_mutex_t mutex;
    return read_exactly(memory, address, &mutex, sizeof mutex) &&
           is_thread_id(mutex.__data.__owner) && !(mutex.__data.__kind & ~MUTEX_KIND_BITS) &&
           mutex.__data.__nusers > 0;
}

// A thread waits on one of two words of the lock, which is itself aligned to 8 bytes.
static uint64_t writer_address(uint64_t word) {
    _Static_assert(offsetof(pthread_rwlock_t, __data.__wrphase_futex) == 8 &&
                       offsetof(pthread_rwlock_t, __data.__writers_futex) == 12,
                   "both words lie in the lock's second 8 bytes");
    return (word & ~UINT64_C(7)) - 8 + offsetof(pthread_rwlock_t, __data.__cur_writer);
}

// A joiner waits on a word of the other thread's block: its id, or from glibc 2.43 on its state,
// which comes later. Returns the address of the id, or 0 if the word is in no such block.
static uint64_t joined_id_address(uint64_t word, int memory) {
    uint64_t words[MOST_JOIN_STATE_DISTANCE / 8], start = word / 8 * 8 - sizeof words;
    if (read_exactly(memory, word, words, THREAD_BLOCK_KNOWN_BYTES) && is_thread_block(words, word))
        return word;
    if (!read_exactly(memory, start, words, sizeof words))
        return 0;
    for (size_t at = 0; at + THREAD_BLOCK_KNOWN_BYTES <= sizeof words; at += 8)
        if (is_thread_block(&words[at / 8], start + at))
            return start + at;
    return 0;
}

bool may_wait_for_lock(const struct thread_call *call) {
    return call->number == SYS_futex;
}

struct lock_wait lock_wait_of(const struct thread_call *call, const struct stack *stack,
                              int memory) {
    if (!may_wait_for_lock(call))
        return (struct lock_wait){0};
    uint64_t word = call->arguments[0], owner = word + offsetof(pthread_mutex_t, __data.__owner);
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    bool is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG, has_timeout = call->arguments[3];
    uint32_t expected = call->arguments[2];
    enum entry entry = is_in_libc(stack->frames) ? entry_of(stack) : ENTRY_OTHER;
    // The word of a mutex that inherits priority, or is robust, is itself the owner's id.
    if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
        return (struct lock_wait){LOCK_MUTEX, word, has_timeout};
    if (entry == ENTRY_OTHER)
        return (struct lock_wait){rust_lock_of(stack), 0, has_timeout};
    if (entry == ENTRY_RWLOCK)
        return (struct lock_wait){LOCK_RWLOCK, writer_address(word), has_timeout};
    // A condition variable's own wait is never the plain one. Taking the mutex again after it is.
    if (entry == ENTRY_CONDITION && operation != FUTEX_WAIT)
        return (struct lock_wait){0};
    if ((expected & FUTEX_WAITERS) && is_thread_id(expected & FUTEX_TID_MASK))
        return (struct lock_wait){LOCK_MUTEX, word, has_timeout};
    if (entry == ENTRY_MUTEX)
        return (struct lock_wait){LOCK_MUTEX, owner, has_timeout};
    uint64_t joined = is_private ? 0 : joined_id_address(word, memory);
    if (joined)
        return (struct lock_wait){LOCK_JOIN, joined, has_timeout};
    // Several functions leave no frame with a name, as they jump to one that is not exported.
    // glibc's inner locks, such as malloc's and stdio's, are a word with no owner beside it.
    if (expected == CONTENDED && looks_like_held_mutex(word, memory) &&
        (entry == ENTRY_CONDITION || operation != FUTEX_WAIT))
        return (struct lock_wait){LOCK_MUTEX, owner, has_timeout};
    if (expected == CONTENDED && operation == FUTEX_WAIT && stack->count > 1)
        return (struct lock_wait){LOCK_MUTEX, 0, has_timeout};
    return (struct lock_wait){0};
}

pid_t lock_wait_owner(const struct lock_wait *wait, int memory) {
    uint32_t word;
    if (!wait->owner_address || !read_exactly(memory, wait->owner_address, &word, sizeof word))
        return 0;
    return is_thread_id(word & FUTEX_TID_MASK) ? (pid_t)(word & FUTEX_TID_MASK) : 0;
}

const char *lock_kind_name(enum lock_kind kind) {
    static const char *const NAMES[] = {
        [LOCK_NONE] = "", [LOCK_MUTEX] = "mutex", [LOCK_RWLOCK] = "rwlock", [LOCK_JOIN] = "join"};
    return NAMES[kind];
}
