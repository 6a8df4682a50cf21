#include "heap/paths.h"

#include "base/scope.h"
#include "base/util.h"

/* A chain is folded if its types repeat within this many steps. */
#define MAX_PERIOD 4
/* In a tangled heap nearly every object has a way of its own. Past this, new ways keep only their ends. */
#define MAX_DISTINCT_STEPS 500000

const char DEPENDENT_STEP[] = "[dependent handle]";
const char OMITTED_STEPS[] = "...";

static const struct path_step *find_step(struct root_paths *paths, const struct path_step *before,
                                         const struct root_group *root, const char *name, uint32_t repeated,
                                         bool add)
{
    const uintptr_t key[] = {before ? (uintptr_t)before : (uintptr_t)root, (uintptr_t)name, repeated};
    struct path_step *step = add ? map_get_key(&paths->steps, key, sizeof(key), sizeof(*step))
                                 : map_find_key(&paths->steps, key, sizeof(key));

    if (step && !step->root)
        *step = (struct path_step){before, root, name, repeated, before ? before->depth + 1 : 1, 0, 0};
    return step;
}

static const struct path_step *back(const struct path_step *step, uint32_t steps)
{
    for (; step && steps; steps--)
        step = step->before;
    return step;
}

/* Whether `name` ends a second round of the last `period` steps. */
static bool repeats(const struct path_step *before, const char *name, uint32_t period)
{
    const struct path_step *earlier = back(before, period - 1);

    for (uint32_t i = 0; i < period; i++, earlier = earlier->before) {
        if (!earlier || earlier->name != name)
            return false;
        name = before ? before->name : NULL;
        before = before ? before->before : NULL;
    }
    return true;
}

/* NULL without memory. */
static const struct path_step *extend(struct root_paths *paths, const struct path_step *before,
                                      const char *name)
{
    const struct root_group *root = before->root;
    const struct path_step *step;
    uint32_t kept = before->depth;

    for (uint32_t period = 1; period <= MAX_PERIOD; period++)
        if (repeats(before, name, period))
            return find_step(paths, back(before, period), root, name, period, true);
    step = find_step(paths, before, root, name, 0, false);
    if (step)
        return step;
    if (before->depth == MAX_PATH_STEPS)
        kept = MAX_PATH_STEPS / 2;
    if (map_count(&paths->steps) >= MAX_DISTINCT_STEPS)
        kept = 1;
    if (kept < before->depth)
        before = find_step(paths, back(before, before->depth - kept), root, OMITTED_STEPS, 0, true);
    return before ? find_step(paths, before, root, name, 0, true) : NULL;
}

static bool is_asked_about(const struct snapshot *snapshot, uint32_t node)
{
    const struct heap_type *type = snapshot_type_of(snapshot, node);

    /* Those of tracing are shown only for a type that has no others. */
    return type && type->selected && !(type->all.count && snapshot_is_tracing(snapshot, node));
}

/* Marks the nodes that lie on a way to such an object. */
static bool *nodes_on_the_way(const struct snapshot *snapshot)
{
    const struct heap_graph *graph = &snapshot->graph;
    bool *marks = array_new(graph->edges.count, sizeof(*marks));

    for (uint32_t object = 0; marks && object < graph->objects.count; object++)
        if (is_asked_about(snapshot, object))
            for (uint32_t node = object; !(node & HELD_BY_ROOT) && !marks[node];
                 node = snapshot->holders.of[node])
                marks[node] = true;
    return marks;
}

static int compare_ends(const void *a, const void *b)
{
    const struct path_step *first = *(const void *const *)a;
    const struct path_step *second = *(const void *const *)b;

    return descending(first->count, second->count) ?: descending(first->bytes, second->bytes);
}

static int sort_ends(struct root_paths *paths)
{
    const struct path_step *step;

    paths->ends = calloc(map_count(&paths->steps) + 1, sizeof(void *));
    if (!paths->ends)
        return -ENOMEM;
    map_for_each (&paths->steps, step)
        if (step->count)
            paths->ends[paths->count++] = step;
    qsort(paths->ends, paths->count, sizeof(void *), compare_ends);
    return 0;
}

int root_paths_find(struct root_paths *paths, const struct snapshot *snapshot)
{
    const struct heap_graph *graph = &snapshot->graph;
    SCOPED_MEMORY bool *wanted = nodes_on_the_way(snapshot);
    SCOPED_MEMORY const struct path_step **ways = array_new(graph->edges.count, sizeof(void *));

    if (!wanted || !ways)
        return -ENOMEM;
    for (uint32_t i = 0; i + 1 < graph->edges.count; i++) {
        uint32_t node = snapshot->holders.order[i];
        uint32_t holder = snapshot->holders.of[node];
        const struct heap_type *own_type = snapshot_type_of(snapshot, node);
        const char *name = own_type ? own_type->name : DEPENDENT_STEP;

        if (!wanted[node])
            continue;
        ways[node] = holder & HELD_BY_ROOT
                         ? find_step(paths, NULL, snapshot->groups[holder - HELD_BY_ROOT], name, 0, true)
                         : extend(paths, ways[holder], name);
        if (!ways[node])
            return -ENOMEM;
        if (is_asked_about(snapshot, node)) {
            ((struct path_step *)ways[node])->count++;
            ((struct path_step *)ways[node])->bytes += snapshot->graph.objects.items[node].bytes;
        }
    }
    return sort_ends(paths);
}

void root_paths_free(struct root_paths *paths)
{
    free(paths->ends);
    map_clear(&paths->steps, NULL);
}

size_t path_steps(const struct path_step *end, const struct path_step *steps[MAX_PATH_STEPS])
{
    size_t count = end->depth;

    for (; end; end = end->before)
        steps[end->depth - 1] = end;
    return count;
}
