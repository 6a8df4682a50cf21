#include "symbols/live/symbolizer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/samples.h"
#include "symbols/live/native_stacks.h"
#include "symbols/live/source_lines.h"

/* A broken frame chain can give new addresses without end. */
#define MAX_VERDICTS 1000000
#define QUICK_VERDICTS 4096
#define PAGE_BITS 12
#define MAX_JITTED_PAGES (256 * 1024)

struct symbolized_process {
    uint32_t pid;
    struct process_code code;
    struct native_stacks native;
    struct source_lines lines;
    struct map verdicts;  /* address -> whether it is managed code */
    struct map described; /* the addresses of the image methods that the stream has */
    struct map modules;   /* file name -> module id */
    struct map jitted;    /* pages that got JIT code, since collectible code can be unmapped before we look */
    uint64_t recently_managed[QUICK_VERDICTS];
};

static void release(void *value)
{
    struct symbolized_process *process = value;

    native_stacks_free(&process->native);
    source_lines_free(&process->lines);
    process_code_free(&process->code);
    map_clear(&process->verdicts, NULL);
    map_clear(&process->described, NULL);
    map_clear(&process->modules, NULL);
    map_clear(&process->jitted, NULL);
}

static void forget_verdicts(struct symbolized_process *process)
{
    map_clear(&process->verdicts, NULL);
    memset(process->recently_managed, 0, sizeof(process->recently_managed));
}

static int send_method(struct symbolizer *symbolizer, struct symbolized_process *process,
                       const struct event *cause, const struct image_method *found)
{
    const struct r2r_method *method = &found->method;
    const uint64_t *module = map_find_key(&process->modules, found->file->name, strlen(found->file->name));
    struct event_type type = event_type_of(PROVIDER_RUNTIME, (uint16_t)EVENT_MethodLoadVerbose, 1,
                                           LEVEL_INFORMATIONAL, KEYWORD_JIT);
    struct event event = {.type = &type, .pid = cause->pid, .tid = cause->tid, .time_ns = cause->time_ns};
    __attribute__((cleanup(buffer_free))) struct buffer payload = {0};

    buffer_u64(&payload, found->address); /* for want of the runtime's id */
    buffer_u64(&payload, module ? *module : 0);
    buffer_u64(&payload, found->address);
    buffer_u32(&payload, method->size);
    buffer_u32(&payload, method->token);
    buffer_u32(&payload, METHOD_FROM_IMAGE | METHOD_JITTED | (method->generic ? METHOD_GENERIC : 0));
    buffer_utf16(&payload, method->owner);
    buffer_utf16(&payload, method->name);
    buffer_utf16(&payload, "");
    buffer_u16(&payload, 0);
    event.payload = (struct payload){cursor_over(payload.bytes, payload.size), sizeof(uint64_t)};
    return payload.failed ? -ENOMEM : symbolizer->sink.take(symbolizer->sink.context, &event);
}

static int describe_image_method(struct symbolizer *symbolizer, struct symbolized_process *process,
                                 const struct event *cause, uint64_t address)
{
    struct image_method found;
    int result = 0;

    if (!code_map_method(&process->code.map, address, &found))
        return 0;
    if (!map_find(&process->described, found.address))
        result = map_get(&process->described, found.address, 1)
                     ? send_method(symbolizer, process, cause, &found)
                     : -ENOMEM;
    r2r_method_free(&found.method);
    return result;
}

/* Returns whether the address is managed code, or what the sink does if that fails. */
static int judge(struct symbolizer *symbolizer, struct symbolized_process *process, const struct event *event,
                 uint64_t address)
{
    bool *verdict = map_find(&process->verdicts, address);
    enum code_kind kind;
    int result;

    if (verdict && *verdict)
        return true;
    kind = code_map_kind(&process->code.map, address);
    if (kind == CODE_NONE && map_find(&process->jitted, address >> PAGE_BITS))
        return true;
    if (verdict && (kind == CODE_NONE || kind == CODE_NATIVE))
        return false;
    if (kind == CODE_NONE && process_code_look_again(&process->code, event)) {
        kind = code_map_kind(&process->code.map, address);
        if (kind == CODE_NONE)
            process_code_note_vain_look(&process->code);
    }
    /* The mappings may be older than the code, which load events can still name. */
    if (kind == CODE_NONE && (process->code.gone || process->code.refreshed_ns <= event->time_ns))
        return true;
    /* A return address can be one past its method's end. */
    result = kind == CODE_IMAGE ? describe_image_method(symbolizer, process, event, address - 1) : 0;
    if (map_count(&process->verdicts) == MAX_VERDICTS)
        forget_verdicts(process);
    verdict = map_get(&process->verdicts, address, sizeof(*verdict));
    if (result || !verdict)
        return result ? result : -ENOMEM;
    *verdict = kind == CODE_GENERATED || kind == CODE_IMAGE;
    if (*verdict)
        process->recently_managed[address % QUICK_VERDICTS] = address;
    return *verdict;
}

