// The call graph in Graphviz's language, and as Graphviz draws it.
#pragma once

#include "tools/render/convert/call_graph.h"

#include <stdio.h>

// `base` is the one that the graph was made with, or NULL.
void print_dot(FILE *out, const struct call_graph *graph, const struct measure *measure,
               const struct measure *base);

// Has the program `dot` lay that out, in a format such as "svg" or "pdf".
bool draw_dot(FILE *out, const char *format, const struct call_graph *graph,
              const struct measure *measure, const struct measure *base, struct failure *failure);
