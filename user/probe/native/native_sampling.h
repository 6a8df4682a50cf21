/* Turns the sampling of native allocations on and off. Nothing of it exists in a process until it is first
 * wanted. There is one for the whole process, as there is one of each hook. */
#pragma once

#include <stdint.h>

#include "gctrace/native.h"

/* `runtime_function` is any address in the runtime's native code. `send` is called inside malloc and free. */
void native_sampling_init(const void *runtime_function, void (*send)(const struct native_record *record));

/* These two are for one thread, which may block. The first also sends the status. */
void native_sampling_set(bool on);
/* Hooks new libraries, or finishes unhooking. Returns when it is next due, or UINT64_MAX. */
uint64_t native_sampling_keep_up(void);

/* About every 100 ms, from a thread that does not block. */
void native_sampling_tick(void);
