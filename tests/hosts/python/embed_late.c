// usage: embed_late LIBPYTHON. Loads the interpreter, uses it and unloads it, twice over.
#include <dlfcn.h>
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) static int run_script(void *python) {
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    int status = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(
        "def fill():\n    return bytearray(70_000)\nkept = fill()");
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    return status;
}

int main(int count, char **words) {
    for (int round = 0; round < 2; round++) {
        void *python = dlopen(words[count - 1], RTLD_NOW);
        if (!python || run_script(python) != 0)
            return 1;
        dlclose(python);
        kept = malloc(80000);
    }
    return 0;
}
