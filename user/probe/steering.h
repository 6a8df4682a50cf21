/* The thread that makes the runtime calls that block. Every change of provider state, from a loader or from a
 * semaphore, ends in its one handler, which forms the union and tells the runtime. */
#pragma once

#include "probe/probe.h"

void *steering_thread(void *context /* struct probe */);

/* Asks the thread to look at what is wanted now. Returns at once. */
void steering_request(struct probe *probe);

/* For start-up: waits, a second at most, until the runtime has the state of the probes that are attached and,
 * if `announced`, that of the trace with this token, or of any trace if it is 0. */
void steering_await_first_state(struct probe *probe, bool announced, uint64_t token);
