/* Notices when the GC's want of room becomes an OutOfMemoryException. Being told of exceptions costs each of
 * them time. But the GC gives up only after a collection whose reason is that it is out of space, so the
 * library asks to be told for just a moment after one of those. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "clr/payloads.h"
#include "probe/runtime/corprof.h"

/* A zeroed struct is ready. */
struct out_of_memory {
    pthread_mutex_t lock;         /* around a change of what the runtime tells */
    _Atomic uint64_t watched_ns;  /* since when; 0 while exceptions are not watched */
    _Atomic uintptr_t other_type; /* of the last exception that was of another kind */
};

/* For each event, on the thread that fires it. */
void out_of_memory_note(struct out_of_memory *watch, struct com_object *info, uint32_t key,
                        const struct payload *payload);

/* Stops watching once the moment has passed. It does not count while the process is paused. */
void out_of_memory_tick(struct out_of_memory *watch, struct com_object *info, bool paused);

/* For the runtime's callback, with the object that is thrown. */
bool out_of_memory_is(struct out_of_memory *watch, struct com_object *info, const uintptr_t *exception);
