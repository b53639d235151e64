// The high-water mark that a dump carries beside its live heap. Nothing here prints or exits.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/caveats.h"

// Turns such a dump into a peak profile. Any other profile is left as it is.
void turn_into_peak(struct profile *profile);

// When it was, since 1970, or 0 if that is not known.
int64_t peak_time_ns(const struct profile *profile);

struct past_peak {
    int64_t bytes; // 0 unless it was much higher than the heap is now
    int64_t time_ns;
    // Peaks need not coincide, so of a service this is the process that has fallen furthest.
    int64_t member, pid; // -1 and 0 for a single process
    char *row;           // the one that has fallen most; the caller frees it
    int64_t row_bytes;   // at the peak
};

struct past_peak find_past_peak(const struct profile *profile, const struct naming *naming);

// "The heap peaked at 1.40 GiB at ...", or NULL. The caller frees it.
char *past_peak_sentence(const struct past_peak *peak, const char *row);
// Adds that as a note, if there is such a peak.
void mention_past_peak(struct caveats *caveats, const struct profile *profile,
                       const struct naming *naming);
