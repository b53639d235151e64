// Makes the directories that the command writes in.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Makes `path` and any parents that are missing. False, with errno set, unless files can then be
// made in it. The path is changed meanwhile, and put back.
bool make_writable_folder(char *path, mode_t mode);

// The same, for the files of a service, which other users cannot list. If root makes it, workers
// that drop root can write there too, but cannot replace another's files. A folder that exists is
// left as it is.
bool make_service_folder(char *path);

// False if the modes of the folder, or of a parent, keep all but root from writing there.
bool is_open_to_other_users(char *path);

// Makes a private folder, in memory if it can. NULL if there is nowhere. The caller frees the path.
char *make_scratch_folder(void);
// Removes a folder with all that is in it.
void remove_folder(const char *path);
