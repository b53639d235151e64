#include "tools/render/page/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "tools/base/memory.h"

enum { FRAME_NAME, FRAME_FILE, FRAME_LINE, FRAME_MODULE, FRAME_FIELDS };

#define FRAME_ONLY_WITH_LINES FRAME_USE_COUNT // one more use, for a frame that `plain` skips

struct taken_frame {
    uint32_t number;
    bool is_only_with_lines;
};

// What is kept while one profile is taken in.
struct intake {
    struct catalogue *catalogue;
    const struct profile *profile;
    struct namer *plain, *namer;      // without the inlined functions that were found, and with
    struct profile_span *locations;   // by location: its stretch of `frames`, once it is used
    ARRAY(struct taken_frame) frames; // a location's inlined functions, the outermost first
    u32_column list;                  // the stack or label set that is being put together
};

// The number of a list in the set, to which it is added if it is new.
static uint32_t number_of(struct key_table *set, const uint32_t *list, size_t count) {
    return key_table_add(set, list, count * sizeof *list);
}

static uint32_t copy_text(const struct intake *intake, profile_text text) {
    return string_table_add(&intake->catalogue->texts, profile_string(intake->profile, text));
}

static uint32_t frame_of(struct intake *intake, uint32_t index, uint32_t inlined) {
    struct catalogue *catalogue = intake->catalogue;
    const struct profile *profile = intake->profile;
    const struct profile_location *location = &profile->locations.items[index];
    const char *name = namer_text(intake->namer, namer_frame(intake->namer, index, inlined));
    uint32_t frame[FRAME_FIELDS] = {[FRAME_NAME] = string_table_add(&catalogue->texts, name)};
    if (location->mapping != PROFILE_NONE)
        frame[FRAME_MODULE] = copy_text(intake, profile->mappings.items[location->mapping].file);
    if (location->lines.count) {
        const struct profile_line *line = &profile->lines.items[location->lines.first + inlined];
        frame[FRAME_FILE] = copy_text(intake, profile->functions.items[line->function].file);
        frame[FRAME_LINE] = frame[FRAME_FILE] && line->number > 0 ? line->number : 0;
    }
    return number_of(&catalogue->frames, frame, FRAME_FIELDS);
}

// A location is taken in when a stack first uses it, so what a filter removed leaves no name
// behind.
static struct profile_span frames_of(struct intake *intake, uint32_t location) {
    struct profile_span *run = &intake->locations[location];
    if (run->count == 0) {
        const struct profile *profile = intake->profile;
        struct profile_span lines = profile->locations.items[location].lines;
        run->first = intake->frames.count;
        for (uint32_t inlined = lines.count ?: 1; inlined-- > 0;)
            *APPEND(intake->frames) = (struct taken_frame){
                frame_of(intake, location, inlined),
                inlined + 1 < lines.count &&
                    profile->lines.items[lines.first + inlined].is_found_inline};
        run->count = intake->frames.count - run->first;
    }
    return *run;
}

// A frame, with its use as `top` has it, and as `top --lines` has it.
static uint32_t stack_item(uint32_t frame, enum frame_use use, enum frame_use use_with_lines) {
    return (frame * (FRAME_USE_COUNT + 1) + use) * FRAME_USE_COUNT + use_with_lines;
}

static uint32_t stack_of(struct intake *intake, size_t sample) {
    struct catalogue *catalogue = intake->catalogue;
    struct profile_span locations = intake->profile->samples.items[sample].frames;
    u32_column *list = &intake->list;
    struct frame_uses uses = namer_uses(intake->namer, sample);
    struct frame_uses plain =
        intake->plain == intake->namer ? uses : namer_uses(intake->plain, sample);
    list->count = 0;
    uint32_t *item = ARRAY_EXTEND(*list, uses.count);
    for (uint32_t i = locations.count; i-- > 0;) {
        struct profile_span run =
            frames_of(intake, intake->profile->frames.items[locations.first + i]);
        for (uint32_t j = 0; j < run.count; j++) {
            struct taken_frame frame = intake->frames.items[run.first + j];
            enum frame_use use =
                frame.is_only_with_lines ? FRAME_ONLY_WITH_LINES : plain.items[--plain.count];
            *item++ = stack_item(frame.number, use, uses.items[--uses.count]);
        }
    }
    if (locations.count == 0) {
        uint32_t frame[FRAME_FIELDS] = {[FRAME_NAME] =
                                            string_table_add(&catalogue->texts, NAME_NO_STACK)};
        uint32_t number = number_of(&catalogue->frames, frame, FRAME_FIELDS);
        *APPEND(*list) = stack_item(number, FRAME_NAMES_ROW, FRAME_NAMES_ROW);
    }
    return number_of(&catalogue->stacks, list->items, list->count);
}

