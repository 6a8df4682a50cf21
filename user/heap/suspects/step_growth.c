/* The shortest path to one object changes from snapshot to snapshot, as timers and requests come and go. So a
 * path is known only from its last object that both have one of, such as a singleton. */
#include "heap/suspects/step_growth.h"

#include "base/scope.h"
#include "base/util.h"
#include "heap/owners.h"

/* Enough to tell apart the places that hold objects of one type. */
#define TAIL_STEPS 3

enum {
    OLDER,
    NEWER,
};

/* Of the steps that have one key; or for one tail or type, of those that the other snapshot lacks. */
struct both {
    struct step_growth sums[2];
};

static uint64_t mix(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3ULL;
    return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15ULL + 1;
}

static bool is_landmark(const struct heap_type *type, const struct snapshot *other)
{
    const struct heap_type *same = type && type->all.count <= (type->is_users ? FEW_OBJECTS : 1)
                                       ? heap_types_find(&other->types, type->name)
                                       : NULL;

    return same && same->all.count == type->all.count;
}

static struct step_growth amounts_of(const struct path_step *step)
{
    if (step->root->kind == ROOT_TRACING)
        return (struct step_growth){0};
    return (struct step_growth){(int64_t)step->count,     (int64_t)step->bytes,    (int64_t)step->pinned,
                                (int64_t)step->gap_bytes, (int64_t)step->unloaded, step->count != 0};
}

static void add(struct step_growth *sum, struct step_growth more)
{
    *sum = (struct step_growth){sum->count + more.count,       sum->bytes + more.bytes,
                                sum->pinned + more.pinned,     sum->gap_bytes + more.gap_bytes,
                                sum->unloaded + more.unloaded, sum->existed || more.existed};
}

/* Returns the keys by number, or NULL. */
static uint64_t *add_steps(struct map *by_key, const struct snapshot *snapshot, const struct snapshot *other,
                           int side)
{
    const struct paths *paths = &snapshot->holders.paths;
    uint64_t *keys = array_new(paths->steps.count + 1, sizeof(*keys));

    for (size_t i = 0; keys && i < paths->steps.count; i++) {
        const struct path_step *step = paths->steps.items[i];
        uint64_t start =
            step->before ? mix(keys[step->before->number], step->field)
                         : mix(step->root->kind + 1, step->root->kind == ROOT_STACK ? "" : step->root->name);
        struct both *both;

        keys[step->number] = mix(is_landmark(step->type, other) ? 0 : start, step->name);
        both = map_get(by_key, keys[step->number], sizeof(*both));
        if (!both) {
            free(keys);
            return NULL;
        }
        add(&both->sums[side], amounts_of(step));
    }
    return keys;
}

static uint64_t tail_of(const struct path_step *step)
{
    uint64_t key = mix(0, step->name);

    for (int steps = 1; steps < TAIL_STEPS && step->before; steps++, step = step->before)
        key = mix(mix(key, step->field), step->before->name);
    return key;
}

/* NULL unless the new paths that end like this one account for all that was on such paths before. */
static const struct both *moved_whole(const struct map *by_tail, const struct path_step *step)
{
    const struct both *both = map_find(by_tail, tail_of(step));

    return both && both->sums[OLDER].existed && both->sums[NEWER].count >= both->sums[OLDER].count ? both
                                                                                                   : NULL;
}

/* Sums them by tail; or given those sums, by type the steps that they leave open. */
static bool add_unmatched(struct map *sums, const struct map *by_key, const struct map *by_tail,
                          const struct snapshot *snapshot, const uint64_t *keys, int side)
{
    for (size_t i = 0; i < snapshot->holders.paths.steps.count; i++) {
        const struct path_step *step = snapshot->holders.paths.steps.items[i];
        struct both *both;

        if (((const struct both *)map_find(by_key, keys[step->number]))->sums[!side].existed ||
            (by_tail && moved_whole(by_tail, step)))
            continue;
        both = map_get(sums, by_tail ? mix(0, step->name) : tail_of(step), sizeof(*both));
        if (!both)
            return false;
        add(&both->sums[side], amounts_of(step));
    }
    return true;
}

static int64_t share(int64_t own, int64_t older, int64_t newer)
{
    return newer ? own - (int64_t)((double)older * (double)own / (double)newer) : 0;
}

/* The step's part of what it and its like have gained. */
static struct step_growth gain(struct step_growth own, const struct both *both)
{
    const struct step_growth *older = &both->sums[OLDER];
    const struct step_growth *newer = &both->sums[NEWER];

    return (struct step_growth){share(own.count, older->count, newer->count),
                                share(own.bytes, older->bytes, newer->bytes),
                                share(own.pinned, older->pinned, newer->pinned),
                                share(own.gap_bytes, older->gap_bytes, newer->gap_bytes),
                                share(own.unloaded, older->unloaded, newer->unloaded),
                                false};
}

/* Objects on a path that is new may only have moved there, from one that is gone. That is likeliest to be one
 * that ends in the same way. */
static bool compare(struct step_growth *growth, const struct snapshot *newer, const struct snapshot *older)
{
    struct map by_key = {0};
    struct map by_tail = {0};
    struct map by_type = {0};
    SCOPED_MEMORY uint64_t *old_keys = add_steps(&by_key, older, newer, OLDER);
    SCOPED_MEMORY uint64_t *keys = add_steps(&by_key, newer, older, NEWER);
    bool compared = old_keys && keys && add_unmatched(&by_tail, &by_key, NULL, older, old_keys, OLDER) &&
                    add_unmatched(&by_tail, &by_key, NULL, newer, keys, NEWER) &&
                    add_unmatched(&by_type, &by_key, &by_tail, older, old_keys, OLDER) &&
                    add_unmatched(&by_type, &by_key, &by_tail, newer, keys, NEWER);

    for (size_t i = 0; compared && i < newer->holders.paths.steps.count; i++) {
        const struct path_step *step = newer->holders.paths.steps.items[i];
        const struct both *same = map_find(&by_key, keys[step->number]);
        struct step_growth *own = &growth[step->number];

        *own = gain(*own, same->sums[OLDER].existed ? same : moved_whole(&by_tail, step) ?: map_find(&by_type, mix(0, step->name)));
        if (!same->sums[OLDER].existed && own->bytes < 0)
            *own = (struct step_growth){0};
        own->existed = same->sums[OLDER].existed;
    }
    map_clear(&by_key, NULL);
    map_clear(&by_tail, NULL);
    map_clear(&by_type, NULL);
    return compared;
}

struct step_growth *step_growth_find(const struct snapshot *newer, const struct snapshot *older)
{
    const struct paths *paths = &newer->holders.paths;
    struct step_growth *growth = calloc(paths->steps.count + 1, sizeof(*growth));

    for (size_t i = 0; growth && i < paths->steps.count; i++)
        growth[i + 1] = amounts_of(paths->steps.items[i]);
    if (growth && older && !compare(growth, newer, older)) {
        free(growth);
        return NULL;
    }
    return growth;
}
