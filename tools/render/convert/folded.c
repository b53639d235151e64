#include "tools/render/convert/folded.h"

#include "tools/analysis/stats/rows.h"
#include "tools/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The format has no escapes. A semicolon would split the frame, and a number that ends a leaf's
// name would be read as a first count.
static char *folded_name(const char *name) {
    char *text = terminal_text(name);
    for (char *semicolon = text; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    char *space = strrchr(text, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
    return text;
}

void print_folded(FILE *out, const struct measure *measure, struct namer *namer) {
    trace_list traces = {0};
    find_traces(measure, namer, &traces);
    char **names = calloc(namer_count(namer), sizeof *names);
    ARRAY_EACH (trace, traces) {
        struct named_stack stack = namer_stack(namer, trace->sample);
        if (stack.count == 0)
            fputs(NAME_NO_STACK " ", out);
        for (size_t i = stack.count; i-- > 0;) {
            char **name = &names[stack.names[i]];
            if (!*name)
                *name = folded_name(namer_text(namer, stack.names[i]));
            fputs(*name, out);
            putc(i ? ';' : ' ', out);
        }
        fprintf(out, "%" PRId64 "\n", trace->sum.amount);
    }
    for (size_t i = 0; i < namer_count(namer); i++)
        free(names[i]);
    free(names);
    free(traces.items);
}
