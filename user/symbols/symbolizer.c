#include "symbols/symbolizer.h"

#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/own_events.h"
#include "symbols/code_map.h"
#include "symbols/identities.h"

/* A broken frame chain can give new addresses without end. */
#define MAX_VERDICTS 1000000
/* After a look at the mappings that found nothing new, the next waits this long. */
#define REFRESH_PAUSE_NS (50 * NS_PER_MS)
#define QUICK_VERDICTS 4096
#define PAGE_BITS 12
#define MAX_JITTED_PAGES (256 * 1024)

struct symbolized_process {
    uint32_t pid;
    struct code_map code;
    uint64_t refreshed_ns; /* on the clock of events */
    uint64_t wall_lead_ns; /* how far steps have put the wall clock ahead of that */
    uint64_t next_refresh_ns;
    bool gone;
    struct map verdicts;  /* address -> whether it is managed code */
    struct map described; /* the addresses of the image methods that the stream has */
    struct map modules;   /* file name -> module id */
    struct map jitted;    /* pages that got JIT code, since collectible code can be unmapped before we look */
    uint64_t recently_managed[QUICK_VERDICTS];
};

static void release(void *value)
{
    struct symbolized_process *process = value;

    code_map_close(&process->code);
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

/* Makes the mappings at least as new as the event, if the process still lives. */
static void catch_up(struct symbolized_process *process, const struct event *event)
{
    if (process->gone || process->refreshed_ns > event->time_ns)
        return;
    process->refreshed_ns = clock_ns(CLOCK_REALTIME) - process->wall_lead_ns;
    process->gone = !code_map_refresh(&process->code);
}

static int send_method(struct symbolizer *symbolizer, struct symbolized_process *process,
                       const struct event *cause, const struct image_method *found)
{
    const struct r2r_method *method = &found->method;
    const uint64_t *module = map_find_key(&process->modules, found->file_name, strlen(found->file_name));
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

    if (!code_map_method(&process->code, address, &found))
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
    kind = code_map_kind(&process->code, address);
    if (kind == CODE_NONE && map_find(&process->jitted, address >> PAGE_BITS))
        return true;
    if (verdict && (kind == CODE_NONE || kind == CODE_NATIVE))
        return false;
    if (kind == CODE_NONE && monotonic_ns() >= process->next_refresh_ns) {
        catch_up(process, event);
        kind = code_map_kind(&process->code, address);
        if (kind == CODE_NONE)
            process->next_refresh_ns = monotonic_ns() + REFRESH_PAUSE_NS;
    }
    /* The mappings may be older than the code, which load events can still name. */
    if (kind == CODE_NONE && (process->gone || process->refreshed_ns <= event->time_ns))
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

static int send_with_stack(struct symbolizer *symbolizer, struct symbolized_process *process,
                           const struct event *event)
{
    uint64_t frames[MAX_FRAMES];
    struct event filtered = *event;
    size_t count = 0;

    for (struct cursor stack = event->stack; stack.left && count < MAX_FRAMES;) {
        uint64_t address = frames[count] = cursor_u64(&stack);
        int managed = address && process->recently_managed[address % QUICK_VERDICTS] == address
                          ? 1
                          : judge(symbolizer, process, event, address);

        if (managed < 0)
            return managed;
        count += (size_t)managed;
    }
    filtered.stack = cursor_over(frames, count * sizeof(*frames));
    return symbolizer->sink.take(symbolizer->sink.context, &filtered);
}

static int note_module(struct symbolized_process *process, const struct event *event)
{
    struct payload payload = event->payload;
    struct clr_Module module = clr_read_Module(&payload);
    SCOPED_MEMORY char *path = text_from_utf16(module.ModuleILPath);
    const char *name = path ? basename(path) : NULL;
    uint64_t *id = name ? map_get_key(&process->modules, name, strlen(name), sizeof(*id)) : NULL;

    if (!id)
        return -ENOMEM;
    *id = module.ModuleID;
    /* Now, while the process is likely to live, so that its image can be read when it is needed. */
    if (event->type->key == EVENT_ModuleLoad)
        catch_up(process, event);
    return 0;
}

static int note_jitted(struct symbolized_process *process, const struct event *event)
{
    struct payload payload = event->payload;
    struct clr_MethodVerbose method = clr_read_MethodVerbose(&payload);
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
    struct payload payload = event->payload;
    struct clr_MethodVerbose method = clr_read_MethodVerbose(&payload);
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
    if (code_map_kind(&process->code, method.MethodStartAddress) == CODE_NONE)
        catch_up(process, event);
    if (!code_map_method(&process->code, method.MethodStartAddress, &found))
        return 0;
    result = emit_type_arguments((struct event_origin){&symbolizer->sink, event->pid, event->time_ns, 0},
                                 found.address, found.method.arguments);
    r2r_method_free(&found.method);
    return result;
}

static int take_event(void *context, const struct event *event)
{
    struct symbolizer *symbolizer = context;
    struct symbolized_process *process = map_get(&symbolizer->processes, event->pid, sizeof(*process));
    struct payload payload = event->payload;
    uint32_t key = event->type->key;
    int result = 0;

    if (!process)
        return -ENOMEM;
    if (!process->pid)
        code_map_open(&process->code, (pid_t)(process->pid = event->pid));
    if (key == EVENT_MethodDCEndVerbose)
        return send_rundown_method(symbolizer, process, event);
    if (key == EVENT_ModuleLoad || key == EVENT_ModuleDCEnd)
        result = note_module(process, event);
    if (key == EVENT_ClockStep)
        process->wall_lead_ns = clr_read_ClockStep(&payload).LeadNs;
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
