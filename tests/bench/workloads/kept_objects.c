// usage: kept_objects COUNT. Exits with a list of so many small objects, none of them lost.
#include <stdlib.h>

void *volatile g_list;

int main(int argc, char **argv) {
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        void **node = malloc(16 + left % 100);
        *node = g_list;
        g_list = node;
    }
    return 0;
}
