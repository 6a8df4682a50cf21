/* The thread that never calls the runtime, and so answers even when the runtime is stuck in a pause. It reads
 * the sockets, watches the semaphores, and flushes records that have been staged for long. */
#pragma once

#include "probe/probe.h"

void *watcher_thread(void *context /* struct probe */);
