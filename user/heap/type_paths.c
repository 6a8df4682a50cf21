#include "heap/type_paths.h"

#include <stdlib.h>

#include "base/util.h"

static int compare_ends(const void *a, const void *b)
{
    const struct path_step *first = *(const void *const *)a;
    const struct path_step *second = *(const void *const *)b;

    return descending(first->count, second->count)
               ?: descending(first->bytes, second->bytes) ?: descending(second->number, first->number);
}

int type_paths_find(struct type_paths *paths, const struct snapshot *snapshot, bool only_selected)
{
    for (size_t i = 0; i < snapshot->holders.paths.steps.count; i++) {
        const struct path_step *step = snapshot->holders.paths.steps.items[i];

        /* Those of tracing are shown only for a type that has no others. */
        if (step->count && (step->type->selected || !only_selected) &&
            !(step->type->all.count && step->root->kind == ROOT_TRACING) && growing_add(paths->ends, step))
            return -ENOMEM;
    }
    growing_sort(paths->ends, compare_ends);
    return 0;
}

void type_paths_free(struct type_paths *paths)
{
    free(paths->ends.items);
}
