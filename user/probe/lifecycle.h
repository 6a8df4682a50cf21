/* The library's start, once both profiler instances are there, and its end with the process. */
#pragma once

#include "probe/probe.h"

/* Takes the runtime's ICorProfilerInfo12 for one instance. At start-up the second call returns only when the
 * state of those who trace is in force. */
hresult lifecycle_initialize(struct probe *probe, enum instance instance, struct com_object *info,
                             bool at_startup);

void lifecycle_exit(struct probe *probe);
