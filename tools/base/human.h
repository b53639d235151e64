// Numbers as people read them. Each result is a value that lasts to the end of the statement:
//     printf("%s\n", human_bytes(size).text);
#pragma once

#include <stdint.h>

struct human {
    char text[48];
};

struct human human_bytes(double bytes);              // 512 B, 1.50 KiB, 20.3 MiB, 512 MiB
struct human human_count(double count);              // 1,234,567
struct human human_duration(double ns);              // 250 ms, 1.50 s, 12.0 min, 3.20 h, 5.00 d
struct human human_time(int64_t time_ns);            // 2025-01-31 14:05:09 UTC
struct human human_share(double part, double whole); // 12.5%

// One of the first three, by the unit of a sample type.
struct human human_amount(double amount, const char *unit);
// The same, with a sign unless it is 0.
struct human human_change(double amount, const char *unit);
