#include "tools/analysis/names/skipped_frames.h"
#include "tools/analysis/stats/sampling.h"
#include "tools/output/message.h"
#include "tools/symbols/symbolize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TOLERATED_SHARE (1.0 / 3)

// Adds each sample's amount to `unnamed`, by mapping, for each of its frames that lacks a name.
// Returns the same sum over all frames.
static double weigh_frames(const struct profile *profile, size_t type, double *unnamed) {
    double all = 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_span frames = profile->samples.items[sample].frames;
        double weight = fabs((double)profile_values(profile, sample)[type].amount);
        all += weight * frames.count;
        for (uint32_t i = 0; weight > 0 && i < frames.count; i++) {
            const struct profile_location *location =
                &profile->locations.items[profile->frames.items[frames.first + i]];
            if (location->lines.count == 0 && location->mapping != PROFILE_NONE)
                unnamed[location->mapping] += weight;
        }
    }
    return all;
}

void symbolize_hint(const struct profile *profile) {
    struct measure measure;
    struct failure ignored;
    if (!choose_measure(profile, NULL, &measure, &ignored))
        return;
    double *unnamed = or_die(calloc(profile->mappings.count + 1, sizeof *unnamed));
    double all = weigh_frames(profile, measure.type, unnamed), missing = 0;
    size_t worst = 0;
    for (size_t i = 0; i < profile->mappings.count; i++) {
        // Most machines have no symbols for the language's own libraries, and rows pass over them.
        if (is_runtime_module(basename(profile_string(profile, profile->mappings.items[i].file))))
            unnamed[i] = 0;
        missing += unnamed[i];
        worst = unnamed[i] > unnamed[worst] ? i : worst;
    }
    free(unnamed);
    if (missing <= all * TOLERATED_SHARE)
        return;
    const struct profile_mapping *mapping = &profile->mappings.items[worst];
    const char *module = basename(profile_string(profile, mapping->file));
    if (mapping->build_id)
        say("%.0f%% of frames have no name, above all in %s (build %s): run 'heaptally symbolize' "
            "with its debug file under --debug-dir, or with DEBUGINFOD_URLS set",
            100 * missing / all, module, profile_string(profile, mapping->build_id));
    else
        say("%.0f%% of frames have no name, above all in %s: run 'heaptally symbolize' with an "
            "unstripped copy of the build that ran under --debug-dir",
            100 * missing / all, *module ? module : "the program");
}
