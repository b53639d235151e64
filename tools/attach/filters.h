// A seccomp filter may kill a process for a system call that we have it make.
#pragma once

#include "tools/attach/attachee.h"

// True if no thread has a filter that forbids any such call. Each thread that has one is stopped
// for as long as it takes to read it, which needs CAP_SYS_ADMIN.
bool filters_allow_attach(const struct attachee *attachee, struct failure *failure);
