/* How records get from many threads to the kernel without a lock.
 *
 * The runtime calls the library on the thread that fires an event, and waits for it to return
 * (ep_session_write_event in src/native/eventpipe/ep-session.c). That thread may hold any lock of the
 * runtime's, or be the one that has stopped all the others for a GC. Another may have been preempted, or
 * throttled, in the middle of a record. So no thread here waits for another. Firing a USDT probe is a trap
 * into the kernel, which costs far more than copying a record, so records are gathered in buffers and one
 * probe carries a whole buffer, as a batch. All the records of a buffer have the same key: their provider,
 * keywords and level, and the consumer that they are for. That lets BPF filter it by its header alone.
 *
 * A buffer's whole state is one word:
 *
 *     63          43   42     41    40     29 28     17 16     0
 *     |    uses    | OPEN | TAKEN | writers | records | bytes |
 *
 * 1. A thread that finds no open buffer for its key sets TAKEN in a free one, stores the key, and sets OPEN.
 * 2. A writer adds its size, one record and one writer in a single compare-and-swap. The old count of bytes
 *    is where it may write. It copies its record there, and then takes itself off the writers.
 * 3. A flush, or a writer that finds no room, seals the buffer by clearing OPEN. No writer can join it now.
 * 4. Exactly one thread sees the buffer sealed and without writers: the one that sealed it, or else the last
 *    writer to leave. That one sends it. BPF copies the batch before the probe returns, so the buffer is then
 *    freed, and its count of uses goes up.
 *
 * The key lies outside the word. Between a writer's look at the key and its compare-and-swap, the buffer
 * could be sent and opened again for another key, with the same counts. The count of uses makes that swap
 * fail.
 *
 * Batches reach the loader out of order, so a flush ends with a mark. Its watermark is a time before which no
 * record is still to come: the time at which the flush began, or if a buffer could not be sent because a
 * writer is still in it, the time at which that was opened. This holds because a writer reads the clock after
 * it has reserved its room, and because CLOCK_MONOTONIC never goes back (clock_gettime(2)).
 * `held_ns` can keep the watermark back further, and a flush that has no news sends no mark.
 * source/usdt/order.c sorts and releases records by these watermarks.
 *
 * If all the buffers are taken, a record is dropped and counted. Each mark carries the counts of records that
 * were sent and dropped, from which the loader knows what it has missed. */
#include "probe/staging.h"

#include <string.h>
#include <sys/mman.h>

#include "base/util.h"

#define BYTES_MASK 0x1ffffULL
#define RECORDS_SHIFT 17
#define WRITERS_SHIFT 29
#define COUNTER_MASK 0xfffULL
#define ONE_RECORD (1ULL << RECORDS_SHIFT)
#define ONE_WRITER (1ULL << WRITERS_SHIFT)
#define TAKEN (1ULL << 41)
#define OPEN (1ULL << 42)
#define ONE_USE (1ULL << 43)

_Static_assert(BATCH_MAX_BYTES <= BYTES_MASK && BATCH_MAX_BYTES / sizeof(struct record) <= COUNTER_MASK,
               "the state word has room for a full buffer");

/* A flood moves the watermark at least this often, which bounds what a loader holds to put in order. */
#define BUFFERS_PER_MARK 16

/* Buffers are whole pages apart, of whatever size pages are, so that one can be given back by itself. */
#define BUFFER_STRIDE ((size_t)128 * 1024)
#define POOL_BYTES (STAGING_BUFFERS * BUFFER_STRIDE)

static uint64_t writers(uint64_t state)
{
    return state >> WRITERS_SHIFT & COUNTER_MASK;
}

static uint8_t *bytes_of(struct staging *staging, const struct staging_buffer *buffer)
{
    return staging->memory + (size_t)(buffer - staging->buffers) * BUFFER_STRIDE;
}

