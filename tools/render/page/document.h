// Puts the page's markup, styles and modules around its data.
#pragma once

#include "tools/render/page/page.h"

// `data` is in base64, so nothing from a profile is ever part of the markup.
// Returns false, with errno set, when it fails.
bool write_document(const char *data, bool is_live, struct page *page);
