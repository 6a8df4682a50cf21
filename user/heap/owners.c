#include "heap/owners.h"

#include <stdio.h>

#include "base/text.h"

/* A class that is further away merely leads there, as a program's host leads to everything. */
#define MAX_OWNER_STEPS 8

static bool is_users(const struct path_step *step)
{
    return step->type && step->type->is_users;
}

/* One of the user's comes before one of the framework's, and then the one that was found first. */
static bool is_better_referrer(const struct path_step *referrer, const struct path_step *step)
{
    if (!step->type || step == referrer || step->count > FEW_OBJECTS || step->before == referrer)
        return false;
    if (!step->referrer || is_users(referrer) != is_users(step->referrer))
        return !step->referrer || is_users(referrer);
    return referrer->number < step->referrer->number;
}

/* It goes on by one more reference, as from a token's source to its list of registrations. */
// NOLINTNEXTLINE(misc-no-recursion): once, from one of the user's objects
static void refer_from(const struct holders *holders, const struct heap_graph *graph,
                       const struct heap_types *types, uint32_t node)
{
    const struct numbered_type *own = &types->by_number[graph->objects.items[node].type];
    const struct path_step *referrer = holders_step(holders, node);

    for_each_edge (edge, graph, node) {
        struct path_step *step = holders_step(holders, graph->edges.targets[edge]);

        if (!is_better_referrer(referrer, step))
            continue;
        step->referrer = referrer;
        step->referrer_field = heap_types_field(own, graph, edge);
        if (is_users(referrer) && !is_users(step) && !step->type->is_array)
            refer_from(holders, graph, types, graph->edges.targets[edge]);
    }
}

/* A service that a container made is reached through the container, whoever uses it. */
void owners_note_referrers(const struct holders *holders, const struct heap_graph *graph,
                           const struct heap_types *types)
{
    for (uint32_t node = 0; node < graph->objects.count; node++) {
        const struct heap_type *type = types->by_number[graph->objects.items[node].type].type;

        if (type->is_users && type->all.count <= FEW_OBJECTS)
            refer_from(holders, graph, types, node);
    }
}

static bool is_users_static(const struct root_group *root)
{
    return root->kind <= ROOT_THREAD_STATIC && strchr(root->name, '.') && !name_is_of_framework(root->name);
}

/* Puts the referrer's path in place of the steps before one. */
static void go_by_referrer(struct owned_path *path, size_t index)
{
    const struct path_step *step = path->steps[index];
    size_t rest = path->count - index;
    size_t owned = step->referrer->depth;

    memmove(&path->steps[owned], &path->steps[index], rest * sizeof(void *));
    memmove(&path->fields[owned], &path->fields[index], rest * sizeof(void *));
    path_steps(step->referrer, path->steps);
    for (size_t i = 0; i < owned; i++)
        path->fields[i] = path->steps[i]->field;
    path->fields[owned] = step->referrer_field;
    path->root = step->referrer->root;
    path->count = owned + rest;
    path->owned = owned;
}

static bool find_users(struct owned_path *path, size_t place)
{
    bool is_alone = true;

    for (size_t index = place; place - index <= MAX_OWNER_STEPS; index--) {
        const struct path_step *step = path->steps[index];

        if (is_users(step) && index + 1 < path->count && !step->repeated) {
            path->owned = index + 1;
            return true;
        }
        is_alone &= index == place || step->count <= FEW_OBJECTS;
        if (!index && is_users_static(path->root))
            return true;
        if (step->referrer && is_alone && !(index && is_users(path->steps[index - 1]))) {
            go_by_referrer(path, index);
            if (!is_users(step->referrer))
                go_by_referrer(path, path->owned - 1);
            return true;
        }
        if (!index)
            break;
    }
    return false;
}

static bool is_collection(const struct path_step *step)
{
    return !step->type || step->type->is_array || step->repeated ||
           text_after(step->name, "System.Collections.") ||
           strcspn(step->name, ".") > strcspn(step->name, "[<");
}

void owners_find(struct owned_path *path, const struct path_step *place, const struct path_step *end)
{
    *path = (struct owned_path){.root = end->root};
    path->count = path_steps(end, path->steps);
    for (size_t i = 0; i < path->count; i++)
        path->fields[i] = path->steps[i]->field;
    path->is_users = find_users(path, place->depth - 1);
    if (path->is_users)
        return;
    path->owned = place == end ? place->depth - 1 : place->depth;
    while (path->owned && is_collection(path->steps[path->owned - 1]))
        path->owned--;
}

char *owner_name(const struct owned_path *path)
{
    const char *field = path->fields[path->owned];
    char *name;

    if (!path->owned)
        return strdup(path->root->name);
    return asprintf(&name, "%s%s%s", path->steps[path->owned - 1]->name, field ? "." : "", field ?: "") < 0
               ? NULL
               : name;
}
