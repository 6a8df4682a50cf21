/* What the link makes of control messages, ring records and BPF's counters. */
#include "unit.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "source/usdt/link.h"

struct seen {
    uint32_t key;
    uint64_t first_word; /* of its payload */
    uint32_t next_word;
};

struct scene {
    struct link link;
    struct kernel kernel;
    struct target_slot slot;
    struct code_readers readers;
    struct event_sink sink;
    int library; /* its end of the channel */
    struct seen events[16];
    size_t count;
};

static int keep(void *context, const struct event *event)
{
    struct scene *scene = context;
    struct cursor bytes = event->payload.bytes;
    uint64_t first_word = cursor_u64(&bytes);

    assert_true(scene->count < ARRAY_SIZE(scene->events));
    scene->events[scene->count++] = (struct seen){event->type->key, first_word, cursor_u32(&bytes)};
    return 0;
}

static int tell(struct scene *scene, struct control_message message)
{
    assert_int_equal(send(scene->library, &message, sizeof(message), 0), sizeof(message));
    return link_receive(&scene->link, &(struct error){0});
}

static void steer(struct scene *scene, struct provider_state runtime)
{
    link_steer(&scene->link, (struct provider_state[PROVIDER_COUNT]){[PROVIDER_RUNTIME] = runtime});
}

static void confirm(struct scene *scene, uint64_t time_ns)
{
    tell(scene, (struct control_message){CONTROL_APPLIED, .applied = {scene->link.serial, 0, time_ns}});
}

static void open_link(struct scene *scene, struct provider_state runtime)
{
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
    *scene = (struct scene){.sink = {keep, scene}, .library = ends[1]};
    scene->link = (struct link){
        .kernel = &scene->kernel,
        .proc = {.pid = getpid(), .dir = -1},
        .fd = ends[0],
        .slot = &scene->slot,
        .order = {.sink = &scene->sink, .pid = 1, .clock_shift_ns = wall_offset_ns()},
        .pauses.stacks.readers = &scene->readers,
        .command = strdup("test"),
    };
    steer(scene, runtime);
    tell(scene, (struct control_message){.type = CONTROL_HELLO});
    confirm(scene, 1);
}

/* As BPF would deliver it. Its payload is its time. */
static void deliver(struct scene *scene, enum ring_id ring, enum event_key key, uint64_t time_ns)
{
    struct {
        struct batch batch;
        struct record record;
        uint64_t payload;
    } one = {{.kind = BATCH_EVENTS, .provider = key >> 16, .size = sizeof(one), .count = 1},
             {.time_ns = time_ns, .payload_size = sizeof(one.payload), .id = (uint16_t)key},
             time_ns};

    scene->slot.batches[ring]++;
    scene->slot.passed++;
    scene->slot.staging.sent++;
    assert_int_equal(link_take_record(&scene->link, ring, &(struct ring_header){.kind = RING_BATCH},
                                      cursor_over(&one, sizeof(one))),
                     0);
}

static void advance(struct scene *scene, uint64_t watermark_ns)
{
    scene->slot.watermark_ns = watermark_ns;
    assert_int_equal(link_advance(&scene->link), 0);
}

/* Ends the link, and checks the events between the two that open it and the end. */
static void finish(struct scene *scene, const struct seen *expected, size_t count, enum tail tail)
{
    assert_int_equal(link_finish(&scene->link), 0);
    link_free(&scene->link);
    close(scene->library);
    assert_int_equal(scene->count, count + 3);
    assert_int_equal(scene->events[0].key, EVENT_Process);
    assert_int_equal(scene->events[1].key, EVENT_RuntimeState);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(scene->events[2 + i].key, expected[i].key);
        assert_int_equal(scene->events[2 + i].first_word, expected[i].first_word);
        assert_int_equal(scene->events[2 + i].next_word, expected[i].next_word);
    }
    assert_int_equal(scene->events[count + 2].key, EVENT_End);
    assert_int_equal(scene->events[count + 2].next_word, tail);
}

#define FINISH(scene, tail, ...) \
    finish(scene, (struct seen[]){__VA_ARGS__}, ARRAY_SIZE(((struct seen[]){__VA_ARGS__})), tail)

