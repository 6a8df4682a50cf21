#include "analysis/stacks/profile_filter.h"

#include "base/util.h"
#include "heap/type_query.h"

void profile_filter_choose_types(const struct profile_filter *filter, struct profile *profile)
{
    struct profile_type *type;
    unsigned best = 1;

    if (!filter->type)
        return;
    map_for_each (&profile->types_by_name, type)
        best = (unsigned)max_u64(best, type_query_fit(filter->type, type->name));
    map_for_each (&profile->types_by_name, type)
        type->is_left_out = type_query_fit(filter->type, type->name) != best;
}

/* Not fnmatch, to which the brackets of type arguments mean something else. */
static bool name_has(const char *name, const char *pattern)
{
    while (*pattern) {
        size_t length = strcspn(pattern, "*");

        while (*name && strncasecmp(name, pattern, length) != 0)
            name++;
        if (length && !*name)
            return false;
        name += length;
        pattern += length + (pattern[length] == '*');
    }
    return true;
}

bool profile_filter_takes(const struct profile_filter *filter, const struct site *path)
{
    bool has_frame = !filter->frame;

    for (size_t i = 0; i < path->depth && !has_frame; i++)
        has_frame = name_has(path->places[i]->frame->name, filter->frame);
    return has_frame &&
           (!path->type || (!path->type->is_left_out && (!filter->heaps || filter->heaps >> path->heap & 1)));
}
