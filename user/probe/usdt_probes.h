/* The public `dotnet:*` probes: which of them someone is attached to, and firing them. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clr/pairing.h"
#include "gctrace/native.h"

struct usdt_probes {
    atomic_bool following_gcs;
    pthread_mutex_t lock; /* held only around pairing_feed, never across a probe */
    struct pairing pairing;
};

/* A bit for each probe that something is attached to. */
uint32_t usdt_probes_attached(void);

/* Readies the probes in that set, and gives the state that they need of the runtime's providers. */
void usdt_probes_prepare(struct usdt_probes *state, uint32_t attached,
                         struct provider_state providers[PROVIDER_COUNT]);

bool usdt_probes_need_rundown(uint32_t attached);
bool usdt_probes_need_native(uint32_t attached);

/* Fires the probe that stands for this one event, if there is one and something is attached to it. */
void usdt_probes_fire_event(uint32_t key, const struct payload *payload);
void usdt_probes_fire_native(const struct native_record *record);

/* For an event that usdt_probes_follow: fires the probes of the GCs and pauses that it begins or ends. */
void usdt_probes_fire_gc(struct usdt_probes *state, uint32_t key, uint32_t tid, uint64_t time_ns,
                         const struct payload *payload);

static inline bool usdt_probes_follow(struct usdt_probes *state, uint32_t key)
{
    return pairing_wants(key) && atomic_load_explicit(&state->following_gcs, memory_order_relaxed);
}
