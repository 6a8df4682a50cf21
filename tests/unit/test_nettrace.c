/* The writer and the reader against each other, whole, cut at every byte, and damaged. */
#include "unit.h"

#include <sys/mman.h>

#include "analysis/analysis.h"
#include "base/scope.h"
#include "nettrace/reader.h"
#include "nettrace/writer.h"
#include "source/file/file_source.h"
#include "view/payload.h"

#define EVENTS 400
#define START_NS 1700000000123456789ULL

struct sample {
    struct event_type type;
    struct event event;
    uint8_t payload[64];
    uint64_t frames[3];
};

static void make_sample(struct sample *sample, uint64_t index)
{
    uint64_t seed = index;

    sample->type = event_type_of(random_below(&seed, PROVIDER_COUNT), random_below(&seed, 12),
                                 random_below(&seed, 2), LEVEL_INFORMATIONAL, KEYWORD_GC);
    for (size_t i = 0; i < sizeof(sample->payload); i++)
        sample->payload[i] = (uint8_t)random_below(&seed, 3);
    for (size_t i = 0; i < ARRAY_SIZE(sample->frames); i++)
        sample->frames[i] = random_below(&seed, 3);
    sample->event = (struct event){.type = &sample->type, .pid = 42, .time_ns = START_NS + index / 2 * 1001};
    sample->event.tid = random_below(&seed, 3) << 30;
    sample->event.payload =
        (struct payload){cursor_over(sample->payload, random_below(&seed, sizeof(sample->payload))), 8};
    sample->event.stack =
        cursor_over(sample->frames, 8 * random_below(&seed, ARRAY_SIZE(sample->frames) + 1));
}

/* Notes in `flushed` how long the file was when each event had been written. */
static int write_samples(uint64_t flushed[EVENTS])
{
    int fd = memfd_create("trace", 0);
    struct writer writer;

    assert_int_equal(writer_open(&writer, fd, 42, START_NS), 0);
    for (int index = 0, first = 0; index < EVENTS; index++) {
        struct sample sample;

        make_sample(&sample, index);
        assert_int_equal(writer_add(&writer, &sample.event), 0);
        if (index % 50 == 49) {
            assert_int_equal(writer_flush(&writer), 0);
            while (first <= index)
                flushed[first++] = writer.offset;
        }
    }
    assert_int_equal(writer_finish(&writer), 0);
    writer_free(&writer);
    return fd;
}

struct seen {
    uint64_t events;
    uint32_t tail;
};

static void assert_same_bytes(struct cursor a, struct cursor b)
{
    assert_int_equal(a.left, b.left);
    assert_memory_equal(a.at, b.at, a.left);
}

static int compare_event(void *context, const struct event *event)
{
    struct seen *seen = context;
    struct payload payload = event->payload;
    struct sample sample;

    if (event->type->key == EVENT_End)
        seen->tail = clr_read_End(&payload).Tail;
    if (event_provider(event->type) == PROVIDER_GCTRACE)
        return 0;
    make_sample(&sample, seen->events++);
    assert_true(event->type->key == sample.type.key && event->type->version == sample.type.version);
    assert_true(event->pid == 42 && event->tid == sample.event.tid && event->time_ns == sample.event.time_ns);
    assert_same_bytes(event->payload.bytes, sample.event.payload.bytes);
    assert_same_bytes(event->stack, sample.event.stack);
    return 0;
}

static int read_from_start(int fd, struct event_sink sink, struct error *error)
{
    lseek(fd, 0, SEEK_SET);
    return file_source_read(fd, "trace", &sink, error);
}

TEST(a_file_cut_at_any_byte_gives_exactly_its_whole_blocks)
{
    uint64_t flushed[EVENTS];
    SCOPED_FD int fd = write_samples(flushed);
    uint64_t whole_size = (uint64_t)lseek(fd, 0, SEEK_END);
    uint64_t expected = EVENTS;

    for (uint64_t size = whole_size + 1; size--;) {
        struct seen seen = {0};
        struct error error = {0};
        int result;

        assert_int_equal(ftruncate(fd, (off_t)size), 0);
        result = read_from_start(fd, (struct event_sink){compare_event, &seen}, &error);
        while (expected && flushed[expected - 1] > size)
            expected--;
        assert_int_equal(seen.events, expected);
        if (size == whole_size)
            assert_true(result == SOURCE_ENDED && seen.tail == TAIL_COMPLETE);
        else
            assert_true((result < 0 || (result == SOURCE_CUT && seen.tail == TAIL_CUT)) &&
                        strstr(error.text, size ? "incomplete" : "empty"));
    }
}

TEST(a_stream_may_come_in_pieces_of_any_size)
{
    static uint8_t bytes[1 << 20];
    uint64_t flushed[EVENTS];
    SCOPED_FD int fd = write_samples(flushed);
    size_t size = (size_t)pread(fd, bytes, sizeof(bytes), 0);

    for (size_t piece = 1; piece < 100; piece++) {
        struct seen seen = {0};
        struct event_sink sink = {compare_event, &seen};
        struct reader *reader = reader_new(&sink);

        for (size_t at = 0; at < size; at += piece)
            assert_int_equal(reader_take(reader, cursor_over(bytes + at, min_u64(piece, size - at))),
                             at + piece < size);
        assert_int_equal(reader_finish(reader, "stream", &(struct error){0}), READ_WHOLE);
        assert_int_equal(seen.events, EVENTS);
        reader_free(reader);
    }
}

static int decode_event(void *context, const struct process_result *process, const struct event *event)
{
    (void)context;
    (void)process;
    json_object_put(payload_decode(event, FIELDS_AS_WORDS));
    return 0;
}

TEST(damage_anywhere_ends_in_a_verdict)
{
    uint64_t flushed[EVENTS];
    SCOPED_FD int fd = write_samples(flushed);
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    uint64_t seed = 7;
    int noticed = 0;

    for (int round = 0; round < 1500; round++) {
        off_t offset = (off_t)random_below(&seed, size);
        uint8_t wrong = (uint8_t)random_next(&seed);
        struct analysis analysis = {0};
        struct observer observer = {.event = decode_event};
        struct error error = {0};
        uint8_t right;
        int result;

        assert_true(pread(fd, &right, 1, offset) == 1 && pwrite(fd, &wrong, 1, offset) == 1);
        analysis_observe(&analysis, &observer);
        result = read_from_start(fd, analysis_sink(&analysis), &error);
        assert_true(result == SOURCE_ENDED || strlen(error.text) > 20);
        assert_true(result < 0 || !map_count(&analysis.processes)); /* each process was ended */
        noticed += result != SOURCE_ENDED;
        analysis_free(&analysis);
        assert_int_equal(pwrite(fd, &right, 1, offset), 1);
    }
    assert_true(noticed > 100);
}

RUN_TESTS(CASE(a_file_cut_at_any_byte_gives_exactly_its_whole_blocks),
          CASE(a_stream_may_come_in_pieces_of_any_size), CASE(damage_anywhere_ends_in_a_verdict))
