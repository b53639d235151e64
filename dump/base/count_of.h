// The number of items in an array whose size the compiler knows.
#pragma once

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof(fixed_array)[0])
