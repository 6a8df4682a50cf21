/* The format is in dotnet/runtime: docs/design/datacontracts/DebugInfo.md, and
 * src/coreclr/vm/debuginfostore.cpp. It starts with the sizes of its parts, of which the first is the table
 * of bounds. That has an entry for the start of each statement, in order of native offset. */
#include "symbols/lines/il_map.h"

/* The formats are told apart by the version of ReadyToRun that came with them. */
#define PACKED_SINCE 16      /* .NET 10 */
#define LONG_HEADER_SINCE 17 /* .NET 11 */
#define RUNTIME_TO_IMAGE_VERSION 6

#define IL_BIAS 3 /* below it are an epilogue, a prologue, and code that has no IL */
#define MAX_BOUNDS 1000000
#define HAS_PATCHPOINTS 0x1
#define HAS_RICH_INFO 0x2
#define WAS_INSTRUMENTED UINT32_MAX

struct bits {
    struct cursor *bytes;
    uint64_t word;
    unsigned count;
};

/* Up to 32, least significant first. */
static uint32_t take_bits(struct bits *bits, unsigned count)
{
    uint64_t value;

    for (; bits->count < count; bits->count += 8)
        bits->word |= (uint64_t)cursor_u8(bits->bytes) << bits->count;
    value = bits->word & ((1ULL << count) - 1);
    bits->word >>= count;
    bits->count -= count;
    return (uint32_t)value;
}

/* Three bits to a nibble, most significant first. The fourth says that more follow. */
static uint32_t take_number(struct bits *bits)
{
    uint32_t value = 0;
    uint32_t nibble;

    do {
        nibble = take_bits(bits, 4);
        value = value << 3 | (nibble & 7);
    } while (nibble & 8);
    return value;
}

static void read_bounds(struct il_map *map, struct cursor bytes, unsigned version)
{
    struct bits bits = {.bytes = &bytes};
    uint32_t count = take_number(&bits);
    bool is_packed = version >= PACKED_SINCE;
    unsigned native_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;
    unsigned il_bits = is_packed ? take_number(&bits) % 32 + 1 : 0;
    uint32_t start = 0;

    if (is_packed)
        bits = (struct bits){.bytes = &bytes};
    for (; count && count < MAX_BOUNDS && !bytes.failed; count--) {
        uint32_t biased;

        if (is_packed)
            take_bits(&bits, version >= LONG_HEADER_SINCE ? 3 : 2); /* its kind */
        start += is_packed ? take_bits(&bits, native_bits) : take_number(&bits);
        biased = is_packed ? take_bits(&bits, il_bits) : take_number(&bits);
        if (!is_packed)
            take_number(&bits);
        bytes.failed |= growing_add(map->bounds, (struct il_bound){start, biased >= IL_BIAS ? biased - IL_BIAS
                                                                                            : NO_IL}) != 0;
    }
    if (bytes.failed)
        map->bounds.count = 0;
}

/* Where a profiler has rewritten the IL, a second table has the offsets that the PDB knows. */
static void read_parts(struct il_map *map, struct cursor *bytes, unsigned version)
{
    struct bits bits = {.bytes = bytes};
    uint32_t size = take_number(&bits);
    uint32_t original_size = 0;
    uint32_t variables_size = 0;
    struct cursor bounds;

    if (version >= LONG_HEADER_SINCE && !size) {
        size = take_number(&bits);
        variables_size = take_number(&bits);
        original_size = take_number(&bits);
        for (int part = 0; part < 3; part++) /* patchpoints, rich information and async */
            take_number(&bits);
    } else {
        if (size == WAS_INSTRUMENTED) {
            size = take_number(&bits);
            original_size = take_number(&bits);
        }
        take_number(&bits); /* of the variables, which come last */
    }
    bounds = cursor_slice(bytes, size);
    if (original_size) {
        cursor_take(bytes, variables_size);
        bounds = cursor_slice(bytes, original_size);
    }
    read_bounds(map, bounds, version);
}

void il_map_read_image(struct il_map *map, struct cursor *debug_info, unsigned image_major)
{
    read_parts(map, debug_info, image_major);
}

void il_map_read_jitted(struct il_map *map, struct cursor *debug_info, unsigned runtime_major)
{
    unsigned version = runtime_major + RUNTIME_TO_IMAGE_VERSION;
    uint8_t flags = version < LONG_HEADER_SINCE ? cursor_u8(debug_info) : 0;

    /* PatchpointInfo: a word or two, the count of locals, five more numbers, and one for each local. */
    if (flags & HAS_PATCHPOINTS) {
        cursor_take(debug_info, version >= PACKED_SINCE ? 16 : 8);
        cursor_take(debug_info, (cursor_u32(debug_info) + 5ULL) * sizeof(uint32_t));
    }
    if (flags & HAS_RICH_INFO)
        cursor_take(debug_info, cursor_u32(debug_info));
    read_parts(map, debug_info, version);
}

uint32_t il_map_offset_at(const struct il_map *map, uint32_t native_offset)
{
    uint32_t il_offset = 0;

    for (size_t i = 0; i < map->bounds.count && map->bounds.items[i].native_offset <= native_offset; i++)
        if (map->bounds.items[i].il_offset != NO_IL)
            il_offset = map->bounds.items[i].il_offset;
    return il_offset;
}
