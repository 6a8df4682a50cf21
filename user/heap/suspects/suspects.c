#include "heap/suspects/suspects.h"

#include "base/scope.h"
#include "base/util.h"
#include "heap/suspects/step_growth.h"

#define MAX_PILES 64
#define MAX_STEPS_INTO_A_PILE 6
/* Of one snapshot, a suspect has a share of the heap, unless it is a known leak. */
#define LEAST_BYTES 1000000
#define LEAST_SHARE 20
/* The framework's own pools and caches fill up under load, so they must grow by more. */
#define LEAST_GROWTH 256000
#define LEAST_FRAMEWORK_GROWTH 4000000

/* What is worked out for each step. */
struct place {
    bool is_crowd;
    uint32_t pile;      /* the number of the step that its bytes go to */
    uint32_t candidate; /* of a pile: 1 + the index of its suspect, or 0 */
    bool is_in_context; /* that was unloaded */
    int64_t weight;     /* with all the steps after it that go to the same pile */
    int64_t unloaded;
    uint64_t held_bytes;              /* with the steps after it that have no other owner */
    const struct path_step *heaviest; /* of those right after it */
};

struct type_owner {
    const struct path_step *pile;
    const struct path_step *step;
    int64_t bytes;
};

struct finder {
    const struct snapshot *snapshot;
    struct path_step *const *steps;
    size_t step_count;
    const struct step_growth *growth;
    struct place *places; /* by number, like the growth */
    bool compares;
    struct suspect *candidates;
    size_t candidate_count;
};

/* All that a context has goes with it, however few they are. */
static void find_crowds(struct finder *finder)
{
    for (size_t i = 0; i < finder->step_count; i++) {
        const struct path_step *step = finder->steps[i];

        finder->places[step->number].is_crowd |=
            finder->growth[step->number].count > FEW_OBJECTS || !step->type;
        if (step->unloaded && step->before)
            finder->places[step->before->number].is_crowd = true;
    }
    for (size_t i = 0; i < finder->step_count; i++) {
        const struct path_step *step = finder->steps[i];
        struct place *place = &finder->places[step->number];
        const struct place *before = step->before ? &finder->places[step->before->number] : NULL;

        place->is_in_context = step->unloaded || (before && before->is_in_context);
        place->pile = before && (place->is_crowd || place->is_in_context) ? before->pile : step->number;
    }
}

static int64_t weight_of(const struct step_growth *growth)
{
    return growth->bytes + (growth->gap_bytes > 0 ? growth->gap_bytes : 0);
}

/* A service is not part of whatever happens to lead to it. */
static bool has_own_owner(const struct place *place, const struct path_step *step)
{
    const struct heap_type *holder = step->before->type;

    return place->pile == step->number && !(holder && holder->is_users) &&
           (step->referrer || (step->type->is_users && step->type->all.count <= FEW_OBJECTS));
}

static void weigh(struct finder *finder)
{
    for (size_t i = finder->step_count; i--;) {
        const struct path_step *step = finder->steps[i];
        const struct step_growth *growth = &finder->growth[step->number];
        struct place *place = &finder->places[step->number];
        struct place *before = step->before ? &finder->places[step->before->number] : NULL;

        place->weight += weight_of(growth);
        place->unloaded += growth->unloaded;
        place->held_bytes += step->root->kind == ROOT_TRACING ? 0 : step->bytes;
        if (before && !has_own_owner(place, step))
            before->held_bytes += place->held_bytes;
        if (!before || before->pile != place->pile)
            continue;
        before->weight += place->weight;
        before->unloaded += place->unloaded;
        if (!before->heaviest || place->unloaded > 0 ||
            (place->weight >= finder->places[before->heaviest->number].weight &&
             finder->places[before->heaviest->number].unloaded <= 0))
            before->heaviest = step;
    }
}

/* It ends at the first of the user's own objects, unless an unloaded context lies further on. */
static const struct path_step *go_into(const struct finder *finder, const struct path_step *pile)
{
    const struct path_step *step = pile;

    while (!step->unloaded && finder->places[step->number].heaviest) {
        const struct place *place = &finder->places[step->number];
        bool is_item = step->type && step->type->is_users && (step != pile || place->is_crowd);

        if (place->unloaded <= 0 && (is_item || step->depth - pile->depth >= MAX_STEPS_INTO_A_PILE ||
                                     finder->places[place->heaviest->number].weight < place->weight / 4))
            break;
        step = place->heaviest;
    }
    return step;
}

static bool have_one_owner(const struct owned_path *a, const struct owned_path *b)
{
    if (!a->owned || !b->owned)
        return a->owned == b->owned && a->root == b->root &&
               (*a->root->name || a->root->kind == ROOT_FINALIZER);
    return a->steps[a->owned] == b->steps[b->owned];
}

