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

/* The rest take the runtime's native code, from a return address on. This one is a quick look at how the
 * other two cases start. */
static inline bool machine_code_may_hide_caller(const uint8_t *code)
{
    return code[0] == 0x5d ? code[1] == 0xc3
                           : code[0] == 0x48 && (code[1] == 0x85 || (code[1] == 0x8d && code[2] == 0x64));
}

/* From .NET 10 on, the allocation helpers save the frame pointer but do not link it into the chain, so the
 * allocating method would be missed. Returns the size of such a helper's frame, or 0. */
uint32_t machine_code_helper_frame_bytes(struct cursor code);

/* After a fault the runtime goes on as if the faulting instruction had called CallSignalHandlerWrapper. */
bool machine_code_is_fault_wrapper(struct cursor code);
