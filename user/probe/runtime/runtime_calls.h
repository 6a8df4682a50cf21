/* What neither an event nor the profiling interface tells, but a native function behind GC or GCSettings
 * does. These take no lock and run no managed code, so any thread may call them once the runtime has started.
 */
#pragma once

#include <stdbool.h>

#include "probe/runtime/corprof.h"

/* Whether a loaded library, or the program, has code there. */
bool is_native_code(uintptr_t address);

/* Whether the program is in a no-GC region, which any GC would end. */
bool no_gc_region_is_on(struct com_object *info);

/* GC.GetTotalAllocatedBytes. Give it false: only .NET 8's has the parameter. */
typedef uint64_t allocation_counter(bool precise);

/* NULL if the runtime has none that is known. */
allocation_counter *find_allocation_counter(struct com_object *info, unsigned runtime_major);
