// Renders the report page: one HTML document that holds its data, its code and its own
// Content-Security-Policy. It neither prints nor exits, and leaves the profiles as they are.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/caveats.h"
#include "tools/base/failure.h"

#define PAGE_MAX_DUMPS 1000

struct page_dump {
    struct profile *profile; // with its names demangled, as load_profile gives them
    const char *name;        // a file's name, for the page and for errors; may be NULL
    bool is_left_out; // of the verdicts and of the first view, since its heap was being torn down
    bool is_default;  // it is the last that is not left out
    bool is_round;    // of one service's dumps, so comparisons go process by process
};

enum page_source { PAGE_OF_FILES, PAGE_OF_RUNNING_PROCESS, PAGE_OF_ENDED_PROCESS };

// A live page fetches its own address again and again, and takes the new dumps in without losing
// its view. It revalidates, so a server that sends an ETag may answer 304.
struct page_live {
    unsigned refresh_seconds;
    uint64_t server; // when this changes, the page keeps what the earlier server had sent
    enum page_source source;
    int64_t pid; // of the running process, as a command on the server's machine would name it
    bool allows_scan;
};

struct page_request {
    const struct page_live *live; // NULL for a page that is a file
    const char *type;             // the sample type that is shown first, or NULL for the default
    const char *ending_note;      // says what is left out; NULL if nothing is
    bool gives_profiles;          // the builder frees each that page_add has accepted
    struct naming naming; // `lines` and `group_label` are not used: the reader chooses those
};

struct page {
    char *html; // UTF-8; the caller frees it
    size_t size;
};

// Takes dumps one at a time, and keeps only what changes from each to the next. The request must
// outlast it.
struct page_builder *page_builder_new(const struct page_request *request);
void page_builder_free(struct page_builder *builder);
// Takes 1 to PAGE_MAX_DUMPS: the oldest first, but with the dumps of one run together.
bool page_add(struct page_builder *builder, const struct page_dump *dump, struct failure *failure);
// After the last dump: two profiles that stand in when the reader compares the first with the last.
void page_set_pair(struct page_builder *builder, struct profile *const profiles[2]);
// The warnings of `caveats` are shown with every dump.
bool page_finish(struct page_builder *builder, const struct caveats *caveats, struct page *page,
                 struct failure *failure);

// Stands in for a live page that has nothing to show yet, and reloads until it has.
void page_for_waiting(const char *reason, struct page *page);
