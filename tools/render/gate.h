// The leak gate of `heaptally diff`: whether growth is surely over a limit, and whether passing
// means anything. docs/leaks.md describes it.
#pragma once

#include "tools/base/message.h"
#include "tools/render/diff_report.h"

struct gate_limit {
    uint64_t amount; // in the unit of the compared type
    bool is_given;
};

struct gate {
    struct gate_limit total, row;
    bool is_strict; // a gate that could not have seen a leak is an error
};

// Fails if the profiles cannot be gated at all. Call it before printing the report.
bool gate_check(const struct gate *gate, const struct diff_report *report, struct failure *failure);

// Adds `gate` to the report's document, if there is a limit.
void json_add_gate(json_t *document, const struct gate *gate, const struct diff_report *report);

// Says on stderr what is over a limit, or why the gate could have missed it.
enum exit_status gate_conclude(const struct gate *gate, const struct diff_report *report);
