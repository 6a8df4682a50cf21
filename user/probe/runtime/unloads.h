/* Keeps code from being freed while the library asks the runtime about it. The runtime tells a profiler
 * before it frees a dynamic method or a collectible assembly. That call waits for the lock here, and leaves
 * its time. So code that ran at some moment, and has had no unload near it since, lives while the lock is
 * held. */
#pragma once

#include <pthread.h>

#include "probe/runtime/code_info.h"

#define UNLOAD_SLOTS 256

/* A zeroed struct is ready. */
struct unloads {
    pthread_mutex_t lock;
    uint64_t assembly_ns;              /* the runtime does not say where an assembly's code is */
    uint64_t dynamic_ns[UNLOAD_SLOTS]; /* by address */
    _Atomic uint32_t count;
};

/* For the runtime's callbacks. `function` is 0 for an assembly. */
void unloads_note(struct unloads *unloads, struct com_object *info, uintptr_t function);

/* False if the code that was at the address at that time may have gone. Else it stays until unloads_allow. */
bool unloads_hold(struct unloads *unloads, uintptr_t address, uint64_t alive_ns);
void unloads_allow(struct unloads *unloads);
