/* Says which thread and method each root on a stack is of, and where the finalizer thread is. */
#pragma once

#include "clr/payloads.h"
#include "probe/runtime/own_memory.h"
#include "probe/stacks/threads.h"
#include "probe/walk/walk_sender.h"

struct stack_root {
    uint64_t object;
    uintptr_t method;
    uint32_t thread; /* 1 + its index, or 0 if that is not known */
};

/* A zeroed struct is ready. */
struct stack_roots {
    GROWING(struct stack_root, list);
    GROWING(uintptr_t, threads); /* set by the caller; some may have ended */
    bool finalizer_has_work;
};

/* For each GCBulkRootEdge. Returns 0 or -ENOMEM. */
int stack_roots_note(struct stack_roots *roots, struct payload payload);

/* For the end of the GC, while the process is paused. */
void stack_roots_send(struct stack_roots *roots, struct threads *walker, struct own_memory *memory,
                      struct walk_sender *sender);

void stack_roots_free(struct stack_roots *roots);
