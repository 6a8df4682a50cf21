#include "source/evidence/late_stacks.h"

#include <utlist.h>

#include "base/scope.h"
#include "base/util.h"
#include "symbols/identities.h"

#define MAX_STACKS_HELD 256
#define MAX_KNOWN_METHODS 1024
#define REFRESH_PAUSE_NS (50 * NS_PER_MS)
#define ANSWER_WAIT_NS (10 * NS_PER_S)
#define CODE_LIFE_NS (20 * NS_PER_S)

struct known_method {
    struct found_method found;
    uint64_t serial; /* of the only pause for which it holds, unless it is lasting */
};

static void drop_oldest(struct late_stacks *stacks)
{
    struct late_stack *oldest = stacks->list;

    DL_DELETE(stacks->list, oldest);
    free(oldest->copy);
    free(oldest);
    stacks->count--;
}

static void close_code(struct late_stacks *stacks)
{
    if (!stacks || !stacks->has_code)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(stacks->readers->open); i++)
        if (stacks->readers->open[i] == stacks)
            stacks->readers->open[i] = NULL;
    unwinder_free(&stacks->unwinder);
    code_map_close(&stacks->code);
    stacks->has_code = false;
}

static struct code_map *code_of(struct late_stacks *stacks)
{
    struct late_stacks **open = stacks->readers->open;
    size_t place = 0;

    if (stacks->has_code)
        return &stacks->code;
    for (size_t i = 1; open[place] && i < ARRAY_SIZE(stacks->readers->open); i++)
        if (!open[i] || open[i]->refreshed_ns < open[place]->refreshed_ns)
            place = i;
    close_code(open[place]);
    open[place] = stacks;
    code_map_open(&stacks->code, stacks->pid, false);
    stacks->has_code = true;
    stacks->refreshed_ns = monotonic_ns();
    return &stacks->code;
}

void code_readers_sweep(struct code_readers *readers)
{
    for (size_t i = 0; i < ARRAY_SIZE(readers->open); i++)
        if (readers->open[i] && monotonic_ns() > readers->open[i]->refreshed_ns + CODE_LIFE_NS)
            close_code(readers->open[i]);
}

static void release_method(void *method)
{
    free(((struct known_method *)method)->found.name);
}

static void forget_names(struct late_stacks *stacks)
{
    map_clear(&stacks->methods, release_method);
    map_clear(&stacks->asked, NULL);
}

/* Takes over the name. */
static const struct found_method *remember(struct late_stacks *stacks, struct known_method method)
{
    struct known_method *kept = map_count(&stacks->methods) < 2 * (size_t)MAX_KNOWN_METHODS
                                    ? map_get(&stacks->methods, method.found.address, sizeof(*kept))
                                    : NULL;

    release_method(kept ? kept : &method);
    if (!kept)
        return NULL;
    *kept = method;
    return &kept->found;
}

static const struct found_method *method_at(struct late_stacks *stacks, uint64_t serial, uint64_t address)
{
    const struct known_method *known;
    struct image_method in_image;
    /* The runtime uses no precompiled code that can be unloaded. */
    struct found_method method = {.lasting = true};

    map_for_each (&stacks->methods, known)
        if (address - known->found.address < known->found.size &&
            (known->found.lasting || known->serial == serial))
            return &known->found;
    if (!code_map_method(code_of(stacks), address, &in_image))
        return NULL;
    method.address = in_image.address;
    method.size = in_image.method.size;
    if (asprintf(&method.name, "%s.%s", in_image.method.owner, in_image.method.name) < 0)
        method.name = NULL;
    r2r_method_free(&in_image.method);
    code_map_read(code_of(stacks), method.address, method.prologue, sizeof(method.prologue));
    return remember(stacks, (struct known_method){method, serial});
}

struct unwinding {
    struct late_stacks *stacks;
    const struct late_stack *stack;
};

static bool find_shape(void *context, uint64_t address, struct frame_shape *shape)
{
    const struct unwinding *unwinding = context;
    const struct found_method *method = method_at(unwinding->stacks, unwinding->stack->serial, address);

    /* A thread that was within the prologue has run only the part before the address. */
    if (method)
        *shape =
            prologue_read(cursor_over(method->prologue, min_u64(address - method->address, PROLOGUE_BYTES)));
    if (method && shape->kind == FRAME_REPLACING)
        shape->bytes = method->frame_bytes;
    return method;
}

