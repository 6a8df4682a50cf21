/* The payloads of one process's events. After a byte of flags, each event is: provider (8 bits), id (16),
 * version, thread and number of frames (8 each), size (16), nanoseconds since the last (32), the frames, and
 * the payload. */
#include "clr/own_events.h"
#include "fuzz.h"

#define FLAG_32_BITS 0x1
#define FLAG_LIVE_ALLOCATIONS 0x2

static void send_events(const struct event_sink *sink, void *context)
{
    struct cursor *input = context;
    unsigned pointer_size = cursor_u8(input) & FLAG_32_BITS ? 4 : 8;
    uint64_t time_ns = 1;
    int result = 0;

    while (input->left && !result) {
        enum provider provider = cursor_u8(input) % (PROVIDER_GCTRACE + 1);
        uint16_t id = cursor_u16(input);
        struct event_type type =
            event_type_of(provider, id, cursor_u8(input), LEVEL_INFORMATIONAL, KEYWORD_GC);
        struct event event = {.type = &type, .pid = 1, .tid = cursor_u8(input)};
        size_t frames = cursor_u8(input);
        size_t size = cursor_u16(input);

        event.time_ns = time_ns += cursor_u32(input);
        event.stack = cursor_slice(input, frames * pointer_size);
        event.payload = (struct payload){cursor_slice(input, size), pointer_size};
        result = input->failed ? 0 : sink->take(sink->context, &event);
    }
    EXPECT(!result && !emit_end((struct event_origin){sink, 1, time_ns, 0}, 0, TAIL_COMPLETE, false));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);

    through_every_output(size && (bytes[0] & FLAG_LIVE_ALLOCATIONS), send_events, &input);
    return 0;
}