bool staging_init(struct staging *staging, void (*send)(const void *batch))
{
    staging->send = send;
    staging->memory = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (staging->memory == MAP_FAILED)
        return false;
    madvise(staging->memory, POOL_BYTES, MADV_NOHUGEPAGE);
    return true;
}

static void release(struct staging_buffer *buffer, uint64_t state)
{
    atomic_store(&buffer->state, (state & ~(ONE_USE - 1)) + ONE_USE);
}

static void send_buffer(struct staging *staging, struct staging_buffer *buffer, uint64_t state)
{
    struct batch *batch = (struct batch *)bytes_of(staging, buffer);
    uint32_t provider_and_level = atomic_load(&buffer->provider_and_level);

    *batch = (struct batch){
        .kind = BATCH_EVENTS,
        .provider = (uint8_t)(provider_and_level >> 8),
        .level = (uint8_t)provider_and_level,
        .size = state & BYTES_MASK,
        .count = state >> RECORDS_SHIFT & COUNTER_MASK,
        .keywords = atomic_load(&buffer->keywords),
        .consumer = atomic_load(&buffer->consumer),
    };
    staging->send(batch);
    atomic_fetch_add(&staging->sent, batch->count);
    release(buffer, state);
}

/* Fails if the buffer's state is no longer `*state`, which it then updates. */
static bool seal(struct staging *staging, struct staging_buffer *buffer, uint64_t *state)
{
    if (!atomic_compare_exchange_strong(&buffer->state, state, *state & ~OPEN))
        return false;
    if (!writers(*state))
        send_buffer(staging, buffer, *state);
    return true;
}

struct reservation {
    struct staging_buffer *buffer;
    uint64_t offset;
    bool flush_due;
};

static bool reserve_in_open(struct staging *staging, struct staging_key key, uint64_t size,
                            struct reservation *reservation)
{
    uint32_t used = atomic_load(&staging->buffers_used);

    for (struct staging_buffer *buffer = staging->buffers; buffer < staging->buffers + used; buffer++) {
        uint64_t state = atomic_load(&buffer->state);

        while ((state & OPEN) && atomic_load(&buffer->keywords) == key.keywords &&
               atomic_load(&buffer->consumer) == key.consumer &&
               atomic_load(&buffer->provider_and_level) == ((uint32_t)key.provider << 8 | key.level)) {
            if ((state & BYTES_MASK) + size > BATCH_MAX_BYTES) {
                if (!seal(staging, buffer, &state))
                    continue;
                reservation->flush_due |= atomic_fetch_add(&staging->filled, 1) % BUFFERS_PER_MARK == 0;
                break;
            }
            if (atomic_compare_exchange_weak(&buffer->state, &state,
                                             state + size + ONE_RECORD + ONE_WRITER)) {
                reservation->buffer = buffer;
                reservation->offset = state & BYTES_MASK;
                return true;
            }
        }
    }
    return false;
}

static bool take(struct staging_buffer *buffer, uint64_t *state)
{
    *state = atomic_load(&buffer->state);
    return !(*state & TAKEN) && atomic_compare_exchange_strong(&buffer->state, state, *state | TAKEN);
}

static bool reserve_in_new(struct staging *staging, struct staging_key key, uint64_t size,
                           struct reservation *reservation)
{
    for (uint32_t index = 0; index < STAGING_BUFFERS; index++) {
        struct staging_buffer *buffer = &staging->buffers[index];
        uint32_t used = atomic_load(&staging->buffers_used);
        uint64_t state;

        if (!take(buffer, &state))
            continue;
        while (used <= index && !atomic_compare_exchange_weak(&staging->buffers_used, &used, index + 1))
            ;
        atomic_store(&buffer->keywords, key.keywords);
        atomic_store(&buffer->consumer, key.consumer);
        atomic_store(&buffer->provider_and_level, (uint32_t)key.provider << 8 | key.level);
        atomic_store(&buffer->opened_ns, monotonic_ns());
        atomic_store(&buffer->state,
                     (state | TAKEN | OPEN) + sizeof(struct batch) + size + ONE_RECORD + ONE_WRITER);
        reservation->buffer = buffer;
        reservation->offset = sizeof(struct batch);
        return true;
    }
    return false;
}

