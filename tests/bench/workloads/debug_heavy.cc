// A unit with much DWARF, which allocates as it is loaded. A library links many copies of it.
#include <bits/stdc++.h>

static void *volatile kept;

__attribute__((constructor)) static void allocate_at_load() {
    kept = malloc(1 << 20);
}
