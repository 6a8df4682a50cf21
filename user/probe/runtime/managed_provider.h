/* The runtime's provider has a managed half, an EventSource, which is called back at each start and stop of a
 * session. It allocates then, and at the GC's hard limit that can fail in a way that kills the process. Only
 * the events of the thread pool and of locks need it, so for its other sessions the library leaves it
 * uncalled. */
#pragma once

#include <stdbool.h>

#include "probe/runtime/corprof.h"

/* A provider that the library has made under the runtime provider's name. */
struct own_provider {
    uintptr_t handle;
    provider_callback *callback;
};

/* From now on, keeps the calling thread's sessions from the managed half. `is_enabled` says that one of them
 * has reached it already, which must then also learn of their end. Returns false if there is no managed half,
 * or if it cannot be found; once it has returned true, it must not be called again. */
bool managed_provider_bypass(struct own_provider own, bool is_enabled);
