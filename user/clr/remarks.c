#include "clr/remarks.h"

#include <errno.h>

int remark_send(struct remark remark, enum event_key key, struct buffer *payload)
{
    struct event_type type = event_type_of(PROVIDER_GCTRACE, (uint16_t)key, 0, LEVEL_INFORMATIONAL, 0);
    struct event event = {
        .type = &type,
        .pid = remark.pid,
        .tid = remark.tid,
        .time_ns = remark.time_ns,
        .payload = {cursor_over(payload->bytes, payload->size), sizeof(void *)},
    };
    int result = payload->failed ? -ENOMEM : remark.sink->take(remark.sink->context, &event);

    buffer_free(payload);
    return result;
}

int remark_process(struct remark remark, const struct description *description)
{
    struct buffer payload = {0};

    buffer_utf16(&payload, description->command);
    buffer_utf16(&payload, description->runtime_version);
    buffer_u32(&payload, description->mode);
    buffer_u32(&payload, description->server_heaps);
    buffer_u32(&payload, description->evidence);
    buffer_u32(&payload, description->missing_evidence);
    buffer_utf16(&payload, description->name ?: "");
    buffer_utf16(&payload, description->container ?: "");
    buffer_utf16(&payload, description->container_name ?: "");
    buffer_utf16(&payload, description->pod ?: "");
    buffer_utf16(&payload, description->namespace ?: "");
    return remark_send(remark, EVENT_Process, &payload);
}

static int remark_u64(struct remark remark, enum event_key key, uint64_t value)
{
    struct buffer payload = {0};

    buffer_u64(&payload, value);
    return remark_send(remark, key, &payload);
}

int remark_lost(struct remark remark, uint64_t count)
{
    return remark_u64(remark, EVENT_Lost, count);
}

int remark_clock_step(struct remark remark, uint64_t lead_ns)
{
    return remark_u64(remark, EVENT_ClockStep, lead_ns);
}

int remark_gaps(struct remark remark, uint64_t count, uint64_t duration_ns)
{
    struct buffer payload = {0};

    buffer_u64(&payload, count);
    buffer_u64(&payload, duration_ns);
    return remark_send(remark, EVENT_Gaps, &payload);
}

int remark_runtime_state(struct remark remark, const struct provider_state *state)
{
    struct buffer payload = {0};

    buffer_u64(&payload, state->enabled ? state->keywords : 0);
    buffer_u32(&payload, state->enabled ? provider_level(state) : 0);
    return remark_send(remark, EVENT_RuntimeState, &payload);
}

int remark_number(struct remark remark, enum event_key key, uint32_t number)
{
    struct buffer payload = {0};

    buffer_u32(&payload, number);
    return remark_send(remark, key, &payload);
}

int remark_type_arguments(struct remark remark, uint64_t address, const char *names)
{
    struct buffer payload = {0};

    buffer_u64(&payload, address);
    buffer_utf16(&payload, names);
    return remark_send(remark, EVENT_TypeArguments, &payload);
}

int remark_end(struct remark remark, uint64_t filtered, enum tail tail, bool oom_killed)
{
    struct buffer payload = {0};

    buffer_u64(&payload, filtered);
    buffer_u32(&payload, tail);
    buffer_u32(&payload, oom_killed);
    return remark_send(remark, EVENT_End, &payload);
}
