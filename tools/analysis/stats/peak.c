#include "tools/analysis/stats/peak.h"

#include "dump/profile/kinds.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"

// A sampled peak runs high, and any heap swings. This much more than now is neither.
#define MUCH_HIGHER 1.5

void turn_into_peak(struct profile *profile) {
    size_t objects = find_type(profile, TYPE_PEAK_OBJECTS),
           bytes = find_type(profile, TYPE_PEAK_SPACE);
    const char *born = sole_fact(profile, FACT_PEAK_BORN);
    if (objects == NO_TYPE || bytes == NO_TYPE || profile_fact(profile, FACT_PEAK) ||
        find_type(profile, KINDS[HEAP_INUSE_SPACE].name) != HEAP_INUSE_SPACE)
        return;
    if (profile_fact(profile, FACT_PEAK_MOVED)) {
        objects = HEAP_INUSE_OBJECTS;
        bytes = HEAP_INUSE_SPACE;
    }
    size_t kept = 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        const struct profile_value *old = profile_values(profile, sample);
        struct profile_value values[HEAP_TYPE_COUNT] = {
            [HEAP_INUSE_OBJECTS].amount = old[objects].amount,
            [HEAP_INUSE_SPACE].amount = old[bytes].amount};
        if (!old[objects].amount && !old[bytes].amount)
            continue;
        memcpy(&profile->values.items[kept * HEAP_TYPE_COUNT], values, sizeof values);
        profile->samples.items[kept++] = profile->samples.items[sample];
    }
    profile->types.count = HEAP_TYPE_COUNT;
    profile->samples.count = kept;
    profile->values.count = kept * HEAP_TYPE_COUNT;
    profile_add_fact(profile, FACT_PEAK, "%s", born ?: "each");
}

int64_t peak_time_ns(const struct profile *profile) {
    int64_t started_ns = count_fact(profile, FACT_STARTED, -1), time_ns;
    int64_t born_ns = count_fact(profile, FACT_PEAK_BORN, count_fact(profile, FACT_PEAK, -1));
    return started_ns < 0 || born_ns < 0 || member_count(profile) > 1 ||
                   __builtin_add_overflow(started_ns, born_ns, &time_ns)
               ? 0
               : time_ns;
}

struct fall {
    int64_t peak_bytes, live_bytes;
};

static struct fall *furthest(struct fall *falls, size_t count) {
    struct fall *found = falls;
    for (struct fall *fall = falls; fall < falls + count; fall++)
        if (fall->peak_bytes - fall->live_bytes > found->peak_bytes - found->live_bytes)
            found = fall;
    return found;
}

struct peak_reading {
    const struct profile *profile;
    size_t peak, live, member_count;
    profile_text member_key;
};

static size_t member_of(const struct peak_reading *reading, size_t sample) {
    const struct profile_label *label =
        profile_find_label(reading->profile, sample, reading->member_key);
    return label && (uint64_t)label->number < reading->member_count ? (size_t)label->number : 0;
}

static void add_sample(const struct peak_reading *reading, size_t sample, struct fall *fall) {
    fall->peak_bytes += profile_values(reading->profile, sample)[reading->peak].amount;
    fall->live_bytes += profile_values(reading->profile, sample)[reading->live].amount;
}

static void name_the_row(const struct peak_reading *reading, size_t member,
                         const struct naming *naming, struct past_peak *peak) {
    struct namer *namer = namer_new(reading->profile, naming);
    struct fall *rows = calloc(namer_count(namer) + 1, sizeof *rows);
    for (size_t sample = 0; sample < reading->profile->samples.count; sample++) {
        struct named_stack stack = namer_stack(namer, sample);
        if (stack.count && member_of(reading, sample) == member)
            add_sample(reading, sample, &rows[stack.names[0]]);
    }
    const struct fall *row = furthest(rows, namer_count(namer));
    peak->row = strdup(row > rows ? namer_text(namer, row - rows) : NAME_NO_STACK);
    peak->row_bytes = row->peak_bytes;
    free(rows);
    namer_free(namer);
}

struct past_peak find_past_peak(const struct profile *profile, const struct naming *naming) {
    struct peak_reading reading = {profile, find_type(profile, TYPE_PEAK_SPACE),
                                   find_type(profile, KINDS[HEAP_INUSE_SPACE].name),
                                   member_count(profile),
                                   profile_find_string(profile, LABEL_MEMBER)};
    struct past_peak peak = {.member = -1};
    if (reading.peak == NO_TYPE || reading.live == NO_TYPE || !sole_fact(profile, FACT_RUN) ||
        profile_fact(profile, FACT_PEAK_MOVED) || profile_fact(profile, FACT_FILTERED))
        return peak;
    struct fall *members = calloc(reading.member_count + 1, sizeof *members);
    for (size_t sample = 0; sample < profile->samples.count; sample++)
        add_sample(&reading, sample, &members[member_of(&reading, sample)]);
    const struct fall *fall = furthest(members, reading.member_count);
    if (fall->peak_bytes - fall->live_bytes >= NOTABLE_BYTES &&
        (double)fall->peak_bytes >= MUCH_HIGHER * (double)fall->live_bytes) {
        peak.bytes = fall->peak_bytes;
        peak.time_ns = peak_time_ns(profile);
        name_the_row(&reading, fall - members, naming, &peak);
        struct member member;
        for (size_t position = 0; reading.member_count > 1 && peak.member < fall - members &&
                                  member_next(profile, &position, &member);
             peak.member++)
            peak.pid = member.pid;
    }
    free(members);
    return peak;
}

char *past_peak_sentence(const struct past_peak *peak, const char *row) {
    if (!peak->bytes)
        return NULL;
    char whose[40] = "The heap";
    if (peak->pid)
        snprintf(whose, sizeof whose, "The heap of pid %lld", (long long)peak->pid);
    return format_text("%s peaked at %s%s%s: %s in %s, since freed.", whose,
                       human_bytes((double)peak->bytes).text, peak->time_ns ? " at " : "",
                       peak->time_ns ? human_time(peak->time_ns).text : "",
                       human_bytes((double)peak->row_bytes).text, row);
}

void mention_past_peak(struct caveats *caveats, const struct profile *profile,
                       const struct naming *naming) {
    struct past_peak peak =
        find_past_peak(profile, &(struct naming){.raw = naming->raw, .own = naming->own});
    char *sentence = past_peak_sentence(&peak, peak.row);
    if (sentence) {
        char *note = format_text("%s `heaptally top --peak` shows it.", sentence);
        caveats_note(caveats, note);
        free(note);
    }
    free(sentence);
    free(peak.row);
}
