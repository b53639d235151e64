#include "dump/profile/address_name.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/python_frames.h"
#include "tools/analysis/names/runtime_frames.h"
#include "tools/analysis/names/skipped_frames.h"
#include "tools/analysis/stats/sampling.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/symbols/symbolize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TOLERATED_SHARE (1.0 / 3)
// A runtime has many native frames around each generated one, and those few are the program's.
#define TOLERATED_GENERATED_SHARE 0.02

static const char *module_name(const struct profile *profile, size_t mapping) {
    return basename(profile_string(profile, profile->mappings.items[mapping].file));
}

static bool has_module(const struct profile *profile, const char *name) {
    for (size_t i = 0; i < profile->mappings.count; i++)
        if (strncmp(module_name(profile, i), name, strlen(name)) == 0)
            return true;
    return false;
}

// Most machines have no symbols for a language's own libraries, and rows pass over them.
static bool needs_no_names(const char *module, bool has_python_frames) {
    return is_runtime_module(module) || unread_language_of(module) ||
           is_generating_runtime(module) ||
           (has_python_frames && is_python_interpreter(module, ""));
}

// Then the runtime lists its code already, and what has no name is its own stubs.
static bool has_named_generated_code(const struct profile *profile) {
    ARRAY_EACH (location, profile->locations)
        if (location->mapping == PROFILE_NONE && location->address && location->lines.count)
            return true;
    return false;
}

static const char *how_to_name_generated_code(const struct profile *profile) {
    if (has_module(profile, "libjvm"))
        return "run 'jcmd PID Compiler.perfmap' just before taking a profile";
    if (has_module(profile, "node") || has_module(profile, "libnode"))
        return "start node with --perf-basic-prof --interpreted-frames-native-stack";
    return "have the runtime list it in /tmp/perf-PID.map, as it would for perf";
}

// Adds each sample's amount to `unnamed`, by mapping, for each of its frames that lacks a name.
// The entry after the last mapping's is for code that lies in none. Returns the same sum over all
// frames.
static double weigh_frames(const struct profile *profile, size_t type, double *unnamed) {
    double all = 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_span frames = profile->samples.items[sample].frames;
        double weight = fabs((double)profile_values(profile, sample)[type].amount);
        all += weight * frames.count;
        for (uint32_t i = 0; weight > 0 && i < frames.count; i++) {
            const struct profile_location *location =
                &profile->locations.items[profile->frames.items[frames.first + i]];
            if (!location_is_named(profile, location) && location->mapping != PROFILE_NONE)
                unnamed[location->mapping] += weight;
            else if (location->lines.count == 0 && location->address)
                unnamed[profile->mappings.count] += weight;
        }
    }
    return all;
}

static void add_hint(struct caveats *caveats, char *text) {
    caveats_warn(caveats, text);
    free(text);
}

void symbolize_add_hints(const struct profile *profile, struct caveats *caveats) {
    struct measure measure;
    struct failure ignored;
    if (!choose_measure(profile, NULL, &measure, &ignored))
        return;
    double *unnamed = calloc(profile->mappings.count + 1, sizeof *unnamed);
    double all = weigh_frames(profile, measure.type, unnamed), missing = 0;
    double generated = unnamed[profile->mappings.count];
    // Only our own dumps list every module, so elsewhere such an address may be anything.
    if (generated > all * TOLERATED_GENERATED_SHARE && profile_fact(profile, FACT_RUN) &&
        (has_module(profile, "libjvm") || !has_named_generated_code(profile)))
        add_hint(caveats, format_text("%.0f%% of frames are in generated code and have no name: %s",
                                      100 * generated / all, how_to_name_generated_code(profile)));
    bool has_python_frames = has_module(profile, MAPPING_PYTHON);
    size_t worst = 0;
    for (size_t i = 0; i < profile->mappings.count; i++) {
        if (needs_no_names(module_name(profile, i), has_python_frames))
            unnamed[i] = 0;
        missing += unnamed[i];
        worst = unnamed[i] > unnamed[worst] ? i : worst;
    }
    free(unnamed);
    if (missing <= all * TOLERATED_SHARE)
        return;
    const struct profile_mapping *mapping = &profile->mappings.items[worst];
    const char *module = module_name(profile, worst);
    char *hint =
        mapping->build_id
            ? format_text("%.0f%% of frames have no name, above all in %s (build %s): run "
                          "'heaptally symbolize' with its debug file under --debug-dir, or with "
                          "DEBUGINFOD_URLS set",
                          100 * missing / all, module, profile_string(profile, mapping->build_id))
            : format_text("%.0f%% of frames have no name, above all in %s: run 'heaptally "
                          "symbolize' with an unstripped copy of the build that ran under "
                          "--debug-dir",
                          100 * missing / all, *module ? module : "the program");
    add_hint(caveats, hint);
}

void symbolize_hint(const struct profile *profile) {
    struct caveats hints = {0};
    symbolize_add_hints(profile, &hints);
    ARRAY_EACH (hint, hints.warnings)
        say("%s", *hint);
    caveats_end(&hints);
}
