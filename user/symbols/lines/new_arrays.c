#include "symbols/lines/new_arrays.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define OPCODE_SWITCH 0x45
#define OPCODE_NEWARR 0x8d
#define OPCODE_PREFIX 0xfe
#define TABLE_TYPE_SPEC 0x1b
#define TINY_HEADER 2
#define FAT_HEADER_BYTES 12

struct il_range {
    uint32_t start;
    uint32_t end;
};

/* ECMA-335, partition III. Two-byte opcodes have their prefix in the high byte. */
static unsigned operand_bytes(unsigned opcode)
{
    static const struct {
        uint16_t first;
        uint16_t last;
        uint8_t bytes;
    } ranges[] = {
        {0x0e, 0x13, 1},     {0x1f, 0x1f, 1},     {0x20, 0x20, 4},     {0x21, 0x21, 8},
        {0x22, 0x22, 4},     {0x23, 0x23, 8},     {0x27, 0x29, 4},     {0x2b, 0x37, 1},
        {0x38, 0x45, 4},     {0x6f, 0x75, 4},     {0x79, 0x79, 4},     {0x7b, 0x81, 4},
        {0x8c, 0x8d, 4},     {0x8f, 0x8f, 4},     {0xa3, 0xa5, 4},     {0xc2, 0xc2, 4},
        {0xc6, 0xc6, 4},     {0xd0, 0xd0, 4},     {0xdd, 0xdd, 4},     {0xde, 0xde, 1},
        {0xfe06, 0xfe07, 4}, {0xfe09, 0xfe0e, 2}, {0xfe12, 0xfe12, 1}, {0xfe15, 0xfe16, 4},
        {0xfe19, 0xfe19, 1}, {0xfe1c, 0xfe1c, 4},
    };

    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (opcode >= ranges[i].first && opcode <= ranges[i].last)
            return ranges[i].bytes;
    return 0;
}

static struct cursor read_il(const struct new_array *array)
{
    struct pe *pe = &array->assembly->pe;
    uint32_t rva = ecma_method_body(&array->assembly->metadata, array->method_token);
    struct cursor header = pe_read(pe, (struct pe_directory){rva, FAT_HEADER_BYTES});
    uint8_t first = cursor_u8(&header);

    if ((first & 3) == TINY_HEADER)
        return pe_read(pe, (struct pe_directory){rva + 1, first >> 2});
    cursor_take(&header, 3);
    return pe_read(pe, (struct pe_directory){rva + FAT_HEADER_BYTES, cursor_u32(&header)});
}

static bool is_of_the_type(const struct new_array *array, uint32_t element_token)
{
    SCOPED_MEMORY char *element = NULL;
    size_t size;
    FILE *out = element_token >> 24 == TABLE_TYPE_SPEC ? NULL : open_memstream(&element, &size);

    /* A generic element could be any. */
    if (!out)
        return true;
    ecma_write_type(&array->assembly->metadata, element_token, out);
    return !fclose(out) && !strcmp(text_after(array->type_name, element) ?: "", "[]");
}

/* The first of that type among those in the range, after `skipped` of any type; or else the last; or NO_IL.
 */
static uint32_t find_within(const struct new_array *array, struct cursor il, struct il_range range,
                            unsigned skipped)
{
    const uint8_t *start = il.at;
    uint32_t found = NO_IL;

    while (il.left && (size_t)(il.at - start) < range.end) {
        uint32_t offset = (uint32_t)(il.at - start);
        unsigned opcode = cursor_u8(&il);
        struct cursor operand;

        opcode = opcode == OPCODE_PREFIX ? opcode << 8 | cursor_u8(&il) : opcode;
        operand = cursor_slice(&il, operand_bytes(opcode));
        if (opcode == OPCODE_SWITCH)
            cursor_take(&il, cursor_u32(&operand) * 4ULL);
        if (opcode != OPCODE_NEWARR || offset < range.start)
            continue;
        found = is_of_the_type(array, cursor_u32(&operand)) ? offset : found;
        if (found == offset && !skipped)
            break;
        skipped -= skipped != 0;
    }
    return found;
}

/* On x86-64, how often the code since `from` has made the same call as its last: `call X`, or `call [X]`. */
static unsigned earlier_calls(struct cursor code, size_t from)
{
    unsigned count = 0;
    int32_t last;

    if (code.left < from + 5)
        return 0;
    memcpy(&last, code.at + code.left - 4, 4);
    for (size_t end = from + 5; end < code.left; end++) {
        int32_t distance;

        memcpy(&distance, code.at + end - 4, 4);
        count += code.at[end - 5] == code.at[code.left - 5] &&
                 (int64_t)end + distance == (int64_t)code.left + last;
    }
    return count;
}

/* From the bound that starts at or before an offset, to the one after it. */
static struct il_range range_around(const struct il_map *map, uint32_t il_offset)
{
    struct il_range range = {0, NO_IL};

    for (size_t i = 0; i < map->bounds.count; i++) {
        uint32_t bound = map->bounds.items[i].il_offset;

        if (bound <= il_offset)
            range.start = (uint32_t)max_u64(range.start, bound);
        else
            range.end = (uint32_t)min_u64(range.end, bound);
    }
    return range;
}

/* A statement without a bound lies in the IL after the bound before the call, unless the code jumps or loops
 * there. It then lies before the bound that follows the call. */
uint32_t new_array_il_offset(const struct new_array *array)
{
    const struct il_map *map = array->map;
    uint32_t mapped = il_map_offset_at(map, (uint32_t)array->code.left - 1);
    struct cursor il = read_il(array);
    uint32_t next = NO_IL;
    size_t from = 0;
    unsigned skipped;
    uint32_t found;
    struct il_range range;

    for (size_t i = 0; i < map->bounds.count && next == NO_IL; i++) {
        if (map->bounds.items[i].native_offset < array->code.left)
            from = map->bounds.items[i].native_offset;
        else
            next = map->bounds.items[i].il_offset;
    }
    skipped = earlier_calls(array->code, from);
    found = find_within(array, il, range_around(map, mapped), skipped);
    if (found != NO_IL || !next)
        return found != NO_IL ? found : mapped;
    range = range_around(map, next - 1);
    range.start = pdb_next_statement(array->pdb, array->method_token, range.start);
    found = find_within(array, il, range, skipped);
    return found != NO_IL ? found : mapped;
}
