// usage: endings STEP... Each step loses or keeps some memory, or ends the program in its own way.
#include "tests/hosts/scanned.h"

#include <csignal>
#include <memory>
#include <string>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

struct Node {
    void *payload;
    std::shared_ptr<Node> other;
};

void *g_kept;

NAMED void *make_payload() {
    return filled(5000); // line of the payload
}

namespace shop {
NAMED void lose_order(int count) {
    for (int i = 0; i < count; i++) {
        auto **order = (void **)keep(calloc(1, 24)); // line of the order
        *order = make_payload();
    }
}
} // namespace shop

NAMED void lose_cycle() {
    auto first = std::make_shared<Node>();
    first->other = std::make_shared<Node>();
    first->other->other = first;
}

NAMED void lose_in_thread() {
    void *volatile local = filled(77);
    keep(local);
}

NAMED void lose_in_child() {
    filled(333);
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
    else if (step == "lose")
        shop::lose_order(3);
    else if (step == "cycle")
        lose_cycle();
    else if (step == "lose-in-thread")
        std::thread(lose_in_thread).join();
    else if (step == "hold-in-threads")
        hold_in_threads();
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
