// Tells from a program's file whether it was built with a sanitizer that replaces malloc. Such a
// program refuses to start, or crashes, when another malloc is preloaded.
#pragma once

// NULL, or the obstacle as struct program words it.
const char *sanitizer_obstacle(int file);
