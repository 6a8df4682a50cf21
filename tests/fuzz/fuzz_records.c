/* The ring records of one target, as the agent takes them: whatever they are, it must go on, and its capture
 * must open whole. Each is a kind (8 bits), a size (16), a watermark (64), and that many bytes. */
#include "agent/history.h"
#include "base/scope.h"
#include "base/util.h"
#include "format/prometheus/metrics.h"
#include "fuzz.h"
#include "nettrace/writer.h"
#include "source/file/file_source.h"

struct scene {
    struct history history;
    uint64_t events;
};

static int keep(void *context, const struct process_result *process, const struct event *event)
{
    struct scene *scene = context;

    (void)process;
    scene->events += event_provider(event->type) != PROVIDER_GCTRACE;
    return history_add(&scene->history, event);
}

static int count_event(void *count, const struct event *event)
{
    *(uint64_t *)count += event_provider(event->type) != PROVIDER_GCTRACE;
    return 0;
}

static void check_capture(const struct scene *scene)
{
    SCOPED_FD int fd = file_of("", 0);
    struct writer writer;
    struct event_sink sink = writer_sink(&writer);
    uint64_t events = 0;

    EXPECT(!writer_open(&writer, fd, 1, history_start_ns(&scene->history)));
    EXPECT(!history_replay(&scene->history, 1, &sink) && !writer_finish(&writer));
    writer_free(&writer);
    lseek(fd, 0, SEEK_SET);
    EXPECT(file_source_read(fd, "capture", &(struct event_sink){count_event, &events}, &(struct error){0}) ==
           SOURCE_ENDED);
    EXPECT(events == scene->events);
}

/* The kernel sends these whole. Small numbers stand for addresses in the C library, which has rules to unwind
 * by. */
static struct cursor as_stack(struct cursor bytes, struct stack_record *stack)
{
    uint64_t *words = (uint64_t *)stack->bytes;

    memset(stack, 0, sizeof(*stack));
    memcpy(stack, bytes.at, min_u64(bytes.left, sizeof(*stack)));
    stack->ip += (uintptr_t)getpid;
    for (size_t i = 0; i < sizeof(stack->bytes) / sizeof(*words); i++)
        words[i] += words[i] && words[i] <= UINT16_MAX ? (uintptr_t)getpid : 0;
    return cursor_over(stack, sizeof(*stack));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const enum ring_kind kinds[] = {RING_BATCH, RING_PAUSE, RING_STACK};
    static struct stack_record stack;
    struct scene scene = {0};
    struct metrics metrics = {0};
    struct observer observers[] = {metrics_observer(&metrics), {.event = keep, .context = &scene}};
    struct analysis analysis = {0};
    struct event_sink sink = analysis_sink(&analysis);
    struct lone_link lone;

    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        analysis_observe(&analysis, &observers[i]);
    lone_link_open(&lone, &sink, -1);
    for (struct cursor input = cursor_over(bytes, size); input.left;) {
        struct ring_header header = {.kind = kinds[cursor_u8(&input) % ARRAY_SIZE(kinds)],
                                     .size = cursor_u16(&input)};
        struct cursor record;

        header.watermark_ns = cursor_u64(&input);
        record = cursor_slice(&input, header.size);
        if (!input.failed)
            EXPECT(!link_take_record(&lone.link, RING_GC, &header,
                                     header.kind == RING_STACK ? as_stack(record, &stack) : record));
        EXPECT(!link_advance(&lone.link));
    }
    EXPECT(!link_finish(&lone.link));
    check_capture(&scene);
    link_free(&lone.link);
    history_free(&scene.history);
    analysis_free(&analysis);
    metrics_free(&metrics);
    return 0;
}
