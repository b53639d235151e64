// C structures on which the rules that choose a holder were not tuned. Keep it so: a new rule needs
// a new program to be judged by.
#include "tests/hosts/scanned.h"

#include <obstack.h>
#include <search.h>
#include <sys/queue.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

enum { COUNT = 2000, BUCKETS = 509, SLOTS = 4096, LEVELS = 8 };

struct job {
    char *title;
    long unwritten[3];
    TAILQ_ENTRY(job) queue;
    SLIST_ENTRY(job) stack;
};

struct item {
    struct item *next;
    char *key;
};

struct tree {
    int key;
    struct tree *sides[2];
};

struct skip {
    int key;
    struct skip *next[];
};

struct link {
    struct link *next, *previous;
};

struct timer {
    long deadline, unwritten[4];
    struct link link;
};

struct table {
    size_t count;
    struct slot {
        long hash;
        char *value;
    } * slots;
};

struct request {
    char *path, *body;
    long unwritten[2];
};

TAILQ_HEAD(, job) g_queue = TAILQ_HEAD_INITIALIZER(g_queue);
SLIST_HEAD(, job) g_stack;
struct item **g_buckets;
struct tree *g_tree;
struct skip *g_skip_list;
struct link g_timers = {&g_timers, &g_timers};
struct table *g_table;
void *g_search_tree;
struct hsearch_data g_search_table;
struct obstack g_obstack;
char **g_lines;
struct item *g_ring;

static char *text(int number) {
    return filled(12 + number % 90);
}

static struct job *new_job(int i) {
    struct job *job = malloc(sizeof *job);
    job->title = text(i);
    return job;
}

// answer: g_queue
NAMED static void site_tail_queue(int i) {
    struct job *job = new_job(i);
    TAILQ_INSERT_TAIL(&g_queue, job, queue);
}

// answer: g_stack
NAMED static void site_single_list(int i) {
    struct job *job = new_job(i);
    SLIST_INSERT_HEAD(&g_stack, job, stack);
}

// answer: g_buckets
NAMED static void site_chained_hash(int i) {
    struct item *entry = malloc(sizeof *entry), **bucket = &g_buckets[i * 31 % BUCKETS];
    *entry = (struct item){*bucket, text(i)};
    *bucket = entry;
}

// answer: g_tree
NAMED static void site_binary_tree(int i) {
    int key = i * 1237 % COUNT;
    struct tree **place = &g_tree;
    while (*place)
        place = &(*place)->sides[key > (*place)->key];
    *place = calloc(1, sizeof **place);
    (*place)->key = key;
}

// answer: g_skip_list
NAMED static void site_skip_list(int i) {
    int height = 1 + __builtin_ctz((unsigned)i | 1U << (LEVELS - 1));
    struct skip *node = malloc(sizeof *node + height * sizeof(void *)), *at = g_skip_list;
    node->key = i * 733 % COUNT;
    for (int level = LEVELS - 1; level >= 0; level--) {
        while (at->next[level] && at->next[level]->key < node->key)
            at = at->next[level];
        if (level < height) {
            node->next[level] = at->next[level];
            at->next[level] = node;
        }
    }
}

// answer: g_timers
NAMED static void site_intrusive_ring(void) {
    struct timer *timer = malloc(sizeof *timer);
    timer->link = (struct link){g_timers.next, &g_timers};
    g_timers.next = g_timers.next->previous = &timer->link;
}

// answer: g_table
NAMED static void site_open_addressing(int i) {
    g_table->slots[i * 1021 % SLOTS] = (struct slot){i, text(i)};
}

static int by_address(const void *left, const void *right) {
    return (left > right) - (left < right);
}

// answer: g_search_tree
NAMED static void site_tsearch(int i) {
    CHECK(tsearch(text(i), &g_search_tree, by_address));
}

// answer: g_search_table
NAMED static void site_hsearch(int i) {
    ENTRY entry = {.data = text(i)}, *found;
    CHECK(asprintf(&entry.key, "key %d", i) > 0);
    CHECK(hsearch_r(entry, ENTER, &found, &g_search_table));
}

// answer: g_obstack
NAMED static void site_obstack(int i) {
    memset(obstack_alloc(&g_obstack, 40 + i % 60), 'o', 40);
}

// answer: g_lines
NAMED static void site_growing_array(int i) {
    char **longer = realloc(g_lines, (i + 1) * sizeof *g_lines);
    CHECK(longer);
    g_lines = longer;
    g_lines[i] = text(i);
}

// answer: g_ring
NAMED static void site_one_way_ring(int i) {
    struct item *entry = malloc(sizeof *entry);
    *entry = (struct item){g_ring ? g_ring->next : entry, text(i)};
    *(g_ring ? &g_ring->next : &g_ring) = entry;
}

// answer: stack of the main thread
NAMED static void site_local_list(struct item **head, int i) {
    struct item *entry = malloc(sizeof *entry);
    *entry = (struct item){*head, text(i)};
    *head = entry;
}

// answer: lost
NAMED static void site_early_return(int i) {
    struct request *request = keep(malloc(sizeof *request));
    request->path = text(i);
    request->body = filled(300);
}

// answer: lost
NAMED static void site_members_not_freed(int i) {
    struct request *request = malloc(sizeof *request);
    request->path = text(i);
    free(keep(request));
}

// answer: lost
NAMED static void site_overwritten(int i) {
    static char *volatile latest;
    latest = text(i);
    keep(latest);
}

int main(void) {
    dirty_the_heap((size_t)6 * COUNT);
    g_buckets = calloc(BUCKETS, sizeof(void *));
    g_skip_list = calloc(1, sizeof *g_skip_list + LEVELS * sizeof(void *));
    g_table = malloc(sizeof *g_table);
    *g_table = (struct table){SLOTS, calloc(SLOTS, sizeof(struct slot))};
    CHECK(hcreate_r((size_t)2 * COUNT, &g_search_table));
    obstack_init(&g_obstack);
    struct item *local = NULL;
    for (int i = 0; i < COUNT; i++) {
        site_tail_queue(i), site_single_list(i), site_chained_hash(i), site_binary_tree(i);
        site_skip_list(i), site_intrusive_ring(), site_open_addressing(i), site_tsearch(i);
        site_hsearch(i), site_obstack(i), site_growing_array(i), site_one_way_ring(i);
        site_local_list(&local, i), site_early_return(i), site_members_not_freed(i);
        site_overwritten(i);
        if (i % 250 == 0)
            dirty_the_heap(400);
    }
    wipe_dead_stack();
    pause_at("0");
    return 0;
}
