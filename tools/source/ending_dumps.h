// Takes the dumps that were written while their program ended out of a series of files.
#pragma once

#include "tools/source/directory.h"

// It reads the files, and goes by leave_out_endings. Other arguments stay, and so does a file that
// cannot be read. Returns that function's sentence, which the caller frees, or NULL.
char *drop_ending_dumps(path_list *paths, size_t least_kept);
// The same, but only the dumps of the last file's run are considered. If some of them go, so do the
// other runs' files that came after the last one that stays.
char *drop_ending_of_latest_run(path_list *paths, size_t least_kept);
