/* Recognises x86-64 code in the library's own process, where a wrong guess about a stack must not become a
 * fault. */
#pragma once

#include "clr/prologue.h"

/* These two take any number, and read only what they have found to be readable. */
bool machine_code_follows_call(uintptr_t address);

/* Where the JIT-compiled method starts that holds the byte before the address; or 0. */
uintptr_t machine_code_jitted_start(uintptr_t return_address);

/* Of the managed method that starts there, once that many of its bytes have run. */
struct frame_shape machine_code_frame_shape(uintptr_t start, size_t size);

/* The last two take the runtime's native code, from a return address on.
 *
 * From .NET 10 on, the allocation helpers save the frame pointer but do not link it into the chain, so the
 * allocating method would be missed. Returns the size of such a helper's frame, or 0. */
uint32_t machine_code_helper_frame_bytes(struct cursor code);

/* After a fault the runtime goes on as if the faulting instruction had called CallSignalHandlerWrapper. */
bool machine_code_is_fault_wrapper(struct cursor code);
