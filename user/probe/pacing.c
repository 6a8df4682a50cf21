#include "probe/pacing.h"

#include "base/futex.h"

#define ALL_WAITS_NS (10 * NS_PER_S)
/* A second for each 250 MB that the loader has taken, or one that is a little slower than the sender could
 * never finish a large job. */
#define MORE_WAIT_NS_PER_BYTE 4

struct pacing pacing_for(struct consumers *consumers, struct staging *staging, struct consumer *consumer,
                         uint64_t patience_ns)
{
    return (struct pacing){
        .consumers = consumers,
        .staging = staging,
        .consumer = consumer,
        .token = consumer->token,
        .patience_ns = patience_ns,
        .window_bytes = max_u64(consumer->window_bytes, BATCH_MAX_BYTES / 4),
    };
}

static uint64_t patience_left_ns(const struct pacing *pacing)
{
    uint64_t allowed_ns = ALL_WAITS_NS + pacing->earlier_bytes * MORE_WAIT_NS_PER_BYTE;

    return min_u64(pacing->patience_ns, saturating_sub(allowed_ns, pacing->waited_ns));
}

/* Another thread may have been preempted with one of the window's buffers in hand. The loader holds only so
 * much of what overtakes that buffer, and would then have to drop it. */
static bool send_window(struct pacing *pacing)
{
    uint64_t began_ns = monotonic_ns();
    bool is_sent = staging_flush_all(pacing->staging, (unsigned)(patience_left_ns(pacing) / NS_PER_MS));

    pacing->waited_ns += monotonic_ns() - began_ns;
    return is_sent;
}

static bool await_credit(struct pacing *pacing)
{
    _Atomic uint32_t *credits = &pacing->consumer->credits;
    uint64_t began_ns = monotonic_ns();
    uint64_t deadline_ns = began_ns + patience_left_ns(pacing);

    while (atomic_load(credits) == pacing->credits && monotonic_ns() < deadline_ns)
        futex_wait(credits, pacing->credits, deadline_ns);
    pacing->waited_ns += monotonic_ns() - began_ns;
    return atomic_load(credits) != pacing->credits;
}

void pacing_catch_up(struct pacing *pacing)
{
    pacing->credits = atomic_load(&pacing->consumer->credits);
    if (consumers_tell(pacing->consumers, pacing->consumer, pacing->token,
                       (struct control_message){.type = CONTROL_WAITING}))
        await_credit(pacing);
}

void pacing_count(struct pacing *pacing, const struct record *record)
{
    pacing->sent_bytes += record_size(record->frames, record->payload_size);
    if (pacing->sent_bytes < pacing->window_bytes)
        return;
    pacing->earlier_bytes += pacing->sent_bytes;
    pacing->sent_bytes = 0;
    pacing->given_up = !send_window(pacing) || (pacing->has_asked && !await_credit(pacing));
    pacing->has_asked = true;
    pacing->credits = atomic_load(&pacing->consumer->credits);
    pacing->given_up |= !consumers_tell(pacing->consumers, pacing->consumer, pacing->token,
                                        (struct control_message){.type = CONTROL_WAITING});
}