// Numeric labels are left out: they tell single allocations apart, and not their owners.
static uint32_t label_set_of(struct intake *intake, size_t sample) {
    struct catalogue *catalogue = intake->catalogue;
    struct profile_span labels = intake->profile->samples.items[sample].labels;
    intake->list.count = 0;
    for (uint32_t i = 0; i < labels.count; i++) {
        const struct profile_label *label = &intake->profile->labels.items[labels.first + i];
        if (!label->text)
            continue;
        *APPEND(intake->list) = copy_text(intake, label->key);
        *APPEND(intake->list) = copy_text(intake, label->text);
    }
    return number_of(&catalogue->label_sets, intake->list.items, intake->list.count);
}

static struct namer *namer_with_inlines(const struct profile *profile, struct naming naming) {
    naming.skips_found_inlines = false;
    ARRAY_EACH (line, profile->lines)
        if (line->is_found_inline)
            return namer_new(profile, &naming);
    return NULL;
}

uint32_t *catalogue_add(struct catalogue *catalogue, const struct profile *profile,
                        struct namer *namer, const struct naming *naming) {
    struct namer *with_inlines = namer_with_inlines(profile, *naming);
    struct intake intake = {catalogue, profile, .plain = namer, .namer = with_inlines ?: namer};
    uint32_t *sites = calloc(profile->samples.count + 1, sizeof *sites);
    intake.locations = calloc(profile->locations.count + 1, sizeof *intake.locations);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        uint32_t stack = stack_of(&intake, sample);
        uint32_t site[] = {stack, label_set_of(&intake, sample)};
        sites[sample] = number_of(&catalogue->sites, site, COUNT_OF(site));
    }
    namer_free(with_inlines);
    free(intake.frames.items);
    free(intake.locations);
    free(intake.list.items);
    return sites;
}

// All the lists of a set, one after another.
static json_t *pack_items(const struct key_table *set, struct payload *payload) {
    u32_column items = {0};
    for (uint32_t list = 0; list < set->keys.count; list++) {
        size_t size = key_table_size(set, list);
        memcpy(ARRAY_EXTEND(items, size / sizeof(uint32_t)), key_table_get(set, list), size);
    }
    json_t *column = payload_add_u32(payload, &items);
    free(items.items);
    return column;
}

// The same with the end of each, for lists that differ in length.
static json_t *pack_lists(const struct key_table *set, struct payload *payload) {
    u32_column ends = {0};
    for (uint32_t list = 0, end = 0; list < set->keys.count; list++)
        *APPEND(ends) = end += key_table_size(set, list) / sizeof(uint32_t);
    json_t *items = pack_items(set, payload);
    json_t *lists = json_pack("{so so}", "items", items, "ends", payload_add_u32(payload, &ends));
    free(ends.items);
    return lists;
}

json_t *catalogue_pack(const struct catalogue *catalogue, struct payload *payload) {
    json_t *texts = json_array();
    for (size_t text = 0; text < string_table_count(&catalogue->texts); text++)
        json_array_append_new(texts, payload_text(string_table_get(&catalogue->texts, text)));
    json_t *frames = pack_items(&catalogue->frames, payload);
    json_t *stacks = pack_lists(&catalogue->stacks, payload);
    json_t *label_sets = pack_lists(&catalogue->label_sets, payload);
    json_t *sites = pack_items(&catalogue->sites, payload);
    return json_pack("{so so so so so}", "texts", texts, "frames", frames, "stacks", stacks,
                     "label_sets", label_sets, "sites", sites);
}

void catalogue_end(struct catalogue *catalogue) {
    string_table_end(&catalogue->texts);
    key_table_end(&catalogue->frames);
    key_table_end(&catalogue->stacks);
    key_table_end(&catalogue->label_sets);
    key_table_end(&catalogue->sites);
}
