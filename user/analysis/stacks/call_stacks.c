#include "analysis/stacks/call_stacks.h"

#include <errno.h>
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_REMEMBERED 200000

/* Its key is its calls, as pointers. */
struct call_stack {
    uint64_t first_ns;
};

struct native_code {
    const char *name;
    const char *library;
    const char *build_id;
    uint64_t offset;
};

struct call_key {
    uint64_t address; /* within the instruction */
    const struct method *method;
    const struct native_code *native;
};

/* A place from which code calls. Its key is a struct call_key. */
struct call {
    const char *file;
    uint32_t line;
    /* Once it has been named. */
    enum frame_role role;
    struct place *place;
};

static struct call *call_at(struct call_stacks *stacks, struct call_key key)
{
    return map_get_key(&stacks->calls, &key, sizeof(key), sizeof(struct call));
}

static const struct call_key *key_of(const struct call *call)
{
    return map_key_of(call, &(size_t){0});
}

static const char *keep(struct call_stacks *stacks, struct utf16 text)
{
    return arena_keep_text(&stacks->identities.arena, text_from_utf16(text));
}

static int take_native_frame(struct call_stacks *stacks, struct clr_NativeFrame given)
{
    struct arena *arena = &stacks->identities.arena;
    struct native_code **current = map_get(&stacks->native_code, given.Address, sizeof(void *));
    struct native_code *code = arena_alloc(arena, sizeof(*code));
    SCOPED_MEMORY char *symbol = text_from_utf16(given.Symbol);
    char *name;

    if (!current || !code || !symbol)
        return -ENOMEM;
    *code =
        (struct native_code){NULL, keep(stacks, given.Library), keep(stacks, given.BuildId), given.Offset};
    if (arena->failed ||
        (*symbol ? asprintf(&name, "%s!%s", basename(code->library), symbol)
                 : asprintf(&name, "%s+0x%" PRIx64, basename(code->library), code->offset)) < 0 ||
        !(code->name = arena_keep_text(arena, name)))
        return -ENOMEM;
    stacks->native_changes += *current != NULL;
    *current = code;
    return 0;
}

static int take_line(struct call_stacks *stacks, struct clr_SourceLine given)
{
    const struct method *method = identities_method_at(&stacks->identities, given.Address - 1);
    struct call *call = call_at(stacks, (struct call_key){given.Address - 1, method, NULL});

    if (!call)
        return -ENOMEM;
    call->file = keep(stacks, given.File);
    call->line = given.Line;
    return call->file ? 0 : -ENOMEM;
}

int call_stacks_take(struct call_stacks *stacks, const struct event *event)
{
    bool has_room = !identities_are_full(&stacks->identities);

    if (event->type->key == EVENT_NativeFrame && has_room)
        return take_native_frame(stacks, FIELDS_OF(NativeFrame, event));
    if (event->type->key == EVENT_SourceLine && has_room)
        return take_line(stacks, FIELDS_OF(SourceLine, event));
    return identities_take(&stacks->identities, event) ?: universal_take(&stacks->universal, event);
}

static const struct call_stack *resolve(struct call_stacks *stacks, const struct event *event)
{
    const struct call *calls[MAX_FRAMES];
    size_t depth = 0;
    struct call_stack *stack;

    for (struct cursor bytes = event->stack;
         bytes.left && depth < MAX_FRAMES && map_count(&stacks->calls) < MAX_STACKS;) {
        /* A return address can be one past its method's end. */
        uint64_t address = cursor_pointer(&bytes, event->payload.pointer_size) - 1;
        const struct method *method = identities_method_at(&stacks->identities, address);
        const struct native_code *const *native = method ? NULL : map_find(&stacks->native_code, address + 1);

        if (!(calls[depth++] = call_at(stacks, (struct call_key){address, method, native ? *native : NULL})))
            return NULL;
    }
    stack = map_find_key(&stacks->stacks, calls, depth * sizeof(void *));
    if (stack)
        return stack;
    stack = map_get_key(&stacks->stacks, calls,
                        map_count(&stacks->stacks) < MAX_STACKS ? depth * sizeof(void *) : 0, sizeof(*stack));
    if (stack)
        stack->first_ns = event->time_ns;
    return stack;
}

const struct call_stack *call_stacks_of(struct call_stacks *stacks, const struct event *event)
{
    uint64_t changes = stacks->identities.changes + stacks->native_changes;
    const struct call_stack **known;

    if (stacks->changes_seen != changes || map_count(&stacks->by_address) >= MAX_REMEMBERED)
        map_clear(&stacks->by_address, NULL);
    stacks->changes_seen = changes;
    known = map_get_key(&stacks->by_address, event->stack.at, event->stack.left, sizeof(void *));
    if (known && !*known)
        *known = resolve(stacks, event);
    return known ? *known : NULL;
}

void call_stacks_finish(struct call_stacks *stacks)
{
    universal_finish(&stacks->universal);
}

