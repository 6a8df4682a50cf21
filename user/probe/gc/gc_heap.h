/* Asks the GC for its figures, through the interface by which the runtime talks to it (IGCHeap in
 * gcinterface.h). The methods that are called only read the GC's variables: they take no lock and need no
 * thread of the runtime's, so they answer even during a pause. */
#pragma once

#include <stdatomic.h>

#include "gctrace/gc_figures.h"
#include "probe/runtime/corprof.h"

/* A zeroed struct is ready. */
struct gc_heap {
    struct com_object *_Atomic object; /* once it has been found */
};

/* Only for when the GC has started. All zeroes for a runtime whose interface is not known. */
struct gc_figures gc_heap_figures(struct gc_heap *heap, struct com_object *info, unsigned runtime_major);
