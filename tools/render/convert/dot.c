#include "tools/render/convert/dot.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <errno.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SMALLEST_FONT = 10, // in points, for a function with no cost of its own
    LARGEST_FONT = 26,
    THICKEST_ARROW = 7,
    LINE_COLUMNS = 24, // a longer name is broken where it can be
    NAME_COLUMNS = 80,
    LEGEND_COLUMNS = 110,
};

// Cost and growth are red, and what shrank is blue, which colour-blind readers can tell apart too.
#define HUE_OF_MORE 0.02
#define HUE_OF_LESS 0.58

struct drawing {
    FILE *out;
    const struct call_graph *graph;
    const char *unit;
    bool is_signed;
    double largest_flat;
};

// Graphviz reads backslashes and HTML's entities in any quoted text.
static void print_quoted(FILE *out, const char *text, size_t columns, bool breaks_lines) {
    char *safe = terminal_text(text);
    text_shorten(safe, columns);
    size_t column = 0;
    for (const char *at = safe; *at; at++) {
        if (*at == '&')
            fputs("&amp;", out);
        else
            fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        if (++column >= LINE_COLUMNS && breaks_lines && strchr(":./ ", *at) && at[1] != ':' &&
            at[1]) {
            fputs("\\n", out);
            column = 0;
        }
    }
    free(safe);
}

static struct human amount_text(const struct drawing *drawing, int64_t amount) {
    return (drawing->is_signed ? human_change : human_amount)((double)amount, drawing->unit);
}

static double share_of(const struct drawing *drawing, int64_t amount) {
    return drawing->graph->scale > 0 ? fmin(1, fabs((double)amount) / drawing->graph->scale) : 0;
}

static void print_cost(const struct drawing *drawing, const char *before, int64_t amount) {
    fprintf(drawing->out, "\\n%s%s (%.1f%%)", before, amount_text(drawing, amount).text,
            100 * share_of(drawing, amount));
}

static void print_colour(const struct drawing *drawing, const char *attribute, int64_t amount,
                         double saturation, double brightness) {
    fprintf(drawing->out, " %s=\"%.2f %.2f %.2f\"", attribute,
            amount < 0 ? HUE_OF_LESS : HUE_OF_MORE, saturation, brightness);
}

static void print_node(const struct drawing *drawing, uint32_t name) {
    FILE *out = drawing->out;
    const struct graph_node *node = &drawing->graph->nodes.items[name];
    const char *text = string_table_get(&drawing->graph->names, name);
    fprintf(out, "  n%u [label=\"", name);
    print_quoted(out, text, NAME_COLUMNS, true);
    if (node->flat)
        print_cost(drawing, "", node->flat);
    if (node->cum != node->flat)
        print_cost(drawing, node->flat ? "of " : "0 of ", node->cum);
    fputs("\" tooltip=\"", out);
    print_quoted(out, text, 4 * NAME_COLUMNS, false);
    // By the root, so that a box's area goes with its cost.
    double size = node->flat ? sqrt(fabs((double)node->flat) / drawing->largest_flat) : 0;
    fprintf(out, "\" fontsize=%.1f", SMALLEST_FONT + (LARGEST_FONT - SMALLEST_FONT) * size);
    print_colour(drawing, "fillcolor", node->flat, 0.4 * size, 0.98);
    print_colour(drawing, "color", node->cum, sqrt(share_of(drawing, node->cum)), 0.65);
    fputs("]\n", out);
}

static void print_edge(const struct drawing *drawing, const struct graph_edge *edge) {
    double share = share_of(drawing, edge->amount);
    fprintf(drawing->out, "  n%u -> n%u [label=\"  %s\" penwidth=%.2f weight=%.0f%s", edge->caller,
            edge->callee, amount_text(drawing, edge->amount).text, 1 + (THICKEST_ARROW - 1) * share,
            1 + 100 * share, edge->is_indirect ? " style=dashed" : "");
    print_colour(drawing, "color", edge->amount, sqrt(share), 0.65);
    fputs("]\n", drawing->out);
}

static void print_legend_line(FILE *out, const char *before, const char *text) {
    fputs(before, out);
    print_quoted(out, text, LEGEND_COLUMNS, false);
    fputs("\\l", out);
}

static void print_warning_lines(FILE *out, const struct profile *profile) {
    size_t position = 0;
    for (const char *text; (text = profile_next_fact(profile, FACT_WARNING, &position));)
        print_legend_line(out, "warning: ", text);
}

static void print_legend(const struct drawing *drawing, const struct measure *measure,
                         const struct measure *base) {
    FILE *out = drawing->out;
    const struct call_graph *graph = drawing->graph;
    const char *program = profile_fact(measure->profile, FACT_PROGRAM);
    char *title = format_text("%s%s%s%s: %s", program ? program : "", program ? ". " : "",
                              measure->kind.title, base ? ", less the base" : "",
                              amount_text(drawing, graph->total).text);
    fputs("  label=\"", out);
    print_legend_line(out, "", title);
    free(title);
    fprintf(out, "%zu of %zu functions, each with its own cost and then that with its callees.\\l",
            graph->shown_count, graph->function_count);
    fputs("A dashed arrow passes through functions that are left out.\\l", out);
    if (drawing->is_signed)
        fputs(
            "Red grew and blue shrank. Shares are of all change, which includes sampling noise.\\l",
            out);
    print_warning_lines(out, measure->profile);
    if (base)
        print_warning_lines(out, base->profile);
    fputs("\"\n", out);
}

void print_dot(FILE *out, const struct call_graph *graph, const struct measure *measure,
               const struct measure *base) {
    struct drawing drawing = {out, graph, measure->unit, base != NULL, 0};
    ARRAY_EACH (node, graph->nodes) {
        drawing.largest_flat = fmax(drawing.largest_flat, fabs((double)node->flat));
        drawing.is_signed |= node->flat < 0;
    }
    fputs("digraph heaptally {\n"
          "  graph [fontname=Helvetica labelloc=t labeljust=l nodesep=0.2 ranksep=0.25 pad=0.2]\n"
          "  node [fontname=Helvetica shape=box style=filled height=0.3]\n"
          "  edge [fontname=Helvetica fontsize=9 arrowsize=0.7]\n",
          out);
    print_legend(&drawing, measure, base);
    for (uint32_t name = 0; name < graph->nodes.count; name++)
        if (graph->nodes.items[name].is_shown)
            print_node(&drawing, name);
    ARRAY_EACH (edge, graph->edges)
        if (edge->is_shown)
            print_edge(&drawing, edge);
    fputs("}\n", out);
}

bool draw_dot(FILE *out, const char *format, const struct call_graph *graph,
              const struct measure *measure, const struct measure *base, struct failure *failure) {
    FILE *source = fdopen(memfd_create("dot", MFD_CLOEXEC), "w+");
    if (!source)
        return fail(failure, "cannot make a temporary file: %s", strerror(errno));
    print_dot(source, graph, measure, base);
    rewind(source);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(source), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    char *argv[] = {"dot", format_text("-T%s", format), NULL};
    pid_t dot;
    int status, error = posix_spawnp(&dot, argv[0], &actions, NULL, argv, environ);
    bool is_drawn = !error && waitpid(dot, &status, 0) == dot && status == 0;
    if (error)
        fail(failure, "--to %s needs Graphviz's `dot` (%s); install graphviz, or use --to dot",
             format, strerror(error));
    else if (!is_drawn)
        fail(failure,
             "Graphviz's `dot` failed to draw the graph; --to dot shows what it was given");
    posix_spawn_file_actions_destroy(&actions);
    free(argv[1]);
    fclose(source);
    return is_drawn;
}
