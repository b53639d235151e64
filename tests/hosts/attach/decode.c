// Reads lines of hex, each an instruction and what follows it. For each it prints the length that
// the command's decoder finds, or 0, and the distance that it refers to.
#include "tools/attach/instruction.c" // NOLINT(bugprone-suspicious-include)

#include <stdio.h>

int main(void) {
    for (char line[128]; fgets(line, sizeof line, stdin);) {
        uint8_t bytes[sizeof line / 2];
        size_t size = 0;
        while (sscanf(line + 2 * size, "%2hhx", &bytes[size]) == 1)
            size++;
        struct instruction instruction;
        bool is_known = instruction_decode(bytes, size, &instruction);
        printf("%d %d\n", is_known ? instruction.length : 0, instruction.distance);
    }
}
