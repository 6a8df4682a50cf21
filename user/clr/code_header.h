/* What the runtime keeps beside a JIT-compiled method on x86-64. The code follows a pointer to its header,
 * and its unwind data follows it. That data has the form of Windows's on every system (inc/win64unwind.h). */
#pragma once

#include "base/cursor.h"

/* RUNTIME_FUNCTION: offsets within a heap of code. */
struct code_part {
    uint32_t begin;
    uint32_t end;
    uint32_t unwind_data;
};

/* RealCodeHeader. The first part is the method's body, and the others are its funclets. */
struct code_header {
    uint64_t debug_info;
    uint64_t exception_info;
    uint64_t gc_info;
    uint64_t method;
    uint32_t part_count;
    struct code_part first;
};

struct memory_reader {
    bool (*copy)(const void *context, void *to, uint64_t address, size_t size);
    const void *context;
};

/* From the stack pointer to the return address, in the method that starts there; 0 if that cannot be read.
 * For the optimised body of a running loop it includes the frame that was replaced. */
uint32_t code_header_frame_bytes(struct memory_reader memory, uint64_t start);
