// A list of borrowed strings, such as the values of a flag that may be repeated.
#pragma once

#include "dump/profile/array.h"

typedef ARRAY(const char *) text_list;
