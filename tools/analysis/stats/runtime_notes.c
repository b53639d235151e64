#include "tools/analysis/stats/runtime_notes.h"

#include "tools/analysis/names/runtime_frames.h"

#include <fnmatch.h>
#include <stdlib.h>

// A server that embeds an interpreter for a few scripts needs no word of it.
#define NOTABLE_SHARE 0.25

static const struct {
    const char *module, *advice;
} PRIVATE_HEAPS[] = {
    {"libjvm.so", "Most likely the Java heap: `jcmd PID GC.class_histogram` shows what is in it, "
                  "and -Xmx bounds it."},
    {"@(node|libnode.so*)", "Most likely the JavaScript heap: --heapsnapshot-signal=SIGUSR1 has "
                            "node write what is in it."},
    {"?(lib)php?(-fpm|-cgi)?([.0-9]*)", "Most likely PHP's own allocator: start it with "
                                        "USE_ZEND_ALLOC=0 to see what is in there."},
    {"?(lib)ruby?([-.0-9]*)", "Most likely Ruby's object slots: ObjectSpace.count_objects shows "
                              "what is in them."},
};

static const char *module_of(const struct profile *profile, size_t mapping) {
    return basename(profile_string(profile, profile->mappings.items[mapping].file));
}

// Of the stacks that have a frame in the mapping.
static double share_through(const struct profile *profile, size_t type, size_t mapping) {
    double all = 0, through = 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_span frames = profile->samples.items[sample].frames;
        double bytes = (double)profile_values(profile, sample)[type].amount;
        bool has_frame = false;
        for (uint32_t i = 0; i < frames.count && bytes > 0 && !has_frame; i++)
            has_frame = profile->locations.items[profile->frames.items[frames.first + i]].mapping ==
                        mapping;
        all += bytes;
        through += has_frame ? bytes : 0;
    }
    return all > 0 ? through / all : 0;
}

void add_runtime_notes(struct caveats *caveats, const struct profile *profile) {
    enum { MOST_TRIED = 8 }; // a file may list any number of mappings
    size_t type = find_type_or_synonym(profile, KINDS[HEAP_INUSE_SPACE].name), tried = 0;
    for (size_t i = 0; type != NO_TYPE && i < profile->mappings.count && tried < MOST_TRIED; i++) {
        const struct unread_language *language = unread_language_of(module_of(profile, i));
        tried += language != NULL;
        if (language && share_through(profile, type, i) >= NOTABLE_SHARE)
            caveats_note(caveats, language->note);
    }
}

const char *private_heap_advice(const struct profile *profile) {
    for (size_t i = 0; i < profile->mappings.count; i++)
        for (size_t heap = 0; heap < COUNT_OF(PRIVATE_HEAPS); heap++)
            if (fnmatch(PRIVATE_HEAPS[heap].module, module_of(profile, i), FNM_EXTMATCH) == 0)
                return PRIVATE_HEAPS[heap].advice;
    return profile_fact(profile, FACT_GO)
               ? "Most likely Go's own heap: its runtime/pprof package shows what is in it."
               : NULL;
}
