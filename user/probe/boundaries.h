/* Tells the kernel, at once, where each phase of a pause begins, so that it can watch the pause's threads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clr/payloads.h"
#include "probe/staging.h"

struct boundaries {
    struct staging *staging;
    atomic_bool wanted;
    pthread_key_t pausing; /* set on a thread whose last suspension is one to tell of */
    _Atomic uint32_t gcs;  /* that have started in this pause */
};

bool boundaries_init(struct boundaries *boundaries, struct staging *staging);

/* Call this before each event is staged. If it returns true, call boundaries_send once the event has its
 * time: until then the watermark is held, so that the kernel's report reaches the loader before the event
 * goes on. */
bool boundaries_at(struct boundaries *boundaries, uint32_t key, const struct payload *payload,
                   enum boundary *boundary);
void boundaries_send(struct boundaries *boundaries, enum boundary boundary, const struct record *record);
