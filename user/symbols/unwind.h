/* Finds the managed frames in a copy of a thread's stack. Managed code mostly keeps frame pointers. Native
 * code often does not, and is stepped through by the call frame information in its file. */
#pragma once

#include "clr/prologue.h"
#include "gctrace/evidence.h"
#include "symbols/code_map.h"

/* A zeroed struct is ready. */
struct unwinder {
    struct map files; /* struct file_id -> struct native_file */
};

/* `find` gives the shape of a managed frame at the instruction that holds the address, if it knows it. */
struct shape_source {
    bool (*find)(void *context, uint64_t address, struct frame_shape *shape);
    void *context;
};

/* Stores return addresses, innermost first, and returns how many. If the thread was itself in managed code,
 * the first is one past where it was. */
size_t unwind_managed(struct unwinder *unwinder, const struct code_map *code, struct shape_source shapes,
                      const struct stack_record *stack, uint64_t *frames, size_t max_frames);

void unwinder_free(struct unwinder *unwinder);
