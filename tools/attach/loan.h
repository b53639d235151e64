// Borrows one thread of a process, to load the library and start the sampler. The others run on.
#pragma once

#include "tools/attach/entries.h"
#include "tools/attach/payload.h"

// It fills in the request's paths. Afterwards the attachee has its attachment, and nothing calls
// the library yet.
bool start_sampler_in(struct attachee *attachee, struct survey *survey,
                      const struct attach_files *payload, const struct attach_request *request,
                      struct failure *failure);
