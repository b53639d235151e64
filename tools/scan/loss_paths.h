// Finds the direct loss that each lost object hangs from, and says what that is.
#pragma once

#include "tools/base/key_table.h"
#include "tools/scan/scan.h"

struct loss_paths {
    const struct scanned_heap *scanned;
    const struct suspects *suspects;
    uint32_t *tops;  // by object: the direct loss
    uint8_t *depths; // by object: how many pointers lead there from that, plus one
    struct string_table texts;
    struct key_table known_tops;
    ARRAY(uint32_t) top_texts; // by those
};

struct loss_path {
    uint32_t top;   // among `texts`: "Cursor objects", or "96 B objects". 0 if it is not known
    uint32_t depth; // for LABEL_LOSS_DEPTH
};

// `losses` has each object's enum loss_flag.
struct loss_paths loss_paths_find(const struct scanned_heap *scanned,
                                  const struct suspects *suspects, const uint8_t *losses);
struct loss_path loss_path_of(struct loss_paths *paths, uint32_t id);
void loss_paths_end(struct loss_paths *paths); // accepts a zeroed one
