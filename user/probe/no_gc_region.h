/* Whether the program is in a no-GC region, which any GC would end. */
#pragma once

#include <stdbool.h>

#include "probe/corprof.h"

/* Takes no lock and runs no managed code, so any thread may ask once the runtime has started. */
bool no_gc_region_is_on(struct com_object *info);
