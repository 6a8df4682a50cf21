/* The thread that never waits for the runtime, and so answers even when that is stuck in a pause. It reads
 * the sockets, watches the semaphores, and flushes records that have been staged for long. */
#pragma once

#include "probe/probe.h"

void *watcher_thread(void *context /* struct probe */);
