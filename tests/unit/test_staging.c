/* Staging and ordering together: what many threads add comes out once each, whole and in order of time. */
#include "unit.h"

#include <pthread.h>

#include "base/futex.h"
#include "base/scope.h"
#include "probe/pacing.h"
#include "source/usdt/order.h"

#define THREADS 8
#define RECORDS_EACH 40000

static struct {
    struct staging staging;
    pthread_mutex_t lock; /* stands for the ring, which takes one batch at a time */
    struct order order;
    struct event_sink sink;
    uint64_t watermark_ns;
    uint64_t last_ns;
    uint32_t next_serial[THREADS];
    uint64_t delivered;
    uint64_t faults; /* counted, since cmocka cannot fail a test from another thread */
    struct consumers consumers;
    atomic_bool is_held_up;
    atomic_bool has_ended;
} scene;

static _Thread_local bool is_slow;

static uint8_t filler(uint32_t serial, size_t index)
{
    return (uint8_t)(serial + 31 * index);
}

static int check_event(void *context, const struct event *event)
{
    struct cursor bytes = event->payload.bytes;
    uint32_t serial = cursor_u32(&bytes);

    (void)context;
    scene.faults += event->time_ns < scene.last_ns || serial < scene.next_serial[event->tid] ||
                    event->type->keywords != serial % 5 || event->stack.left != serial % 3 * sizeof(uint64_t);
    for (size_t i = 0; bytes.left; i++)
        scene.faults += cursor_u8(&bytes) != filler(serial, i);
    scene.last_ns = event->time_ns;
    scene.next_serial[event->tid] = serial + 1;
    scene.delivered++;
    return 0;
}

static void receive(const void *sent)
{
    const struct batch *batch = sent;
    const struct batch_mark *mark = sent;

    for (int waited_ms = 0; is_slow && waited_ms < 200 && !scene.has_ended; waited_ms++) {
        scene.is_held_up = true;
        sleep_ms(1);
    }
    pthread_mutex_lock(&scene.lock);
    if (batch->kind == BATCH_MARK) {
        scene.consumers.list[0].credits++;
        scene.watermark_ns = max_u64(scene.watermark_ns, mark->watermark_ns);
        order_release(&scene.order, scene.watermark_ns);
    } else {
        const uint8_t *at = (const uint8_t *)(batch + 1);

        for (uint32_t i = 0; i < batch->count; i++) {
            const struct record *record = (const struct record *)at;

            scene.faults += record->time_ns < scene.watermark_ns;
            at += record_size(record->frames, record->payload_size);
        }
        order_add(&scene.order, cursor_over(batch, batch->size));
    }
    pthread_mutex_unlock(&scene.lock);
}

static int set_scene(void **state)
{
    (void)state;
    memset(&scene, 0, sizeof(scene));
    scene.sink.take = check_event;
    scene.order.sink = &scene.sink;
    return !staging_init(&scene.staging, receive);
}

static int clear_scene(void **state)
{
    (void)state;
    order_free(&scene.order);
    return 0;
}

static void add(uint32_t tid, uint32_t serial, uint64_t keywords, size_t size)
{
    static const uint64_t frames[2];
    uint8_t payload[BATCH_MAX_BYTES];
    struct record record = {.tid = tid, .payload_size = sizeof(serial) + size, .frames = serial % 3};

    memcpy(payload, &serial, sizeof(serial));
    for (size_t i = 0; i < size; i++)
        payload[sizeof(serial) + i] = filler(serial, i);
    staging_add(&scene.staging, (struct staging_key){.keywords = keywords}, &record, frames, payload);
}

static void *write_records(void *argument)
{
    uint32_t tid = *(uint32_t *)argument;
    uint64_t seed = tid;

    for (uint32_t serial = 0; serial < RECORDS_EACH; serial++) {
        add(tid, serial, serial % 5, random_below(&seed, 5000) ? random_below(&seed, 40) : 65000);
        if (!random_below(&seed, 3000))
            staging_flush(&scene.staging, 0);
        if (!random_below(&seed, 20000))
            staging_trim(&scene.staging);
    }
    return NULL;
}

