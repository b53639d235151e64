// Has memory go back to the kernel about as it does with glibc's malloc, and with no thread.
//
// jemalloc returns free pages only while it is being called, so an idle process would keep its last
// spike. And it returns each block of 8 MiB or more at once, where glibc reuses up to 32 MiB.
#pragma once

// Changes jemalloc's defaults, so call it before jemalloc starts. It neither allocates nor locks.
void give_back_init(void);

// Call it when the heap has fallen, with no lock held. It may take jemalloc's locks and make system
// calls. It allocates nothing and leaves errno alone.
void give_back_spare_pages(void);