static struct event_origin origin_of(const struct symbolizer *symbolizer, const struct event *event)
{
    return (struct event_origin){&symbolizer->sink, event->pid, event->time_ns, 0};
}

/* Returns whether the frame stays in its stack, or what the sink does if that fails. */
static int describe_frame(struct symbolizer *symbolizer, struct symbolized_process *process,
                          const struct event *event, uint64_t address, bool is_innermost)
{
    bool is_site = is_innermost && symbolizer->profiles;
    bool is_sample = is_allocation_sample(event->type->key);
    struct utf16 allocated = {0};
    int managed;

    if (event->type->key == EVENT_NativeAllocation &&
        code_map_kind(&process->code.map, address - 1) == CODE_NATIVE)
        return native_stacks_describe(&process->native, &process->code.map, origin_of(symbolizer, event),
                                      address)
                   ?: true;
    if (address && process->recently_managed[address % QUICK_VERDICTS] == address && !is_site)
        return true;
    managed = judge(symbolizer, process, event, address);
    /* A site's line depends on the type that it allocates, which a GC that it sets off does not tell. */
    if (managed <= 0 || !symbolizer->profiles ||
        (is_site && !is_sample && event->type->key != EVENT_NativeAllocation))
        return managed;
    if (is_site && is_sample)
        allocated = allocation_sample_read(event->type->key, &event->payload).type_name;
    return source_lines_note(&process->lines, &process->code, origin_of(symbolizer, event), address,
                             allocated)
               ?: true;
}

static int send_with_stack(struct symbolizer *symbolizer, struct symbolized_process *process,
                           const struct event *event)
{
    uint64_t frames[MAX_FRAMES];
    struct event filtered = *event;
    size_t count = 0;

    for (struct cursor stack = event->stack; stack.left && count < MAX_FRAMES;) {
        int stays = describe_frame(symbolizer, process, event, frames[count] = cursor_u64(&stack), !count);

        if (stays < 0)
            return stays;
        count += (size_t)stays;
    }
    filtered.stack = cursor_over(frames, count * sizeof(*frames));
    return symbolizer->sink.take(symbolizer->sink.context, &filtered);
}

static int send_native_sample(struct symbolizer *symbolizer, struct symbolized_process *process,
                              const struct event *copy)
{
    struct event_type type =
        event_type_of(PROVIDER_GCTRACE, (uint16_t)EVENT_NativeAllocation, 0, LEVEL_INFORMATIONAL, 0);
    struct event event = {.type = &type, .pid = copy->pid, .tid = copy->tid, .time_ns = copy->time_ns};
    __attribute__((cleanup(buffer_free))) struct buffer payload = {0};
    struct native_sample sample;

    /* Until the library has said where it is, the mappings that malloc makes cannot be told from others. */
    if (!process->native.probe_library ||
        !native_stacks_unwind(&process->native, &process->code, copy, &sample))
        return 0;
    buffer_u32(&payload, sample.record.function);
    buffer_u32(&payload, sample.record.id);
    buffer_u64(&payload, sample.record.address);
    buffer_u64(&payload, sample.record.size);
    buffer_u64(&payload, sample.record.allocated.bytes);
    event.payload = (struct payload){cursor_over(payload.bytes, payload.size), sizeof(uint64_t)};
    event.stack = cursor_over(sample.frames, sample.depth * sizeof(*sample.frames));
    return payload.failed ? -ENOMEM : send_with_stack(symbolizer, process, &event);
}