/* Each method that becomes known can uncover its caller, so this is done again after each answer. */
static void find_frames(struct late_stacks *stacks, struct late_stack *stack)
{
    struct shape_source shapes = {find_shape, &(struct unwinding){stacks, stack}};
    const struct stack_record *record = stack->copy;

    if (record) {
        struct stack_copy copy = {record->ip + 1, record->sp, record->fp, record->link,
                                  cursor_over(record->bytes, min_u64(record->size, sizeof(record->bytes)))};

        stack->depth = (uint32_t)unwind(&stacks->unwinder, code_of(stacks), shapes, &copy, stack->frames,
                                        ARRAY_SIZE(stack->frames));
    }
    stack->answers_seen = stacks->answers;
}

void late_stacks_add(struct late_stacks *stacks, pid_t pid, const struct stack_record *record)
{
    struct late_stack *stack = calloc(1, sizeof(*stack));

    if (!stack)
        return;
    stacks->pid = pid;
    if (stacks->has_code && monotonic_ns() > stacks->refreshed_ns + REFRESH_PAUSE_NS) {
        code_map_refresh(&stacks->code);
        stacks->refreshed_ns = monotonic_ns();
    }
    if (!stacks->asked_ns && map_count(&stacks->methods) + map_count(&stacks->asked) >= MAX_KNOWN_METHODS)
        forget_names(stacks);
    stack->serial = record->serial;
    stack->tid = record->tid;
    stack->copy = malloc(sizeof(*record));
    if (stack->copy)
        *stack->copy = *record;
    find_frames(stacks, stack);
    DL_APPEND(stacks->list, stack);
    if (++stacks->count > MAX_STACKS_HELD)
        drop_oldest(stacks);
}

struct late_stack *late_stacks_find(struct late_stacks *stacks, uint64_t serial, uint32_t tid)
{
    struct late_stack *stack;

    DL_FOREACH (stacks->list, stack)
        if (stack->serial == serial && stack->tid == tid)
            break;
    /* Once the process has gone, its code cannot be opened again. */
    if (stack && stack->answers_seen != stacks->answers && code_of(stacks)->count)
        find_frames(stacks, stack);
    return stack;
}

void late_stacks_drop(struct late_stacks *stacks, uint64_t serial)
{
    while (stacks->list && stacks->list->serial < serial)
        drop_oldest(stacks);
    for (struct late_stack *stack = stacks->list; stack && stack->serial == serial; stack = stack->next) {
        free(stack->copy);
        stack->copy = NULL;
    }
}

bool late_stacks_ask(struct late_stacks *stacks, const struct late_stack *stack, uint64_t began_ns,
                     const struct method_finder *finder)
{
    uint64_t addresses[MAX_LATE_FRAMES];
    size_t count = 0;

    if (stacks->asked_ns)
        return monotonic_ns() < stacks->asked_ns + ANSWER_WAIT_NS;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint64_t address = stack->frames[i] - 1;
        uint64_t *asked_for = code_map_kind(code_of(stacks), address) == CODE_GENERATED &&
                                      !method_at(stacks, stack->serial, address)
                                  ? map_get(&stacks->asked, address, sizeof(*asked_for))
                                  : NULL;

        if (asked_for && *asked_for != began_ns) {
            *asked_for = began_ns;
            addresses[count++] = address;
        }
    }
    if (!count || !finder->ask(finder->context, addresses, count, began_ns))
        return false;
    stacks->asked_ns = monotonic_ns();
    stacks->asked_serial = stack->serial;
    return true;
}

void late_stacks_take_method(struct late_stacks *stacks, struct found_method method)
{
    if (stacks->asked_ns)
        remember(stacks, (struct known_method){method, stacks->asked_serial});
    else
        free(method.name);
}

void late_stacks_end_answers(struct late_stacks *stacks)
{
    stacks->asked_ns = 0;
    stacks->answers++;
}

/* A line feed in a name would pass for the end of a frame. */
static void write_name(FILE *out, const char *name)
{
    for (; *name; name++)
        putc(*name == '\n' ? ' ' : *name, out);
}

char *late_stacks_names(struct late_stacks *stacks, const struct late_stack *stack)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (uint32_t i = 0; stack && i < stack->depth; i++) {
        const struct found_method *method = method_at(stacks, stack->serial, stack->frames[i] - 1);

        write_name(out, method && method->name && *method->name ? method->name : UNKNOWN_FRAME);
        putc('\n', out);
    }
    fclose(out);
    return text;
}

void late_stacks_free(struct late_stacks *stacks)
{
    while (stacks->list)
        drop_oldest(stacks);
    forget_names(stacks);
    close_code(stacks);
}
