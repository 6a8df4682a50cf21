#include "heap/dominators.h"

#include "base/buffer.h"
#include "base/scope.h"

uint32_t *node_array(uint64_t count)
{
    return array_new(count + 1, sizeof(uint32_t));
}

/* Numbers the nodes depth first. `numbers` gets 1 + each node's number, and `parents` the parent of each
 * number. */
static bool number_nodes(struct dominator_tree *tree, const struct graph *graph, uint32_t root,
                         uint32_t *numbers, uint32_t *parents)
{
    SCOPED_MEMORY uint32_t *next_edges = node_array(graph->count);
    uint32_t at = 0;

    if (!next_edges)
        return false;
    tree->nodes[0] = root;
    numbers[root] = tree->count = 1;
    next_edges[0] = graph->first_edges[root];
    while (at || next_edges[0] < graph->first_edges[root + 1]) {
        uint32_t target;

        if (next_edges[at] == graph->first_edges[tree->nodes[at] + 1]) {
            at = parents[at];
            continue;
        }
        target = graph->targets[next_edges[at]++];
        if (numbers[target])
            continue;
        parents[tree->count] = at;
        at = tree->count++;
        numbers[target] = at + 1;
        tree->nodes[at] = target;
        next_edges[at] = graph->first_edges[target];
    }
    return true;
}

/* Fills in the graph of the numbered nodes with each edge turned round. */
static bool reverse(struct graph *reversed, const struct graph *graph, const uint32_t *numbers)
{
    uint32_t *ends = reversed->first_edges = node_array(reversed->count);

    if (!ends || !(reversed->targets = node_array(graph->first_edges[graph->count])))
        return false;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t node = 0; node < graph->count; node++) {
            for (uint32_t edge = graph->first_edges[node];
                 numbers[node] && edge < graph->first_edges[node + 1]; edge++) {
                uint32_t target = numbers[graph->targets[edge]] - 1;

                if (pass)
                    reversed->targets[--ends[target]] = numbers[node] - 1;
                else
                    ends[target]++;
            }
        }
        for (uint32_t number = 1; !pass && number <= reversed->count; number++)
            ends[number] += ends[number - 1];
    }
    return true;
}

/* The numbers from `linked` on have been joined to their parents. */
struct forest {
    uint32_t linked;
    uint32_t *ancestors;
    uint32_t *semis;
    uint32_t *labels;
    uint32_t *trail;
};

/* Of the nodes on the way from this one up to its tree's root, without that, the one with the least
 * semidominator. */
static uint32_t evaluate(const struct forest *forest, uint32_t number)
{
    uint32_t depth = 0;
    uint32_t top = number;

    if (number < forest->linked)
        return number;
    for (; forest->ancestors[top] >= forest->linked; top = forest->ancestors[top])
        forest->trail[depth++] = top;
    while (depth) {
        uint32_t below = forest->trail[--depth];

        if (forest->semis[forest->labels[top]] < forest->semis[forest->labels[below]])
            forest->labels[below] = forest->labels[top];
        forest->ancestors[below] = forest->ancestors[top];
        top = below;
    }
    return forest->labels[number];
}

static bool find_dominators(struct dominator_tree *tree, const struct graph *reversed, uint32_t *parents)
{
    SCOPED_MEMORY uint32_t *semis = node_array(tree->count);
    SCOPED_MEMORY uint32_t *labels = node_array(tree->count);
    SCOPED_MEMORY uint32_t *trail = node_array(tree->count);
    SCOPED_MEMORY uint32_t *waiting = node_array(tree->count); /* lists, which run on through `dominators` */
    uint32_t *dominators = tree->dominators = node_array(tree->count);
    struct forest forest = {tree->count, NULL, semis, labels, trail};

    if (!semis || !labels || !trail || !waiting || !dominators)
        return false;
    forest.ancestors = parents;
    for (uint32_t number = 0; number < tree->count; number++)
        semis[number] = labels[number] = number;
    for (uint32_t number = tree->count - 1; number; number--) {
        uint32_t parent = parents[number];

        for (uint32_t edge = reversed->first_edges[number]; edge < reversed->first_edges[number + 1];
             edge++) {
            uint32_t semi = semis[evaluate(&forest, reversed->targets[edge])];

            if (semi < semis[number])
                semis[number] = semi;
        }
        dominators[number] = waiting[semis[number]];
        waiting[semis[number]] = forest.linked = number;
        while (waiting[parent]) {
            uint32_t child = waiting[parent];
            uint32_t least = evaluate(&forest, child);

            waiting[parent] = dominators[child];
            dominators[child] = semis[least] < semis[child] ? least : parent;
        }
    }
    for (uint32_t number = 1; number < tree->count; number++)
        if (dominators[number] != semis[number])
            dominators[number] = dominators[dominators[number]];
    return true;
}

void graph_free_edges(struct graph *graph)
{
    free(graph->first_edges);
    free(graph->targets);
    graph->first_edges = graph->targets = NULL;
}

bool dominator_tree_build(struct dominator_tree *tree, struct graph *graph, uint32_t root)
{
    SCOPED_MEMORY uint32_t *parents = node_array(graph->count);
    uint32_t *numbers = node_array(graph->count);
    struct graph reversed = {0};
    bool built;

    *tree = (struct dominator_tree){.nodes = node_array(graph->count)};
    built = parents && numbers && tree->nodes && number_nodes(tree, graph, root, numbers, parents);
    reversed.count = tree->count;
    built = built && reverse(&reversed, graph, numbers);
    free(numbers);
    graph_free_edges(graph);
    built = built && find_dominators(tree, &reversed, parents);
    graph_free_edges(&reversed);
    return built;
}

void dominator_tree_free(struct dominator_tree *tree)
{
    free(tree->nodes);
    free(tree->dominators);
    *tree = (struct dominator_tree){0};
}
