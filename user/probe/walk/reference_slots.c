/* The GC's description of a type lies just before its method table (gcdesc.h), and is read downwards. It
 * starts with a count of series, each a start and a length less the object's size. For an array of structs
 * that also hold other data the count is negative, and one start is followed by pairs: so many references,
 * and so many bytes to skip. */
#include "probe/walk/reference_slots.h"

#include <stdlib.h>

#include "clr/heap_walk.h"
#include "probe/runtime/runtime_types.h"

#define WORD_BYTES ((uint32_t)sizeof(uintptr_t))

/* Returns how many there are, and stores them unless `offsets` is NULL. */
static uint64_t list_offsets(const struct reference_slots *slots, uintptr_t type, uint32_t *offsets)
{
    const int64_t *words = (const int64_t *)type;
    uint32_t base_bytes = ((const struct method_table *)type)->base_bytes;
    uint32_t offset = (uint32_t)words[-2] - slots->first_element;
    uint64_t count = 0;

    for (int64_t i = 0; i < llabs(words[-1]) && count <= MAX_REFERENCE_FIELDS; i++) {
        uint32_t references = slots->element_bytes / WORD_BYTES;
        uint32_t skipped = 0;

        if (words[-1] < 0) {
            references = (uint32_t)words[-3 - i];
            skipped = (uint32_t)((uint64_t)words[-3 - i] >> 32);
        } else if (!slots->element_bytes) {
            offset = (uint32_t)words[-2 - 2 * i];
            references = (uint32_t)(words[-3 - 2 * i] + base_bytes) / WORD_BYTES;
        }
        for (uint32_t slot = 0; offsets && slot < references; slot++)
            offsets[count + slot] = offset + slot * WORD_BYTES;
        count += references;
        offset += references * WORD_BYTES + skipped;
    }
    return count;
}

void reference_slots_read(struct reference_slots *slots, uintptr_t type, unsigned runtime_major)
{
    const struct method_table *table = (const struct method_table *)type;
    uint64_t count;

    *slots = (struct reference_slots){.element_bytes = type_element_bytes(type),
                                      .is_unloadable = table->flags & TYPE_UNLOADABLE(runtime_major)};
    /* The base size counts a header that lies before the object. */
    slots->first_element = slots->element_bytes ? table->base_bytes - WORD_BYTES : 0;
    count = table->flags & TYPE_HAS_REFERENCES ? list_offsets(slots, type, NULL) : 0;
    if (count && count <= MAX_REFERENCE_FIELDS)
        slots->offsets = calloc(count, sizeof(*slots->offsets));
    if (slots->offsets)
        slots->count = (uint32_t)list_offsets(slots, type, slots->offsets);
}

static void send_edge(struct walk_sender *sender, uint32_t edge, uint32_t field)
{
    struct __attribute__((packed)) {
        uint32_t edge;
        uint16_t field;
    } item = {edge, (uint16_t)field};

    buffer_add(walk_sender_item(sender, EVENT_EdgeFields), &item, sizeof(item));
}

void reference_slots_send(const struct reference_slots *slots, const struct clr_Node *node, uint32_t edge,
                          struct walk_sender *sender)
{
    uint32_t end = edge + (uint32_t)node->EdgeCount;
    uint32_t elements = slots->element_bytes ? *(const uint32_t *)(node->Address + WORD_BYTES) : 1;
    uintptr_t start = node->Address + slots->first_element;
    uint32_t expected = 0;

    if (slots->is_unloadable)
        send_edge(sender, edge++, FIELD_LOADER_ALLOCATOR);
    for (; slots->count > 1 && elements && edge != end; elements--, start += slots->element_bytes) {
        for (uint32_t field = 0; field < slots->count && edge != end; field++) {
            if (!*(const uintptr_t *)(start + slots->offsets[field]))
                continue;
            if (field != expected)
                send_edge(sender, edge, field);
            expected = field + 1 < slots->count ? field + 1 : 0;
            edge++;
        }
    }
}
