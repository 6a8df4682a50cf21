/* The runtime sends rundown only to sessions of its diagnostics socket. So the library opens one to its own
 * process, reads the stream, and fires each event through the same probes as any other. */
#pragma once

#include "probe/probe.h"

/* Blocks, on the steering thread. The events are for that consumer alone, at the pace of its credit; with
 * NULL, they are only for the `dotnet:*` probes. */
void rundown_run(struct probe *probe, struct consumer *consumer);
