// Fills an address_space from the text files in /proc. None of them stops or signals the process.
#pragma once

#include "tools/proc/proc_files.h"
#include "tools/scan/target.h"

void survey_regions(const struct proc_folder *folder, struct address_space *space);
// A sleeping thread shows its stack pointer and its system call's arguments, and a running one
// nothing. With `are_paused` they are all traced and stopped, and show every register.
void survey_threads(const struct proc_folder *folder, bool are_paused, struct address_space *space);
// The pointers that the kernel keeps for the process.
void survey_descriptors(const struct proc_folder *folder, struct address_space *space);
