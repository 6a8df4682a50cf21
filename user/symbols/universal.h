/* The code of one process in a file of `dotnet-trace collect-linux`. Such a file has no rundown: it names
 * code by the ProcessSymbol events of the provider Universal.System. Its stacks also hold native and kernel
 * frames, which the ProcessMapping events tell apart. */
#pragma once

#include "base/arena.h"
#include "clr/event.h"

struct universal_ranges {
    struct universal_range *items;
    size_t count;
    size_t capacity;
};

/* A zeroed struct is ready. */
struct universal {
    struct universal_ranges symbols;
    struct universal_ranges mappings;
    struct arena names;
};

/* Returns 0 or -ENOMEM. */
int universal_take(struct universal *universal, const struct event *event);

/* Call this after the last event, and before the next function. */
void universal_finish(struct universal *universal);

/* False for native and kernel code. Else `*name` is set if a symbol holds the address. */
bool universal_name(const struct universal *universal, uint64_t address, const char **name);

void universal_free(struct universal *universal);