/* The owner's object; or the next, if that is not on the objects' own path. */
static const struct path_step *measured_step(const struct owned_path *path)
{
    const struct path_step *const *owned = &path->steps[path->owned];

    return owned[path->owned + 1 < path->count && owned[1]->before != owned[0]];
}

static void add_pile(struct finder *finder, const struct path_step *pile)
{
    struct suspect *new = &finder->candidates[finder->candidate_count];
    const struct path_step *end = go_into(finder, pile);
    struct suspect *suspect = finder->candidates;

    owners_find(&new->path, pile, end);
    new->pile = new->path.count - 1 - (end->depth - pile->depth);
    while (suspect < new && !have_one_owner(&suspect->path, &new->path))
        suspect++;
    finder->candidate_count += suspect == new;
    finder->places[pile->number].candidate = (uint32_t)(suspect - finder->candidates) + 1;
    if (suspect == new || (!new->path.owned && !pile->before &&pile != suspect->path.steps[0]))
        suspect->retained_bytes += finder->places[measured_step(&new->path)->number].held_bytes;
    for (size_t i = new->path.count; suspect == new &&i-- > saturating_sub(new->pile, FEW_OBJECTS);) {
        const struct step_growth *growth = &finder->growth[new->path.steps[i]->number];

        suspect->existed |= i <= new->pile && growth->existed;
        if (i >= new->pile && finder->places[new->path.steps[i]->number].is_crowd && growth->count > 0)
            suspect->count = growth->count;
    }
}

static int compare_piles(const void *a, const void *b, void *places)
{
    const struct place *first = (const struct place *)places + *(const uint32_t *)a;
    const struct place *second = (const struct place *)places + *(const uint32_t *)b;

    return descending(first->unloaded > 0, second->unloaded > 0)
               ?: descending((uint64_t)first->weight, (uint64_t)second->weight) ?: descending(second->pile, first->pile);
}

static bool add_piles(struct finder *finder)
{
    SCOPED_MEMORY uint32_t *piles = node_array(finder->step_count);
    size_t count = 0;

    if (!piles)
        return false;
    for (uint32_t number = 1; number <= finder->step_count; number++)
        if (finder->places[number].pile == number && finder->places[number].weight > 0)
            piles[count++] = number;
    qsort_r(piles, count, sizeof(*piles), compare_piles, finder->places);
    for (size_t i = 0; i < min_u64(count, MAX_PILES); i++)
        add_pile(finder, finder->steps[piles[i] - 1]);
    return true;
}

static bool is_in(const struct finder *finder, const struct suspect *suspect, const struct path_step *step)
{
    return finder->places[finder->places[step->number].pile].candidate == suspect - finder->candidates + 1;
}

static void rank_content(struct suspect *suspect, struct content content)
{
    for (struct content *slot = suspect->contents; content.type && slot < suspect->contents + MAX_CONTENTS;
         slot++) {
        if (!slot->type || content.bytes > slot->bytes) {
            struct content displaced = *slot;

            *slot = content;
            content = displaced;
        }
    }
}

static bool sum_up(const struct finder *finder, struct suspect *suspect)
{
    struct map contents = {0};
    struct content *content = &(struct content){0};
    struct leak_signs signs = {
        .suspect = suspect, .graph = &finder->snapshot->graph, .grew = finder->compares};

    for (size_t i = 0; content && i < finder->step_count; i++) {
        const struct path_step *step = finder->steps[i];
        const struct step_growth *growth = &finder->growth[step->number];

        if (!step->type || !is_in(finder, suspect, step) ||
            !(content = map_get(&contents, step->type->index, sizeof(*content))))
            continue;
        *content =
            (struct content){step->type, content->count + growth->count, content->bytes + growth->bytes};
        suspect->bytes += growth->bytes;
        suspect->pinned += growth->pinned;
        suspect->weight += weight_of(growth);
        suspect->gap_bytes += step->gap_bytes;
        suspect->unloaded += growth->unloaded;
    }
    if (!content) {
        map_clear(&contents, NULL);
        return false;
    }
    map_for_each (&contents, content) {
        if (content->bytes > 0)
            rank_content(suspect, *content);
        known_leaks_note(&signs, content->type, content->count);
    }
    map_clear(&contents, NULL);
    suspect->leak = known_leak_of(&signs);
    suspect->shared_bytes =
        suspect->path.owned
            ? saturating_sub(suspect->retained_bytes, measured_step(&suspect->path)->retained_bytes)
            : 0;
    suspect->owner = known_leak_owner(&signs, suspect->leak) ?: owner_name(&suspect->path);
    return suspect->owner;
}

