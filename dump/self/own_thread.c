#include "dump/self/own_thread.h"

#include "dump/self/host_threads.h"
#include "dump/self/own_profile.h"

#include <link.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static size_t stack_bytes = 256 * KIB;

static int add_thread_storage(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size, (void)context;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            stack_bytes += module->dlpi_phdr[i].p_memsz + module->dlpi_phdr[i].p_align;
    return 0;
}

void own_thread_init(void) {
    dl_iterate_phdr(add_thread_storage, NULL);
}

static void *thread_main(void *argument) {
    struct own_thread *thread = argument;
    __atomic_store_n(&thread->id, gettid(), __ATOMIC_SEQ_CST);
    prctl(PR_SET_NAME, thread->name);
    host_threads_exclude_own();
    thread->run(thread->context);
    host_threads_own_is_ending();
    return NULL;
}

int own_thread_start(struct own_thread *thread, bool runs_host_code) {
    int state = own_work_begin();
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    if (!runs_host_code)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    int error = pthread_attr_setsigmask_np(&attributes, &all);
    if (!error)
        error = pthread_create(&thread->handle, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);
    own_work_end(state);
    return error;
}

void own_thread_join(struct own_thread *thread) {
    int state = own_work_begin();
    pthread_join(thread->handle, NULL);
    // A debugger keeps a thread that has ended until it has looked at it, hence the limit.
    for (int naps = 0; naps < 10000 && tgkill(getpid(), thread->id, 0) == 0; naps++)
        usleep(20);
    // This takes the kernel's lock under which the thread leaves its group, just after its id goes.
    sigset_t pending;
    sigpending(&pending);
    __atomic_store_n(&thread->id, 0, __ATOMIC_SEQ_CST);
    own_work_end(state);
}
