// Other tools' files that heaptally does not read. Knowing them lets a refusal say what to do.
#pragma once

#include <stddef.h>

// Why a file that starts with these bytes is not read, or NULL if it is none of those formats.
const char *unread_format(const void *bytes, size_t size);