TEST(events_of_both_rings_wait_for_the_watermark_and_come_in_order)
{
    struct scene scene;

    open_link(&scene, GC_STATE);
    deliver(&scene, RING_GC, EVENT_GCEnd, 30);
    deliver(&scene, RING_BULK, EVENT_ModuleLoad, 20);
    deliver(&scene, RING_GC, EVENT_GCStart, 10);
    advance(&scene, 25);
    assert_int_equal(scene.count, 4);
    scene.slot.batches[RING_BULK]++; /* one that has not been read yet could be older */
    advance(&scene, 40);
    assert_int_equal(scene.count, 4);
    tell(&scene, (struct control_message){.type = CONTROL_FLUSHED});
    FINISH(&scene, TAIL_COMPLETE, {EVENT_GCStart, 10, 0}, {EVENT_ModuleLoad, 20, 0}, {EVENT_GCEnd, 30, 0});
}

TEST(loss_is_counted_wherever_it_happens)
{
    struct scene scene;

    open_link(&scene, GC_STATE);
    deliver(&scene, RING_GC, EVENT_GCStart, 10);
    advance(&scene, 20);
    deliver(&scene, RING_GC, EVENT_GCEnd, 5); /* after a newer one has gone on */
    scene.slot.lost = 20;                     /* for want of room in a ring */
    scene.slot.staging.sent += 20 + 300;      /* and some that BPF could not read */
    scene.slot.staging.dropped = 4000;
    close(scene.library);
    link_receive(&scene.link, &(struct error){0});
    FINISH(&scene, TAIL_KILLED, {EVENT_GCStart, 10, 0}, {EVENT_Lost, 4321, 0});
}

TEST(a_target_cannot_send_the_loaders_own_events_or_unknown_ones)
{
    struct scene scene;

    open_link(&scene, GC_STATE);
    deliver(&scene, RING_BULK, EVENT_End, 10);
    deliver(&scene, RING_BULK, EVENT_KEY(PROVIDER_GCTRACE, 999), 20);
    FINISH(&scene, TAIL_UNANSWERED, {EVENT_Lost, 2, 0});
}

TEST(a_gap_stands_among_the_events_where_it_ended)
{
    struct scene scene;

    open_link(&scene, (struct provider_state){KEYWORD_GC, LEVEL_VERBOSE, 1});
    deliver(&scene, RING_BULK, EVENT_GCAllocationTick, 10);
    deliver(&scene, RING_BULK, EVENT_GCAllocationTick, 30);
    tell(&scene, (struct control_message){CONTROL_GAP, .gap = {.duration_ns = 7, .end_ns = 20}});
    FINISH(&scene, TAIL_UNANSWERED, {EVENT_GCAllocationTick, 10, 0}, {EVENT_Gaps, 1, 7},
           {EVENT_GCAllocationTick, 30, 0});
}

TEST(events_are_off_at_once_and_on_when_the_runtime_says_so)
{
    struct scene scene;

    open_link(&scene, GC_STATE);
    deliver(&scene, RING_GC, EVENT_GCStart, 10);
    steer(&scene, (struct provider_state){0});
    advance(&scene, UINT64_MAX - 1);
    assert_int_equal(scene.count, 4);
    confirm(&scene, monotonic_ns());
    steer(&scene, GC_STATE);
    advance(&scene, UINT64_MAX - 1);
    assert_int_equal(scene.count, 4);
    confirm(&scene, monotonic_ns());
    FINISH(&scene, TAIL_UNANSWERED, {EVENT_GCStart, 10, 0}, {EVENT_RuntimeState, 0, 0},
           {EVENT_RuntimeState, KEYWORD_GC, LEVEL_INFORMATIONAL});
}

TEST(a_library_without_room_for_the_trace_ends_it)
{
    struct scene scene;

    open_link(&scene, GC_STATE);
    assert_int_equal(tell(&scene, (struct control_message){.type = CONTROL_FULL}), -EBUSY);
    finish(&scene, NULL, 0, TAIL_UNANSWERED);
}

RUN_TESTS(CASE(events_of_both_rings_wait_for_the_watermark_and_come_in_order),
          CASE(loss_is_counted_wherever_it_happens),
          CASE(a_target_cannot_send_the_loaders_own_events_or_unknown_ones),
          CASE(a_gap_stands_among_the_events_where_it_ended),
          CASE(events_are_off_at_once_and_on_when_the_runtime_says_so),
          CASE(a_library_without_room_for_the_trace_ends_it))
