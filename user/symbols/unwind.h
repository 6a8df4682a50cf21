/* Finds the frames in a copy of a thread's stack. Managed code mostly keeps frame pointers. Native code often
 * does not, and is stepped through by the call frame information in its file. */
#pragma once

#include "clr/prologue.h"
#include "symbols/code_map.h"

#define MAX_NATIVE_FILE_BYTES (512LL * 1024 * 1024)

/* A zeroed struct is ready, and finds only managed frames. */
struct unwinder {
    bool keeps_native;
    bool met_unknown_code; /* in the last stack, so the mappings may be out of date */
    bool has_searched;     /* in the last stack, for a return address that no rule gave */
    struct map files;      /* struct file_id -> struct native_file */
    struct map calls;      /* return address -> enum call */
};

struct stack_copy {
    uint64_t resume; /* one past an address in the innermost frame's code, as a return address is */
    uint64_t sp;
    uint64_t fp;
    uint64_t link;       /* where the architecture keeps a return address in a register */
    struct cursor bytes; /* from `sp` on */
};

/* `find` gives the shape of a managed frame at the instruction that holds the address, if it knows it. */
struct shape_source {
    bool (*find)(void *context, uint64_t address, struct frame_shape *shape);
    void *context;
};

/* Stores return addresses, innermost first, and returns how many. */
size_t unwind(struct unwinder *unwinder, const struct code_map *code, struct shape_source shapes,
              const struct stack_copy *stack, uint64_t *frames, size_t max_frames);

void unwinder_free(struct unwinder *unwinder);
