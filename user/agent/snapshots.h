/* `--snapshot-at`: one snapshot of the heap of a process whose objects fill its container. */
#pragma once

#include "agent/archive.h"
#include "analysis/memory/memory_log.h"

/* Whether the container has passed that share of its limit, with the GC's objects as the largest thing in it.
 */
bool snapshot_is_due(const struct memory_log *log, double share);

/* For a pending capture's `make`. */
int snapshot_make(const struct pending_capture *capture, int file, uint64_t max_bytes);
