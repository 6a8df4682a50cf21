/* Where the GC keeps its generations, its tables and its handles. It describes those for debuggers, in
 * structures whose layout is versioned (gcinterface.dac.h), so they can be read from outside: with any of its
 * modes, with diagnostics off, and under NativeAOT. */
#pragma once

#include "target/memory/address_space.h"

/* What has been searched for, and is kept for the next time. It is zeroed at first. */
struct gc_addresses {
    uint64_t variables;
    uint64_t card_table;
};

/* Returns false if the process has no GC that is known. */
bool gc_regions_claim(struct address_space *space, struct gc_addresses *known);
