// The parts that tests/support/leaky_programs.py makes programs of.
#pragma once

#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE extern "C" __attribute__((noinline))
using Scene = void (*)();

inline void *volatile global[64];
inline thread_local void *volatile in_thread[64];

// Keeps the compiler from removing an allocation, or a store to it.
inline void *seen(void *thing) {
    __asm__ volatile("" : "+r"(thing) : : "memory");
    return thing;
}

inline void *written(void *block, size_t size) {
    return seen(memset(block, 'x', size));
}

inline void *make_ring(int count) {
    void **first = (void **)seen(calloc(2, sizeof *first)), **last = first;
    while (--count)
        last = (void **)(*last = calloc(2, sizeof *last));
    *last = first;
    return first;
}

inline void *make_shared_cycle() {
    struct Peer {
        std::shared_ptr<Peer> other;
    };
    auto one = std::make_shared<Peer>();
    one->other = std::make_shared<Peer>();
    one->other->other = one;
    return one.get();
}

inline void *from_plugin(size_t size, bool unloads) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    void *thing = ((void *(*)(size_t))dlsym(plugin, "make"))(size);
    if (unloads)
        dlclose(plugin);
    return thing;
}

inline void keep_in_container(void *thing) {
    static auto *container = new std::map<void *, int>;
    (*container)[thing] = 1;
}

inline void keep_in_freed_block(void *thing, size_t size) {
    void **block = (void **)malloc(size);
    block[size / sizeof *block - 1] = thing;
    free(seen(block));
}

inline void keep_past_shrunk_end(void *thing) {
    void **block = (void **)calloc(20, sizeof *block);
    block[18] = thing;
    keep_in_container(realloc(seen(block), 18 * sizeof *block));
}

inline void keep_in_lost_block(void *thing) {
    *(void *volatile *)malloc(sizeof thing) = thing;
}

// A thread or fiber that is going to wait sets this, and then waits inside the scene.
inline thread_local Scene pause_here;

inline void keep_on_stack(void *thing) {
    void *volatile local = thing;
    if (pause_here)
        pause_here();
    seen(local);
}

__attribute__((noinline)) inline void deep_down(Scene scene, int depth) {
    char unwritten[200];
    depth ? deep_down(scene, depth - 1) : scene();
    seen(unwritten);
}

inline void in_joined_thread(Scene scene) {
    pthread_t thread;
    pthread_create(
        &thread, nullptr, [](void *start) -> void * { return ((Scene)start)(), nullptr; },
        (void *)scene);
    pthread_join(thread, nullptr);
}

inline sem_t has_run;

inline void start_and_await(void *(*start)(void *), Scene scene) {
    pthread_t thread;
    sem_init(&has_run, 0, 0);
    pthread_create(&thread, nullptr, start, (void *)scene);
    pthread_detach(thread);
    sem_wait(&has_run);
    usleep(20000); // for it to end, or to fall asleep
}

inline void in_detached_thread(Scene scene) {
    start_and_await(
        [](void *start) -> void * { return ((Scene)start)(), sem_post(&has_run), nullptr; }, scene);
}

inline void in_waiting_thread(Scene scene) {
    start_and_await(
        [](void *start) -> void * {
            pause_here = [] { sem_post(&has_run), pause(); };
            return ((Scene)start)(), pause_here(), nullptr;
        },
        scene);
}

struct Fiber {
    ucontext_t own, home;
    Scene scene;
    char stack[1 << 17];
};

inline Fiber *current_fiber;

inline void run_fiber(Scene scene, Scene start) {
    Fiber *fiber = current_fiber = (Fiber *)malloc(sizeof *fiber);
    fiber->scene = scene;
    getcontext(&fiber->own);
    fiber->own.uc_stack = {fiber->stack, 0, sizeof fiber->stack};
    fiber->own.uc_link = &fiber->home;
    makecontext(&fiber->own, start, 0);
    swapcontext(&fiber->home, &fiber->own);
}

inline void in_ended_fiber(Scene scene) {
    run_fiber(scene, [] { current_fiber->scene(); });
    free(current_fiber);
    current_fiber = nullptr;
}

inline void in_parked_fiber(Scene scene) {
    pause_here = [] { swapcontext(&current_fiber->own, &current_fiber->home); };
    run_fiber(scene, [] { current_fiber->scene(), pause_here(); });
    pause_here = nullptr;
    keep_in_container(current_fiber);
}

inline void exit_now() {
    exit(0);
}

inline void churn(size_t size, int count) {
    std::vector<std::string> texts(count * 10, std::string(size, 'y'));
    seen(texts.data());
}

inline void leave_dangling(size_t size) {
    void *block = seen(malloc(size));
    keep_in_container(block);
    free(block);
}

inline void leave_unwritten(size_t size) {
    keep_in_container(seen(malloc(size)));
}

inline void fill_vector(int count) {
    keep_in_container(new std::vector<long>(count));
}
