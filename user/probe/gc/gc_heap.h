/* Asks the GC for its figures and settings, through the interface by which the runtime talks to it (IGCHeap
 * in gcinterface.h). The methods that are called only read the GC's variables: they take no lock and need no
 * thread of the runtime's, so they answer even during a pause. */
#pragma once

#include <stdatomic.h>

#include "gctrace/control.h"
#include "probe/runtime/corprof.h"

/* A zeroed struct is ready. */
struct gc_heap {
    struct com_object *_Atomic object; /* once it has been found */
};

/* Both are only for when the GC has started. All zeroes for a runtime whose interface is not known. */
struct gc_figures gc_heap_figures(struct gc_heap *heap, struct com_object *info, unsigned runtime_major);
/* What GC.GetConfigurationVariables draws on. It calls malloc, so it is not for a thread that is in a pause.
 */
struct gc_setting_values gc_heap_settings(struct gc_heap *heap, struct com_object *info,
                                          unsigned runtime_major);
