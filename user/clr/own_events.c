#include "clr/own_events.h"

#include <errno.h>

int emit_event(struct event_origin origin, enum event_key key, struct buffer *payload)
{
    struct event_type type = event_type_of(PROVIDER_GCTRACE, (uint16_t)key, 0, LEVEL_INFORMATIONAL, 0);
    struct event event = {
        .type = &type,
        .pid = origin.pid,
        .tid = origin.tid,
        .time_ns = origin.time_ns,
        .payload = {cursor_over(payload->bytes, payload->size), sizeof(void *)},
    };
    int result = payload->failed ? -ENOMEM : origin.sink->take(origin.sink->context, &event);

    buffer_free(payload);
    return result;
}

int emit_process(struct event_origin origin, const struct description *description)
{
    struct buffer payload = {0};

    buffer_utf16(&payload, description->command);
    buffer_utf16(&payload, description->runtime_version);
    buffer_u32(&payload, description->mode);
    buffer_u32(&payload, description->server_heaps);
    buffer_u32(&payload, description->evidence_kinds);
    buffer_u32(&payload, description->missing_evidence);
    buffer_utf16(&payload, description->name ?: "");
    buffer_utf16(&payload, description->container ?: "");
    buffer_utf16(&payload, description->container_name ?: "");
    buffer_utf16(&payload, description->pod ?: "");
    buffer_utf16(&payload, description->namespace ?: "");
    buffer_u32(&payload, description->cpus);
    buffer_u32(&payload, description->cpu_limit_millicores);
    buffer_u64(&payload, description->memory_limit_bytes);
    return emit_event(origin, EVENT_Process, &payload);
}

static int emit_u64(struct event_origin origin, enum event_key key, uint64_t value)
{
    struct buffer payload = {0};

    buffer_u64(&payload, value);
    return emit_event(origin, key, &payload);
}

int emit_lost(struct event_origin origin, uint64_t count)
{
    return emit_u64(origin, EVENT_Lost, count);
}

int emit_clock_step(struct event_origin origin, uint64_t lead_ns)
{
    return emit_u64(origin, EVENT_ClockStep, lead_ns);
}

int emit_gaps(struct event_origin origin, uint64_t count, uint64_t duration_ns)
{
    struct buffer payload = {0};

    buffer_u64(&payload, count);
    buffer_u64(&payload, duration_ns);
    return emit_event(origin, EVENT_Gaps, &payload);
}

int emit_runtime_state(struct event_origin origin, const struct provider_state *state)
{
    struct buffer payload = {0};

    buffer_u64(&payload, state->enabled ? state->keywords : 0);
    buffer_u32(&payload, state->enabled ? provider_level(state) : 0);
    return emit_event(origin, EVENT_RuntimeState, &payload);
}

int emit_number(struct event_origin origin, enum event_key key, uint32_t number)
{
    struct buffer payload = {0};

    buffer_u32(&payload, number);
    return emit_event(origin, key, &payload);
}

int emit_type_arguments(struct event_origin origin, uint64_t address, const char *names)
{
    struct buffer payload = {0};

    buffer_u64(&payload, address);
    buffer_utf16(&payload, names);
    return emit_event(origin, EVENT_TypeArguments, &payload);
}

int emit_end(struct event_origin origin, uint64_t filtered, enum tail tail, bool oom_killed)
{
    struct buffer payload = {0};

    buffer_u64(&payload, filtered);
    buffer_u32(&payload, tail);
    buffer_u32(&payload, oom_killed);
    return emit_event(origin, EVENT_End, &payload);
}
