// usage: endings STEP... Each step loses or keeps some memory, or ends the program in its own way.
#include "tests/hosts/scanned.h"

#include <csignal>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

struct Node {
    std::shared_ptr<Node> other;
};

void *g_kept;

NAMED void *make_payload() {
    return keep(malloc(5000)); // line of the payload
}

namespace shop {
NAMED void lose_order(int count) {
    for (int i = 0; i < count; i++) {
        auto **order = (void **)keep(calloc(1, 24)); // line of the order
        *order = make_payload();
    }
}
} // namespace shop

NAMED std::shared_ptr<Node> first_of_cycle() {
    return std::make_shared<Node>();
}

NAMED void lose_cycle() {
    auto first = first_of_cycle();
    first->other = std::make_shared<Node>();
    first->other->other = first;
}

NAMED void lose_in_thread() {
    void *volatile local = malloc(77);
    keep(local);
}

NAMED void lose_in_child() {
    keep(malloc(333));
}

// Whatever is called next finds the pointer in every word of its frame that it does not write.
NAMED void litter_the_stack() {
    void *copies[200], *pointer = malloc(55);
    for (void *&copy : copies)
        copy = pointer;
    keep(copies);
}

static void hold_in_threads() {
    static int started;
    for (int i = 0; i < 8; i++)
        std::thread([i] {
            void *volatile local = filled(88);
            __atomic_fetch_add(&started, 1, __ATOMIC_SEQ_CST);
            while (keep(local))
                i % 4 ? (void)pause() : std::this_thread::yield();
        }).detach();
    while (__atomic_load_n(&started, __ATOMIC_SEQ_CST) < 8)
        usleep(1000);
}

static void start_idle_threads() {
    for (int i = 0; i < 200; i++)
        std::thread(pause).detach();
}

static void fork_and_lose() {
    if (fork() == 0) {
        lose_in_child();
        _exit(0);
    }
    wait(nullptr);
}

static void take_step(const std::string &step, char **rest) {
    if (step == "keep")
        g_kept = make_payload();
    else if (step == "many")
        g_kept = new std::list<int>(50000);
    else if (step == "lose")
        shop::lose_order(3);
    else if (step == "litter")
        litter_the_stack();
    else if (step == "wipe")
        wipe_dead_stack();
    else if (step == "cycle")
        lose_cycle();
    else if (step == "lose-in-thread")
        std::thread(lose_in_thread).join();
    else if (step == "hold-in-threads")
        hold_in_threads();
    else if (step == "idle-threads")
        start_idle_threads();
    else if (step == "fork")
        fork_and_lose();
    else if (step == "wait")
        pause_at("waiting");
    else if (step == "exec-in-thread")
        std::thread([rest] { execv("/proc/self/exe", rest); }).join();
    else if (step == "exit-in-thread")
        std::thread([] { exit(0); }).join();
    else if (step == "pthread_exit")
        pthread_exit(nullptr);
    else if (step == "_exit")
        _exit(0);
    else if (step == "fail")
        exit(7);
    else if (step == "term")
        raise(SIGTERM);
    else
        CHECK(step == "return");
}

int main(int, char **argv) {
    while (*++argv)
        take_step(*argv, argv);
}
