#include "heap/paths.h"

#include <stdlib.h>

/* A chain is folded if its types repeat within this many steps. */
#define MAX_PERIOD 4
/* In a tangled heap nearly every object has a path of its own. Past this, new paths keep only their ends. */
#define MAX_DISTINCT_STEPS 500000

const char DEPENDENT_STEP[] = "[dependent handle]";
const char OMITTED_STEPS[] = "...";

static struct step_key key_of(const struct path_step *like)
{
    return (struct step_key){like->before ?: (const void *)like->root, like->field, like->name};
}

static struct path_step *find_step(const struct paths *paths, struct path_step like)
{
    struct step_key key = key_of(&like);

    return map_find_key(&paths->by_key, &key, sizeof(key));
}

static struct path_step *get_step(struct paths *paths, struct path_step like)
{
    struct step_key key = key_of(&like);
    struct path_step *step = growing_reserve(paths->steps, 1)
                                 ? map_get_key(&paths->by_key, &key, sizeof(key), sizeof(*step))
                                 : NULL;

    if (step && !step->number) {
        *step = like;
        step->depth = like.before ? like.before->depth + 1 : 1;
        paths->steps.items[paths->steps.count++] = step;
        step->number = (uint32_t)paths->steps.count;
    }
    return step;
}

static struct path_step *back(struct path_step *step, uint32_t steps)
{
    for (; step && steps; steps--)
        step = step->before;
    return step;
}

/* Whether `name` ends a second round of the last `period` steps. */
static bool repeats(struct path_step *before, const char *name, uint32_t period)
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

static struct path_step *extend(struct paths *paths, struct path_step like)
{
    struct path_step *step;
    uint32_t kept = like.before->depth;

    for (uint32_t period = 1; period <= MAX_PERIOD; period++) {
        if (repeats(like.before, like.name, period)) {
            step = back(like.before, period - 1);
            step->repeated = step->repeated ?: period;
            return step;
        }
    }
    step = find_step(paths, like);
    if (step)
        return step;
    if (like.before->depth == MAX_PATH_STEPS)
        kept = MAX_PATH_STEPS / 2;
    if (paths->steps.count >= MAX_DISTINCT_STEPS)
        kept = 1;
    if (kept < like.before->depth)
        like.before =
            get_step(paths, (struct path_step){.before = back(like.before, like.before->depth - kept),
                                               .root = like.root,
                                               .name = OMITTED_STEPS});
    return like.before ? get_step(paths, like) : NULL;
}

struct path_step *paths_start(struct paths *paths, const struct root_group *root,
                              const struct heap_type *type)
{
    return get_step(
        paths, (struct path_step){.root = root, .name = type ? type->name : DEPENDENT_STEP, .type = type});
}

struct path_step *paths_extend(struct paths *paths, struct path_step *before, const char *field,
                               const struct heap_type *type)
{
    uint64_t hash = ((uintptr_t)before + 3 * (uintptr_t)field + 7 * (uintptr_t)type) * 0x9e3779b97f4a7c15ULL;
    const struct root_group *root = before->root;
    struct recent_step *recent;

    if (!paths->recent && !(paths->recent = calloc(RECENT_STEPS, sizeof(*paths->recent))))
        return NULL;
    recent = &paths->recent[(hash >> 32) % RECENT_STEPS];
    if (recent->key.from != before || recent->key.field != field || recent->key.to != type)
        *recent =
            (struct recent_step){{before, field, type},
                                 extend(paths, (struct path_step){.before = before,
                                                                  .root = root,
                                                                  .field = field,
                                                                  .name = type ? type->name : DEPENDENT_STEP,
                                                                  .type = type})};
    return recent->step;
}

void paths_free(struct paths *paths)
{
    free(paths->steps.items);
    free(paths->recent);
    map_clear(&paths->by_key, NULL);
}

size_t path_steps(const struct path_step *end, const struct path_step *steps[MAX_PATH_STEPS])
{
    size_t count = end->depth;

    for (; end; end = end->before)
        steps[end->depth - 1] = end;
    return count;
}
