// Allocates, and uses the library of clashing_variables.c.
#include <stdio.h>
#include <stdlib.h>

long use_variables(void);

int main(void) {
    static void *volatile kept;
    for (int i = 0; i < 100; i++)
        kept = malloc(100000);
    printf("%ld %d\n", use_variables(), kept != NULL);
}
