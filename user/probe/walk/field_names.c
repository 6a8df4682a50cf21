/* The runtime says where each field of a class starts, but nothing of what lies within one that is a struct.
 * It lays out every struct that has references by one rule, though (PlaceInstanceFields, in
 * methodtablebuilder.cpp): its own references come in the order of their declarations, and after them its
 * structs likewise. Where that does not give as many references as the GC finds, as in an inline array, they
 * all get the outer field's name. */
#include "probe/walk/field_names.h"

#include <stdlib.h>

#include "base/scope.h"
#include "base/util.h"
#include "probe/runtime/runtime_types.h"
#include "probe/walk/field_types.h"

#define MAX_NESTING 8
#define MAX_ANCESTORS 256
/* Of one slot's search, which in nested structs could otherwise take very long. */
#define MAX_FIELDS_VISITED 1024

struct placed_field {
    uintptr_t class;
    struct definition owner;
    struct field_offset field;
    uint32_t slots;
};

struct placed_fields {
    GROWING(struct placed_field, list);
};

struct inner_name {
    unsigned depth;
    struct {
        const struct ecma *ecma;
        uint32_t token;
    } parts[MAX_NESTING];
};

struct search {
    struct type_names *names;
    uint32_t wanted; /* by its rank among the references of the outer field */
    uint32_t seen;
    uint32_t visited;
    struct inner_name at;
    struct inner_name found;
};

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static void search_struct(struct search *search, const struct field_type *type, struct definition definition)
{
    unsigned depth = search->at.depth;

    if (depth == MAX_NESTING || ecma_has_explicit_layout(definition.ecma, definition.token))
        return;
    for (enum field_kind kind = FIELD_REFERENCE; kind <= FIELD_STRUCT; kind++) {
        for (uint32_t token = ecma_first_field(definition.ecma, definition.token);
             ecma_has_field(definition.ecma, definition.token, token) &&
             search->visited++ < MAX_FIELDS_VISITED;
             token++) {
            struct field_type inner = {0, definition.module, ecma_field_type(definition.ecma, token), type};
            struct definition inner_definition;

            if (ecma_field_is_static(definition.ecma, token) ||
                field_types_resolve(search->names, &inner, &inner_definition) != kind)
                continue;
            search->at.parts[depth].ecma = definition.ecma;
            search->at.parts[depth].token = token;
            search->at.depth = depth + 1;
            if (kind == FIELD_STRUCT)
                search_struct(search, &inner, inner_definition);
            else if (search->seen++ == search->wanted)
                search->found = search->at;
        }
    }
}

static void write_name(struct type_names *names, const struct placed_field *placed, uint32_t rank, FILE *out)
{
    struct field_type owner = {.id = placed->class};
    struct field_type type = {0, placed->owner.module,
                              ecma_field_type(placed->owner.ecma, placed->field.token), &owner};
    struct search search = {.names = names, .wanted = rank};
    struct definition definition;

    ecma_write_field(placed->owner.ecma, placed->field.token, out);
    if (field_types_resolve(names, &type, &definition) == FIELD_STRUCT)
        search_struct(&search, &type, definition);
    for (unsigned i = 0; search.seen == placed->slots && i < search.found.depth; i++) {
        putc('.', out);
        ecma_write_field(search.found.parts[i].ecma, search.found.parts[i].token, out);
    }
}

static int compare_offsets(const void *a, const void *b)
{
    const struct placed_field *first = a;
    const struct placed_field *second = b;

    return descending(second->field.offset, first->field.offset);
}

/* With the inherited ones, in order of offset. Those of a module without tables have no `ecma`. */
static bool place_fields(struct type_names *names, uintptr_t type, struct placed_fields *fields)
{
    struct class_info class;

    for (int i = 0; type && i < MAX_ANCESTORS && get_class_info(names->info, type, &class);
         i++, type = class.parent) {
        uint32_t count = get_class_layout(names->info, type, NULL, 0);
        SCOPED_MEMORY struct field_offset *own = array_new(count + 1ULL, sizeof(*own));
        struct definition owner;

        if (!own || get_class_layout(names->info, type, own, count) != count)
            return false;
        if (!field_types_define(names, class.module, class.token, &owner))
            owner.ecma = NULL;
        for (uint32_t field = 0; field < count; field++)
            if (growing_add(fields->list, (struct placed_field){type, owner, own[field], 0}))
                return false;
    }
    growing_sort(fields->list, compare_offsets);
    return fields->list.count != 0;
}

/* The last that starts at or before the offset, or else the first. */
static struct placed_field *field_at(const struct placed_fields *fields, uint32_t offset)
{
    size_t low = 0;

    for (size_t high = fields->list.count; high - low > 1;) {
        size_t middle = (low + high) / 2;

        *(fields->list.items[middle].field.offset <= offset ? &low : &high) = middle;
    }
    return &fields->list.items[low];
}

void field_names_send(struct type_names *names, uintptr_t type, const struct reference_slots *slots,
                      struct walk_sender *sender)
{
    struct placed_fields fields = {0};
    uintptr_t laid_out = type;
    /* A boxed struct starts with its type. */
    uint32_t shift = !slots->element_bytes && type_is_struct(type) ? sizeof(uintptr_t) : 0;
    bool is_placed;

    if (!slots->count ||
        (slots->element_bytes && !(get_array_info(names->info, type, &laid_out, &(uint32_t){0}) && laid_out &&
                                   type_is_struct(laid_out))))
        return;
    is_placed = place_fields(names, laid_out, &fields);
    for (uint32_t slot = 0; is_placed && slot < slots->count; slot++)
        field_at(&fields, slots->offsets[slot] - shift)->slots++;
    for (uint32_t slot = 0; is_placed && slot < slots->count; slot++) {
        const struct placed_field *placed = field_at(&fields, slots->offsets[slot] - shift);
        struct buffer *event = walk_sender_item(sender, EVENT_TypeFields);
        uint32_t rank = 0;

        for (uint32_t other = 0; placed->slots > 1 && other < slots->count; other++)
            rank += slots->offsets[other] < slots->offsets[slot] &&
                    slots->offsets[other] - shift >= placed->field.offset;
        if (placed->owner.ecma)
            write_name(names, placed, rank, sender->text);
        buffer_u64(event, type);
        buffer_utf16(event, walk_sender_take_text(sender));
    }
    free(fields.list.items);
}
