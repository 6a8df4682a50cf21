/* The thread that never calls the runtime, and so answers even when the runtime is stuck in a pause. It reads
 * the sockets, watches the semaphores, and flushes records that have been staged for long. */
#pragma once

#include "probe/probe.h"

void *watcher_thread(void *context /* struct probe */);

/* Flushes, and gives a thread that is in the middle of a record a moment to finish it. */
void watcher_flush_all(struct probe *probe, uint8_t mark_flags);
