#include "heap/dominated.h"

#include "base/scope.h"

int dominated_paths_find(struct paths *paths, const struct snapshot *snapshot)
{
    const struct dominator_tree *tree = &snapshot->dominators;
    SCOPED_MEMORY uint32_t *steps = node_array(tree->count);

    for (uint32_t number = 1; steps && number < tree->count; number++) {
        uint32_t node = tree->nodes[number];
        uint32_t before = steps[tree->dominators[number]];
        const struct heap_type *type = snapshot_type_of(snapshot, node);
        struct path_step *step;

        if (snapshot_is_tracing(snapshot, node))
            continue;
        step = before ? paths_extend(paths, paths->steps.items[before - 1], NULL, type)
                      : paths_start(paths, snapshot->groups[snapshot->group_numbers[node]], type);
        if (!step)
            return -ENOMEM;
        steps[number] = step->number;
        step->count += type ? heap_graph_weight(&snapshot->graph, node) : 1;
        step->bytes += type ? snapshot->graph.objects.items[node].bytes : 0;
    }
    for (size_t i = paths->steps.count; i--;) {
        struct path_step *step = paths->steps.items[i];

        step->retained_bytes += step->bytes;
        if (step->before)
            step->before->retained_bytes += step->retained_bytes;
    }
    return steps ? 0 : -ENOMEM;
}
