// What the commands say of one run's dumps: the answer of `why`, the verdicts of `leaks`, and the
// lifetimes. Each run is judged alone, so that a leak does not outlive the restart that mended it.
#pragma once

#include "tools/render/page/page.h"
#include "tools/render/page/payload.h"

// Both must outlast it.
struct judgement *judgement_new(const struct page_request *request, const struct naming *naming);

// Whether a dump is of another run than those so far. A peak or a window goes with any.
bool judgement_is_over(const struct judgement *judgement, const struct profile *profile);
// Takes the profile over, if the request says so.
void judgement_add(struct judgement *judgement, const struct page_dump *dump, struct namer *namer);

// Frees the judgement. tools/render/web/data.js gives the shape of the result.
json_t *judgement_finish(struct judgement *judgement);
