// Renders the report page: one HTML document that holds its data, its code and its own
// Content-Security-Policy. It neither prints nor exits, and leaves the profiles as they are.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/base/failure.h"

#define PAGE_MAX_DUMPS 1000

struct page_dump {
    const struct profile *profile; // with its names demangled, as load_profile gives them
    const char *name;              // a file's name, for the page and for errors; may be NULL
};

enum page_source { PAGE_OF_FILES, PAGE_OF_RUNNING_PROCESS, PAGE_OF_ENDED_PROCESS };

// A live page fetches its own address again and again, and takes the new dumps in without losing
// its view. It revalidates, so a server that sends an ETag may answer 304.
struct page_live {
    unsigned refresh_seconds;
    uint64_t server; // when this changes, the page keeps what the earlier server had sent
    enum page_source source;
};

struct page_request {
    // 1 to PAGE_MAX_DUMPS, in any order: the page goes by their times.
    const struct page_dump *dumps;
    size_t dump_count;
    const struct page_live *live; // NULL for a page that is a file
    const char *type;             // the sample type that is shown first, or NULL for the default
    struct naming naming; // `lines` and `group_label` are not used: the reader chooses those
};

struct page {
    char *html; // UTF-8; the caller frees it
    size_t size;
};

bool page_render(const struct page_request *request, struct page *page, struct failure *failure);
