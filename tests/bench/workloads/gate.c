// Preloaded, it holds a program back just before main, while the shell command in ATTACH attaches
// to the process $TARGET. That command is no child of the program's, so its time is not counted.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);

static main_function *programs_main;

static void have_attached(const char *command) {
    char target[16], byte;
    int ends[2];
    snprintf(target, sizeof target, "%d", getpid());
    if (pipe(ends) != 0)
        exit(1);
    if (fork() == 0) {
        unsetenv("LD_PRELOAD");
        setenv("TARGET", target, 1);
        _exit(fork() == 0 && (system(command) != 0 || write(ends[1], "", 1) != 1));
    }
    close(ends[1]);
    if (wait(NULL) < 0 || read(ends[0], &byte, 1) != 1)
        exit(1);
}

static int gated_main(int argc, char **argv, char **variables) {
    const char *command = getenv("ATTACH");
    have_attached(command ? command : "true");
    return programs_main(argc, argv, variables);
}

start_function __libc_start_main;
int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loaders_fini, void *stack_end) {
    start_function *start = dlsym(RTLD_NEXT, "__libc_start_main");
    programs_main = main;
    return start(gated_main, argc, argv, init, fini, loaders_fini, stack_end);
}