static int note_module(struct symbolized_process *process, const struct event *event)
{
    struct clr_Module module = FIELDS_OF(Module, event);
    SCOPED_MEMORY char *path = text_from_utf16(module.ModuleILPath);
    const char *name = path ? basename(path) : NULL;
    uint64_t *id = name ? map_get_key(&process->modules, name, strlen(name), sizeof(*id)) : NULL;

    if (!id)
        return -ENOMEM;
    *id = module.ModuleID;
    /* Now, while the process is likely to live, so that its image can be read when it is needed. */
    if (event->type->key == EVENT_ModuleLoad)
        process_code_catch_up(&process->code, event);
    return 0;
}

static int note_jitted(struct symbolized_process *process, const struct event *event)
{
    struct clr_MethodVerbose method = FIELDS_OF(MethodVerbose, event);
    uint64_t first = method.MethodStartAddress >> PAGE_BITS;

    if (map_count(&process->jitted) > MAX_JITTED_PAGES)
        map_clear(&process->jitted, NULL);
    for (uint64_t i = 0; i <= (method.MethodSize % MAX_METHOD_BYTES >> PAGE_BITS) + 1; i++)
        if (!map_get(&process->jitted, first + i, 1))
            return -ENOMEM;
    return 0;
}

/* The rundown does not give a method's own type arguments, but for precompiled code the image does. */
static int send_rundown_method(struct symbolizer *symbolizer, struct symbolized_process *process,
                               const struct event *event)
{
    struct clr_MethodVerbose method = FIELDS_OF(MethodVerbose, event);
    const struct event_type *given = event->type;
    struct event_type type = event_type_of(PROVIDER_RUNDOWN, (uint16_t)EVENT_MethodDCStartVerbose,
                                           given->version, given->level, given->keywords);
    struct event relabelled = *event;
    struct image_method found;
    int result;

    relabelled.type = &type;
    result = symbolizer->sink.take(symbolizer->sink.context, &relabelled);
    if (result || !symbolizer->type_arguments ||
        (method.MethodFlags & (METHOD_JITTED | METHOD_GENERIC)) != METHOD_GENERIC)
        return result;
    if (code_map_kind(&process->code.map, method.MethodStartAddress) == CODE_NONE)
        process_code_catch_up(&process->code, event);
    if (!code_map_method(&process->code.map, method.MethodStartAddress, &found))
        return 0;
    result = emit_type_arguments(origin_of(symbolizer, event), found.address, found.method.arguments);
    r2r_method_free(&found.method);
    return result;
}

static int take_event(void *context, const struct event *event)
{
    struct symbolizer *symbolizer = context;
    struct symbolized_process *process = map_get(&symbolizer->processes, event->pid, sizeof(*process));
    uint32_t key = event->type->key;
    int result;

    if (!process)
        return -ENOMEM;
    if (!process->pid)
        code_map_open(&process->code.map, (pid_t)(process->pid = event->pid), symbolizer->profiles);
    result = process_code_take(&process->code, event);
    if (!result && process->lines.waiting.count)
        result = source_lines_retry(&process->lines, &process->code, origin_of(symbolizer, event),
                                    key == EVENT_Rundown || key == EVENT_End);
    if (result)
        return result;
    if (key == EVENT_STACK_COPY)
        return send_native_sample(symbolizer, process, event);
    if (key == EVENT_MethodDCEndVerbose)
        return send_rundown_method(symbolizer, process, event);
    if (key == EVENT_ModuleLoad || key == EVENT_ModuleDCEnd)
        result = note_module(process, event);
    process->native.has_rundown |= key == EVENT_Rundown;
    if (key == EVENT_NativeSampling)
        process->native.probe_library = FIELDS_OF(NativeSampling, event).ProbeAddress;
    if (key == EVENT_MethodLoadVerbose)
        result = note_jitted(process, event);
    if (key == EVENT_End) {
        release(process);
        map_remove(&symbolizer->processes, process);
    } else if (!result && event->stack.left) {
        return send_with_stack(symbolizer, process, event);
    }
    return result ? result : symbolizer->sink.take(symbolizer->sink.context, event);
}

struct event_sink symbolizer_sink(struct symbolizer *symbolizer)
{
    return (struct event_sink){take_event, symbolizer};
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    map_clear(&symbolizer->processes, release);
}
