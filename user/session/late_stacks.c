#include "session/late_stacks.h"

#include <sys/socket.h>
#include <utlist.h>

#include "base/scope.h"
#include "base/util.h"
#include "symbols/identities.h"

#define MAX_STACKS_HELD 1024
#define MAX_KNOWN_METHODS 1024
#define REFRESH_PAUSE_NS (50 * NS_PER_MS)
/* After the first few, rundowns take at most one part in this many of the target's time. */
#define FREE_QUESTIONS 5
#define QUESTION_DIVISOR 100
#define ANSWER_WAIT_NS (10 * NS_PER_S)
/* An address can get another method after an unload. */
#define KNOWLEDGE_LIFE_NS (60 * NS_PER_S)
#define CODE_LIFE_NS (20 * NS_PER_S)

struct known_method {
    uint64_t address;
    uint32_t size;
    char *name;
};

static void drop_oldest(struct late_stacks *stacks)
{
    struct late_stack *oldest = stacks->list;

    DL_DELETE(stacks->list, oldest);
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
    code_map_open(&stacks->code, stacks->pid);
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
    stack->serial = record->serial;
    stack->tid = record->tid;
    stack->depth = (uint32_t)unwind_managed(&stacks->unwinder, code_of(stacks), record, stack->frames,
                                            ARRAY_SIZE(stack->frames));
    DL_APPEND(stacks->list, stack);
    if (++stacks->count > MAX_STACKS_HELD)
        drop_oldest(stacks);
}

const struct late_stack *late_stacks_find(const struct late_stacks *stacks, uint64_t serial, uint32_t tid)
{
    const struct late_stack *stack;

    DL_FOREACH (stacks->list, stack)
        if (stack->serial == serial && stack->tid == tid)
            break;
    return stack;
}

void late_stacks_drop(struct late_stacks *stacks, uint64_t serial)
{
    while (stacks->list && stacks->list->serial <= serial)
        drop_oldest(stacks);
}

static const char *known_name(const struct late_stacks *stacks, uint64_t address)
{
    const struct known_method *method;

    map_for_each (&stacks->methods, method)
        if (address - method->address < method->size)
            return method->name;
    return NULL;
}

static void release_method(void *method)
{
    free(((struct known_method *)method)->name);
}

static void forget_names(struct late_stacks *stacks)
{
    map_clear(&stacks->methods, release_method);
    map_clear(&stacks->asked, NULL);
}

bool late_stacks_ask(struct late_stacks *stacks, const struct late_stack *stack, int channel)
{
    struct control_addresses question = {CONTROL_NAME, CONTROL_VERSION, {0}};
    uint64_t now_ns = monotonic_ns();
    size_t count = 0;

    if (stacks->asked_ns)
        return now_ns < stacks->asked_ns + ANSWER_WAIT_NS;
    if (stacks->questions >= FREE_QUESTIONS && now_ns < stacks->next_question_ns)
        return false;
    if (now_ns > stacks->learnt_ns + KNOWLEDGE_LIFE_NS || map_count(&stacks->methods) >= MAX_KNOWN_METHODS) {
        forget_names(stacks);
        stacks->learnt_ns = now_ns;
    }
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint64_t address = stack->frames[i] - 1;

        if (code_map_kind(code_of(stacks), address) == CODE_GENERATED && !known_name(stacks, address) &&
            !map_find(&stacks->asked, address) && map_get(&stacks->asked, address, 1))
            question.addresses[count++] = address;
    }
    if (!count || send(channel, &question, sizeof(question), MSG_NOSIGNAL) < 0)
        return false;
    stacks->questions++;
    stacks->asked_ns = now_ns;
    return true;
}

void late_stacks_take_answer(struct late_stacks *stacks, const struct control_method *answer)
{
    struct payload payload = {cursor_over(answer->payload, sizeof(answer->payload)), sizeof(uint64_t)};
    struct clr_MethodVerbose given = clr_read_MethodVerbose(&payload);
    struct known_method *method;

    if (stacks->asked_ns && answer->type == CONTROL_NAMED) {
        stacks->next_question_ns = stacks->asked_ns + (monotonic_ns() - stacks->asked_ns) * QUESTION_DIVISOR;
        stacks->asked_ns = 0;
    }
    if (!stacks->asked_ns || !given.MethodName.units ||
        map_count(&stacks->methods) >= MAX_KNOWN_METHODS + MAX_NAMED_ADDRESSES)
        return;
    method = map_get(&stacks->methods, given.MethodStartAddress, sizeof(*method));
    if (method) {
        free(method->name);
        *method = (struct known_method){given.MethodStartAddress, given.MethodSize, method_full_name(&given)};
    }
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
        struct image_method found;

        if (code_map_method(code_of(stacks), stack->frames[i] - 1, &found)) {
            write_name(out, found.method.owner);
            putc('.', out);
            write_name(out, found.method.name);
            r2r_method_free(&found.method);
        } else {
            write_name(out, known_name(stacks, stack->frames[i] - 1) ?: UNKNOWN_FRAME);
        }
        putc('\n', out);
    }
    fclose(out);
    return text;
}

void late_stacks_free(struct late_stacks *stacks)
{
    late_stacks_drop(stacks, UINT64_MAX);
    forget_names(stacks);
    close_code(stacks);
}