static bool find_pin_stacks(const struct finder *finder, struct suspect *suspect)
{
    const struct heap_graph *graph = &finder->snapshot->graph;
    struct map stacks = {0};
    struct pin_stack *stack = &(struct pin_stack){0};

    for (const struct heap_root *root = graph->roots.items;
         stack && root < graph->roots.items + graph->roots.count; root++)
        if (root->stack && is_in(finder, suspect, holders_step(&finder->snapshot->holders, root->node)) &&
            (stack = map_get(&stacks, (uintptr_t)root->stack, sizeof(*stack))))
            *stack = (struct pin_stack){root->stack, stack->count + 1};
    for (struct pin_stack *kept = suspect->pin_stacks; stack && kept < suspect->pin_stacks + MAX_PIN_STACKS;
         kept++) {
        struct pin_stack *most = kept;
        struct pin_stack *each;

        map_for_each (&stacks, each)
            most = each->count > most->count ? each : most;
        *kept = *most;
        most->count *= most == kept;
    }
    map_clear(&stacks, NULL);
    return stack;
}

static bool stands_out(const struct finder *finder, const struct suspect *suspect)
{
    bool is_users = suspect->path.is_users;

    for (size_t i = suspect->pile; i < suspect->path.count; i++)
        is_users |= suspect->path.steps[i]->type && suspect->path.steps[i]->type->is_users;
    if (suspect->unloaded > 0)
        return true;
    if (finder->compares)
        return suspect->weight >= (is_users ? LEAST_GROWTH : LEAST_FRAMEWORK_GROWTH);
    return suspect->weight >= LEAST_BYTES &&
           (suspect->leak || (uint64_t)suspect->weight >= finder->snapshot->total.all.bytes / LEAST_SHARE);
}

static int compare_suspects(const void *a, const void *b)
{
    const struct suspect *first = a;
    const struct suspect *second = b;

    return descending_signed(first->weight, second->weight) ?: strcmp(first->owner, second->owner);
}

/* The last place is kept for an unloaded context, since most of what that holds is not on the heap. */
static bool choose(struct finder *finder, struct suspects *suspects)
{
    bool has_context = false;

    for (size_t i = 0; i < finder->candidate_count; i++)
        if (!sum_up(finder, &finder->candidates[i]) ||
            (finder->candidates[i].pinned > 0 && !find_pin_stacks(finder, &finder->candidates[i])))
            return false;
    qsort(finder->candidates, finder->candidate_count, sizeof(*finder->candidates), compare_suspects);
    for (struct suspect *next = finder->candidates; next < finder->candidates + finder->candidate_count;
         next++) {
        if (suspects->count == MAX_SUSPECTS && next->unloaded > 0 && !has_context)
            free(suspects->items[--suspects->count].owner);
        if (suspects->count == MAX_SUSPECTS || !stands_out(finder, next))
            continue;
        has_context |= next->unloaded > 0;
        suspects->items[suspects->count++] = *next;
        next->owner = NULL;
    }
    return true;
}

static bool find_type_owners(const struct finder *finder, struct map *owners)
{
    for (size_t i = 0; finder->compares && i < finder->step_count; i++) {
        const struct path_step *step = finder->steps[i];
        struct type_owner *most;

        if (finder->growth[step->number].bytes <= 0)
            continue;
        most = map_get_key(owners, step->name, strlen(step->name) + 1, sizeof(*most));
        if (!most)
            return false;
        if (finder->growth[step->number].bytes > most->bytes)
            *most = (struct type_owner){finder->steps[finder->places[step->number].pile - 1], step,
                                        finder->growth[step->number].bytes};
    }
    return true;
}

int suspects_find(struct suspects *suspects, const struct snapshot *snapshot, const struct snapshot *older)
{
    const struct paths *paths = &snapshot->holders.paths;
    SCOPED_MEMORY struct step_growth *growth = step_growth_find(snapshot, older);
    SCOPED_MEMORY struct place *places = array_new(paths->steps.count + 1, sizeof(*places));
    SCOPED_MEMORY struct suspect *candidates = array_new(MAX_PILES, sizeof(*candidates));
    struct finder finder = {snapshot, paths->steps.items, paths->steps.count, growth,
                            places,   older != NULL,      candidates,         0};
    bool found;

    if (!growth || !places || !candidates)
        return -ENOMEM;
    suspects->are_of_growth = finder.compares;
    find_crowds(&finder);
    weigh(&finder);
    found =
        add_piles(&finder) && choose(&finder, suspects) && find_type_owners(&finder, &suspects->type_owners);
    for (size_t i = 0; i < finder.candidate_count; i++)
        free(candidates[i].owner);
    return found ? 0 : -ENOMEM;
}

char *suspects_owner_of_type(const struct suspects *suspects, const char *type_name)
{
    const struct type_owner *most = map_find_key(&suspects->type_owners, type_name, strlen(type_name) + 1);
    struct owned_path path;

    if (!most)
        return NULL;
    owners_find(&path, most->pile, most->step);
    return owner_name(&path);
}

void suspects_free(struct suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++)
        free(suspects->items[i].owner);
    map_clear(&suspects->type_owners, NULL);
}
