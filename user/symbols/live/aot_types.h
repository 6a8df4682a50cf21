/* Names for the types of a NativeAOT program. Its events give only a type's address, and its symbols, which
 * `dotnet publish` puts in a .dbg file beside it, have the compiler's name for what lies there. */
#pragma once

#include "clr/own_events.h"
#include "symbols/live/elf_symbols.h"

/* A zeroed one is ready. */
struct aot_types {
    bool tried;
    uint64_t base; /* what is added to an address in the program's file */
    struct elf_symbols symbols;
    struct map described; /* by address */
};

/* Sends a BulkType event for each type that the event is the first to mention. Returns what the sink does. */
int aot_types_describe(struct aot_types *types, const struct event_sink *sink, const struct event *event);
void aot_types_free(struct aot_types *types);
