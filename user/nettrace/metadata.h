/* The event types that a file defines. The runtime's own events get their names and layouts from the event
 * table; any other's come from the file. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "clr/event.h"

/* Past these an event's fields are shown as bytes. */
#define MAX_DESCRIBED_FIELDS 1024
#define MAX_DESCRIBED_DEPTH 16

struct metadata {
    struct map types; /* metadata id -> pointer to a struct event_type */
    struct arena arena;
};

/* Returns 0, -EBADMSG or -ENOMEM. A type that is defined again stays valid for those who hold it. */
int metadata_add_block(struct metadata *metadata, struct cursor body, uint32_t version);

const struct event_type *metadata_find(const struct metadata *metadata, uint32_t id);
void metadata_free(struct metadata *metadata);