/* By its assembly, since programs put their own methods into Microsoft's namespaces. */
static enum frame_code code_of(const struct call_stacks *stacks, const struct call *call, const char *name)
{
    const struct method *method = key_of(call)->method;
    const struct module *module = method ? identities_module_of(&stacks->identities, method) : NULL;
    const char *assembly = module ? text_file_name(module->path) : name;

    if (!name)
        return FRAME_MARK;
    if (method && (method->flags & (METHOD_DYNAMIC | METHOD_HELPER)))
        return FRAME_LIBRARY;
    if (!assembly_is_of_framework(assembly) && !text_after(assembly, "Interop") &&
        !text_after(assembly, "mscorlib"))
        return FRAME_USER;
    return text_after(assembly, "Microsoft.") ? FRAME_FRAMEWORK : FRAME_LIBRARY;
}

/* Returns false without memory. A call that is in no managed method of a file that says so gets no place. */
static bool name_call(struct call_stacks *stacks, struct call *call, struct profile *profile, bool raw)
{
    const struct native_code *native = key_of(call)->native;
    const char *name = key_of(call)->method ? key_of(call)->method->name : NULL;
    SCOPED_MEMORY char *source_name = NULL;

    if (native) {
        call->place = profile_place(
            profile, &(struct place){.frame = profile_frame(profile, native->name, FRAME_NATIVE),
                                     .file = native->library,
                                     .build_id = native->build_id,
                                     .number = native->offset});
        return call->place;
    }
    if (!name && !universal_name(&stacks->universal, key_of(call)->address, &name))
        return true;
    if (name && !raw) {
        call->role = frame_role_of(name);
        source_name = frame_source_name(name);
    }
    call->place = profile_place(profile, &(struct place){.frame = profile_frame(profile, source_name ?: name,
                                                                                code_of(stacks, call, name)),
                                                         .file = call->file,
                                                         .number = call->line});
    return call->place;
}

/* A loop that moves on to optimised code while it runs leaves a frame of the old code under the new. */
static bool is_left_by_replacement(const struct method *inner, const struct method *outer)
{
    return inner && outer && inner != outer && inner->id == outer->id &&
           METHOD_TIER(inner->flags) == TIER_ON_STACK_REPLACEMENT;
}

static int name_calls(struct call_stacks *stacks, const struct call_stack *stack, struct profile *profile,
                      bool raw, const struct call **named)
{
    size_t size;
    struct call *const *calls = map_key_of(stack, &size);
    const struct method *inner = NULL;
    int depth = 0;

    for (size_t i = 0; i < size / sizeof(void *); i++) {
        struct call *call = calls[i];
        struct call_key key = *key_of(call);

        if (!key.method && !key.native &&
            (key.method = identities_method_then(&stacks->identities, key.address, stack->first_ns)))
            call = call_at(stacks, key);
        if (!call || (!call->place && !name_call(stacks, call, profile, raw)))
            return -ENOMEM;
        if (call->place && !is_left_by_replacement(inner, key.method))
            named[depth++] = call;
        inner = call->place ? key.method : inner;
    }
    return depth;
}

static bool is_in_runtime(const struct call *call)
{
    return key_of(call)->native && text_after(key_of(call)->native->name, "libcoreclr.so");
}

int call_stacks_name(struct call_stacks *stacks, const struct call_stack *stack, struct profile *profile,
                     bool raw, struct place **places)
{
    const struct call *calls[MAX_FRAMES];
    int count = name_calls(stacks, stack, profile, raw, calls);
    const struct call *inner = NULL;
    int managed_depth = 0;
    int depth = 0;

    for (int i = 0; i < count; i++) {
        const struct call *call = calls[i];
        bool starts_inner = inner && inner->role == ROLE_STATE_MACHINE && call->role == ROLE_PLAIN &&
                            inner->place->frame == call->place->frame;

        /* What lies beyond only happened to finish the task that was awaited. */
        if (call->role == ROLE_RESUMER && depth) {
            places[depth] = profile_place(
                profile, &(struct place){.frame = profile_frame(profile, RESUMED_FRAME, FRAME_MARK)});
            return places[depth] ? depth + 1 : -ENOMEM;
        }
        if (call->role >= ROLE_MACHINERY || (managed_depth && is_in_runtime(call)))
            continue;
        if (!starts_inner)
            places[depth++] = call->place;
        if (!raw && key_of(call)->method)
            managed_depth = depth;
        inner = call;
    }
    /* The native code that starts a thread is the same in every stack. */
    depth = managed_depth && places[depth - 1]->frame->code == FRAME_NATIVE ? managed_depth : depth;
    if (count > 0 && !depth)
        places[depth++] = calls[0]->place;
    return count < 0 ? count : depth;
}

void call_stacks_free(struct call_stacks *stacks)
{
    map_clear(&stacks->native_code, NULL);
    map_clear(&stacks->calls, NULL);
    map_clear(&stacks->by_address, NULL);
    map_clear(&stacks->stacks, NULL);
    identities_free(&stacks->identities);
    universal_free(&stacks->universal);
}
