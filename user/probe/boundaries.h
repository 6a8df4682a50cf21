/* Tells the kernel, at once, where each phase of a pause begins, so that it can watch the pause's threads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clr/payloads.h"

struct boundaries {
    void (*send)(const void *batch);
    atomic_bool wanted;
    pthread_key_t pausing; /* set on a thread from the start of its pause to the end */
    _Atomic uint32_t gcs;  /* that have started in this pause */
};

bool boundaries_init(struct boundaries *boundaries, void (*send)(const void *batch));

/* To be called before and after each event is staged. What the kernel reports of a pause then comes before
 * the event that ends that part of it, in time and in the ring. */
void boundaries_before(struct boundaries *boundaries, uint32_t key, uint32_t tid);
void boundaries_after(struct boundaries *boundaries, uint32_t key, uint32_t tid, struct payload payload);
