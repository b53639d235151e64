// Allocates 70,001 bytes from code that lies in no file. It prints that code's address, and waits
// for the end of its input.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Sets up a frame pointer and calls its second argument with its first.
#if defined(__x86_64__)
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
static const unsigned CODE[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

int main(void) {
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, CODE, sizeof CODE);
    __builtin___clear_cache(code, code + sizeof CODE);
    if (!((void *(*)(size_t, void *(*)(size_t)))code)(70001, malloc))
        return 1;
    printf("%p\n", (void *)code);
    fflush(stdout);
    return getchar() != EOF;
}
