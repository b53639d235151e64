// Every kind of root and of pointer that a scan knows, in a dirty heap. The rules that choose a
// holder were tuned on programs of this kind. It answers each line of input with the count of
// interrupted system calls so far.
#include "tests/hosts/scanned.h"

#include <atomic>
#include <cerrno>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MANY = 3000, FEW = 50 };

struct Account {
    Account() {} // NOLINT(modernize-use-equals-default): that would zero `spare`
    virtual ~Account() = default;
    std::string owner = std::string(35, 'o');
    char spare[40];
};

struct Partner {
    virtual ~Partner() = default;
    std::shared_ptr<Partner> other;
};

struct Shelf {
    virtual ~Shelf() = default;
    std::map<int, std::string> sorted;
    std::unordered_map<int, std::string> hashed;
    std::forward_list<std::string> chained;
};

struct Library {
    virtual ~Library() = default;
    std::vector<std::unique_ptr<Shelf>> shelves;
};

struct Settings {
    int version;
    void *first[FEW];
    struct {
        std::vector<void *> second;
    } inner;
};

namespace app {
std::map<int, std::string> titles;
}
std::map<int, std::string>::iterator g_bookmark;
std::unordered_map<int, std::unique_ptr<Account>> g_accounts;
Account *g_newest_account;
std::vector<std::vector<char>> g_rows;
std::deque<std::string> g_backlog;
std::vector<std::shared_ptr<Account>> g_left, g_right;
std::unique_ptr<Library> g_library;
Settings g_settings;
char *g_inside[FEW];
uintptr_t g_low_bits[FEW], g_high_bits[FEW];
char g_bytes[1 + FEW * sizeof(void *)];
thread_local std::vector<void *> t_pool;
static std::atomic<int> interruptions, ready_threads;

// answer: app::titles
NAMED void site_browsed_map(int key) {
    app::titles[key].assign(50, 't');
}

// answer: g_accounts
NAMED void site_hash_map(int key) {
    g_newest_account = (g_accounts[key] = std::make_unique<Account>()).get();
}

// answer: g_rows
NAMED void site_full_vectors() {
    g_rows.emplace_back(96);
}

// Each lies just past the end of one of those vectors.
// answer: lost
NAMED void site_lost_neighbours() {
    filled(96);
}

// answer: g_backlog
NAMED void site_deque() {
    g_backlog.emplace_back(50, 'b');
}

// answer: g_left|g_right
NAMED void site_shared() {
    g_right.push_back(g_left.emplace_back(std::make_shared<Account>()));
}

// answer: g_library
NAMED void site_deep_map(int key) {
    g_library->shelves[0]->sorted[key].assign(50, 's');
}

// answer: g_library
NAMED void site_deep_hash_map(int key) {
    g_library->shelves[0]->hashed[key].assign(50, 'h');
}

// answer: g_library
NAMED void site_deep_list() {
    g_library->shelves[0]->chained.emplace_front(50, 'c');
}

// answer: stack of the main thread
NAMED void site_local_map(std::map<int, std::string> &local, int key) {
    local[key].assign(50, 'l');
}

// answer: lost
NAMED void site_cycles() {
    auto one = std::make_shared<Partner>();
    one->other = std::make_shared<Partner>();
    one->other->other = one;
}

// answer: lost
NAMED void site_lost_from_a_batch() {
    std::list<void *> batch;
    for (int i = 0; i < 8; i++)
        batch.push_back(filled(150));
}

// answer: g_settings.first
NAMED void site_field(int i) {
    g_settings.first[i] = filled(120);
}

// answer: g_settings.inner.second
NAMED void site_inner_field() {
    g_settings.inner.second.push_back(filled(120));
}

// answer: g_inside
NAMED void site_interior(int i) {
    g_inside[i] = (char *)filled(120) + 17;
}

// answer: g_low_bits
NAMED void site_low_tag(int i) {
    g_low_bits[i] = (uintptr_t)filled(120) | 3;
}

// answer: doubtful
NAMED void site_high_tag(int i) {
    g_high_bits[i] = (uintptr_t)filled(120) | UINT64_C(0x7a) << 56;
}

// answer: doubtful
NAMED void site_unaligned(int i) {
    void *pointer = filled(120);
    memcpy(g_bytes + 1 + i * sizeof pointer, &pointer, sizeof pointer);
}

// answer: anonymous mapping
NAMED void site_mapping(void **page, int i) {
    page[i] = filled(120);
}

// answer: generated code
NAMED void site_code(char *code, int i) {
    void *pointer = filled(120);
    memcpy(code + 3 + i * (sizeof pointer + 3), &pointer, sizeof pointer);
}

// answer: epoll data
NAMED void site_epoll(int epoll) {
    epoll_event event = {EPOLLIN, {filled(120)}};
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
}

// answer: t_pool (thread-local)
NAMED void site_thread_local() {
    t_pool.push_back(filled(120));
}

// answer: stack of thread
NAMED void site_thread_stack(std::vector<void *> &local) {
    local.push_back(filled(120));
}

// answer: doubtful
NAMED void site_ended_thread() {
    void *local[FEW];
    for (void *&pointer : local)
        pointer = filled(120);
    keep(local);
}

static void sleep_in_epoll(int epoll) {
    pthread_setname_np(pthread_self(), "sleeper");
    std::vector<void *> local;
    for (int i = 0; i < FEW; i++) {
        site_thread_local();
        site_thread_stack(local);
    }
    keep(&local);
    ready_threads++;
    for (epoll_event event;;)
        interruptions += epoll_wait(epoll, &event, 1, -1) < 0 && errno == EINTR;
}

// What a thread does as it ends overwrites the top of its stack.
NAMED static void end_with_a_deep_stack() {
    char gap[16384];
    keep(gap);
    site_ended_thread();
}

static void *map_page(int protection) {
    return mmap(nullptr, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main() {
    dirty_the_heap((size_t)4 * MANY);
    g_library = std::make_unique<Library>();
    g_library->shelves.push_back(std::make_unique<Shelf>());
    std::map<int, std::string> local;
    for (int i = 0; i < MANY; i++) {
        int key = i * 1237 % MANY;
        site_browsed_map(key), site_hash_map(key), site_full_vectors(), site_lost_neighbours();
        site_deque(), site_shared(), site_cycles(), site_local_map(local, key);
        site_deep_map(key), site_deep_hash_map(key), site_deep_list();
        if (i % 8 == 0)
            site_lost_from_a_batch();
        if (i % 500 == 0)
            dirty_the_heap(300);
    }
    g_bookmark = app::titles.find(MANY / 2);
    auto *page = (void **)map_page(PROT_READ | PROT_WRITE);
    auto *code = (char *)map_page(PROT_READ | PROT_WRITE);
    int epoll = epoll_create1(0);
    for (int i = 0; i < FEW; i++) {
        site_field(i), site_inner_field(), site_interior(i), site_low_tag(i), site_high_tag(i);
        site_unaligned(i), site_mapping(page, i), site_code(code, i), site_epoll(epoll);
    }
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    std::thread(sleep_in_epoll, epoll).detach();
    while (!ready_threads)
        usleep(1000);
    std::thread(end_with_a_deep_stack).join();
    wipe_dead_stack();
    while (!feof(stdin))
        pause_at(std::to_string(interruptions).c_str());
    _exit(0);
}