TEST(nothing_is_torn_doubled_lost_or_behind_a_watermark)
{
    pthread_t threads[THREADS];
    uint32_t tids[THREADS];
    struct staging_counts counts;

    for (uint32_t i = 0; i < THREADS; i++) {
        tids[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, write_records, &tids[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(staging_flush_all(&scene.staging, 0));
    counts = staging_counts(&scene.staging);
    assert_int_equal(scene.faults, 0);
    assert_int_equal(scene.delivered + scene.order.unusable, counts.sent);
    assert_int_equal(counts.sent + counts.dropped, THREADS * RECORDS_EACH);
    assert_int_equal(scene.order.held_bytes, 0);
}

static void *flush_slowly(void *argument)
{
    is_slow = true;
    staging_flush(&scene.staging, 0);
    return argument;
}

TEST(a_paced_sender_does_not_run_away_from_a_thread_that_is_held_up_in_a_flush)
{
    const struct record large = {.payload_size = 60000};
    const uint32_t count = 3 * ORDER_MAX_HELD_BYTES / large.payload_size;
    struct consumer *consumer = scene.consumers.list;
    struct pacing pacing;
    pthread_t thread;

    *consumer = (struct consumer){.channel.fd = -1, .connected = true, .window_bytes = 2 * 1024 * 1024};
    pacing = pacing_for(&scene.consumers, &scene.staging, consumer, 10 * NS_PER_S);
    add(0, 0, 0, 1);
    assert_int_equal(pthread_create(&thread, NULL, flush_slowly, NULL), 0);
    while (!scene.is_held_up)
        sleep_ms(1);
    for (uint32_t serial = 1; serial <= count; serial++) {
        add(0, serial, serial % 5, large.payload_size);
        pacing_count(&pacing, &large);
    }
    scene.has_ended = true;
    pthread_join(thread, NULL);
    assert_true(staging_flush_all(&scene.staging, 0));
    assert_false(pacing.given_up);
    assert_int_equal(scene.delivered, 1 + count);
    assert_int_equal(scene.faults, 0);
}

static void *give_credit_late(void *argument)
{
    sleep_ms(20);
    scene.consumers.list[0].credits++;
    futex_wake(&scene.consumers.list[0].credits);
    return argument;
}

TEST(a_paced_sender_waits_longer_for_a_loader_that_has_taken_much)
{
    const struct record large = {.payload_size = 60000};
    struct consumer *consumer = scene.consumers.list;
    struct pacing after_little;
    struct pacing after_much;
    pthread_t thread;

    *consumer = (struct consumer){.channel.fd = -1, .connected = true};
    after_little = pacing_for(&scene.consumers, &scene.staging, consumer, 60 * NS_PER_S);
    after_little.has_asked = true;
    after_little.waited_ns = 15 * NS_PER_S;
    after_much = after_little;
    after_much.earlier_bytes = 20000 * MIB;
    pacing_count(&after_little, &large);
    assert_true(after_little.given_up);
    assert_int_equal(pthread_create(&thread, NULL, give_credit_late, NULL), 0);
    pacing_count(&after_much, &large);
    pthread_join(thread, NULL);
    assert_false(after_much.given_up);
}

TEST(what_finds_no_room_is_counted)
{
    add(0, 0, 0, BATCH_MAX_BYTES - sizeof(uint32_t));
    for (uint64_t keywords = 0; keywords < STAGING_BUFFERS + 6; keywords++)
        add(0, 0, keywords, 1);
    staging_flush(&scene.staging, 0);
    assert_int_equal(staging_counts(&scene.staging).dropped, 1 + 6);
    assert_int_equal(scene.delivered, STAGING_BUFFERS);
}

TEST(a_batch_of_any_bytes_is_delivered_or_counted)
{
    uint64_t seed = 5;
    uint64_t claimed = 0;

    for (int round = 0; round < 20000; round++) {
        size_t size = sizeof(struct batch) + random_below(&seed, 300);
        SCOPED_MEMORY uint8_t *bytes = malloc(size);
        struct batch header = {.provider = random_below(&seed, 6),
                               .size = random_below(&seed, 400),
                               .count = random_below(&seed, 9)};

        for (size_t i = 0; i < size; i++)
            bytes[i] = random_below(&seed, 8) || i % 24 == 16 ? 0 : (uint8_t)random_next(&seed);
        for (size_t i = sizeof(header) + offsetof(struct record, tid); i + sizeof(uint32_t) <= size; i += 8)
            memset(bytes + i, 0, sizeof(uint32_t));
        memcpy(bytes, &header, sizeof(header));
        claimed += header.count;
        assert_int_equal(order_add(&scene.order, cursor_over(bytes, size)), 0);
    }
    order_release(&scene.order, UINT64_MAX);
    assert_true(scene.delivered > 0);
    assert_int_equal(scene.delivered + scene.order.unusable, claimed);
}

TEST(a_watermark_that_never_moves_does_not_grow_the_loader)
{
    struct {
        struct batch header;
        struct record records[1000];
    } batch = {.header = {.size = sizeof(batch), .count = ARRAY_SIZE(batch.records)}};

    for (int round = 0; round < 1000; round++) {
        order_add(&scene.order, cursor_over(&batch, sizeof(batch)));
        assert_true(scene.order.held_bytes <= ORDER_MAX_HELD_BYTES);
    }
    assert_int_equal(scene.delivered + scene.order.heap.count, 1000 * 1000);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)
RUN_TESTS(SCENE(nothing_is_torn_doubled_lost_or_behind_a_watermark), SCENE(what_finds_no_room_is_counted),
          SCENE(a_paced_sender_does_not_run_away_from_a_thread_that_is_held_up_in_a_flush),
          SCENE(a_paced_sender_waits_longer_for_a_loader_that_has_taken_much),
          SCENE(a_batch_of_any_bytes_is_delivered_or_counted),
          SCENE(a_watermark_that_never_moves_does_not_grow_the_loader))