void staging_add(struct staging *staging, struct staging_key key, struct record *record,
                 const uint64_t *frames, const void *payload)
{
    uint64_t size = record_size(record->frames, record->payload_size);
    size_t frames_size = record->frames * sizeof(*frames);
    struct reservation reservation = {0};
    bool reserved = size <= BATCH_MAX_BYTES - sizeof(struct batch) &&
                    (reserve_in_open(staging, key, size, &reservation) ||
                     reserve_in_new(staging, key, size, &reservation));
    uint64_t state;
    uint8_t *out;

    /* The clock is read only now, so that a flush that did not see the reservation began before this time. */
    record->time_ns = monotonic_ns();
    if (!reserved) {
        atomic_fetch_add(&staging->dropped, 1);
        return;
    }
    out = bytes_of(staging, reservation.buffer) + reservation.offset;
    memcpy(out, record, sizeof(*record));
    if (frames_size)
        memcpy(out + sizeof(*record), frames, frames_size);
    if (record->payload_size)
        memcpy(out + sizeof(*record) + frames_size, payload, record->payload_size);
    state = atomic_fetch_sub(&reservation.buffer->state, ONE_WRITER) - ONE_WRITER;
    if (!(state & OPEN) && !writers(state))
        send_buffer(staging, reservation.buffer, state);
    if (reservation.flush_due)
        staging_flush(staging, 0);
}

struct staging_counts staging_counts(struct staging *staging)
{
    return (struct staging_counts){.sent = atomic_load(&staging->sent),
                                   .dropped = atomic_load(&staging->dropped)};
}

/* Returns the mark's watermark. */
static uint64_t flush(struct staging *staging, uint8_t mark_flags)
{
    struct batch_mark mark = {.kind = BATCH_MARK, .flags = mark_flags};
    /* Read before the clock: an event that is counted here is older than this mark's watermark. */
    struct staging_counts before = staging_counts(staging);
    uint64_t now_ns = monotonic_ns();
    uint32_t used = atomic_load(&staging->buffers_used);
    uint64_t covered = before.sent + before.dropped;

    mark.watermark_ns = min_u64(now_ns, atomic_load(&staging->held_ns) ?: now_ns);
    for (struct staging_buffer *buffer = staging->buffers; buffer < staging->buffers + used; buffer++) {
        uint64_t state = atomic_load(&buffer->state);

        while ((state & OPEN) && !seal(staging, buffer, &state))
            ;
        if (atomic_load(&buffer->state) & TAKEN)
            mark.watermark_ns = min_u64(mark.watermark_ns, atomic_load(&buffer->opened_ns));
    }
    mark.counts = staging_counts(staging);
    if (mark_flags || mark.counts.sent + mark.counts.dropped != atomic_load(&staging->settled))
        staging->send(&mark);
    if (mark.watermark_ns == now_ns)
        atomic_store(&staging->settled, covered);
    return mark.watermark_ns;
}

void staging_flush(struct staging *staging, uint8_t mark_flags)
{
    flush(staging, mark_flags);
}

bool staging_flush_all(struct staging *staging, unsigned patience_ms)
{
    uint64_t began_ns = monotonic_ns();

    for (; flush(staging, 0) < began_ns; sleep_ms(1))
        if (!patience_ms--)
            return false;
    return true;
}

void staging_trim(struct staging *staging)
{
    uint32_t used = atomic_load(&staging->buffers_used);

    for (struct staging_buffer *buffer = staging->buffers; buffer < staging->buffers + used; buffer++) {
        uint64_t state;

        if (take(buffer, &state)) {
            madvise(bytes_of(staging, buffer), BUFFER_STRIDE, MADV_DONTNEED);
            release(buffer, state);
        }
    }
}
