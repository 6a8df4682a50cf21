#include "target/memory/gc_regions.h"

#include "base/scope.h"
#include "base/util.h"
#include "clr/pairing.h"

/* The words of GcDacVars (gcinterface.dacvars.def). Most are the addresses of the GC's variables. */
enum {
    VAR_VERSION = 0,
    VAR_GENERATION_SIZE = 1,
    VAR_GENERATION_COUNT = 2,
    VAR_GENERATIONS = 6, /* of the workstation GC's one heap */
    VAR_MAX_GENERATION = 7,
    VAR_HEAP_COUNT = 22,
    VAR_HEAPS = 23,
    VAR_HANDLE_MAP = 29,
    VAR_HEAP_OFFSETS = 30,
    VAR_GENERATION_OFFSETS = 31,
    VAR_BOOKKEEPING = 32,
    VAR_COUNT,
};
#define DAC_MAJOR_VERSION 2
/* Places in the two tables of offsets. */
#define HEAP_GENERATIONS 18
#define GENERATION_FIRST_REGION 1
#define GENERATION_START 2 /* it is -1 with regions */

#define SEARCHED_BYTES ((size_t)64 * 1024)
#define MAX_HEAPS 1024
#define MAX_CARD_TABLES 64
#define MAX_CARDS_BYTES ((uint64_t)128 * 1024 * 1024)
#define REGION_IS_FROZEN 0x1
#define HANDLE_SEGMENT_BYTES 0x10000
#define HANDLE_HEADER_BYTES 2048

/* Or a segment, where the GC has no regions. */
struct region {
    uint64_t allocated, committed, reserved, used, first_object, flags, next;
};

struct card_table {
    uint64_t references, size, next, lowest, highest;
};

struct gc {
    struct address_space *space;
    uint64_t variables[VAR_COUNT];
    int32_t generation_offsets[GENERATION_START + 1];
    struct card_table card_table;
};

static bool are_variables(const struct address_space *space, const uint64_t *words)
{
    return words[VAR_VERSION] <= UINT16_MAX && (uint8_t)words[VAR_VERSION] == DAC_MAJOR_VERSION &&
           words[VAR_GENERATION_COUNT] == GENERATION_COUNT && words[VAR_GENERATION_SIZE] % 8 == 0 &&
           words[VAR_GENERATION_SIZE] < 4096 &&
           (uint32_t)address_space_word(space, words[VAR_MAX_GENERATION]) == GEN2;
}

static uint64_t search_mapping(struct address_space *space, const struct vma *vma, uint64_t *words)
{
    const size_t overlap = VAR_COUNT * sizeof(*words);

    pagemap_turn_to(&space->pagemap, vma->end, !vma->file);
    for (uint64_t at = vma->start; at + overlap < vma->end && !address_space_gives_up(space);) {
        size_t size =
            pagemap_resident_until(&space->pagemap, at, min_u64(at + SEARCHED_BYTES, vma->end)) - at;

        address_space_read(space, at, words, size);
        for (size_t i = 0; i * sizeof(*words) + overlap <= size; i++)
            if (are_variables(space, &words[i]))
                return at + i * sizeof(*words);
        at += size == SEARCHED_BYTES ? size - overlap : (size | (getpagesize() - 1)) + 1 - at % getpagesize();
    }
    return 0;
}

static bool is_writable_image(const struct vma *vma)
{
    return vma->file && vma->file->area == AREA_IMAGES && vma->writable &&
           !strcasestr(vma->file->path, ".dll");
}

/* They are among the zeroed variables of the runtime's library, or of the program that it is linked into. The
 * runtime has no symbol for them, but they start with numbers that tell them from anything else. */
static uint64_t find_variables(struct address_space *space)
{
    uint64_t *words = malloc(SEARCHED_BYTES);
    const struct mapped_file *runtime = NULL;
    uint64_t found = 0;

    for_each_vma (vma, space)
        if (mapped_file_is(vma->file, "libcoreclr.so"))
            runtime = vma->file;
    for_each_vma (vma, space) {
        if (!words || found || !is_writable_image(vma) || (runtime && vma->file != runtime))
            continue;
        found = search_mapping(space, vma, words);
        if (!found && address_space_find(space, vma->end) && !vma[1].file)
            found = search_mapping(space, &vma[1], words);
    }
    free(words);
    return found;
}

/* Without regions, the younger generations are the end of one of gen2's segments. */
static void claim_region(const struct gc *gc, const struct region *region, enum area area,
                         const uint64_t starts[GENERATION_COUNT])
{
    uint64_t start = region->first_object & ~(uint64_t)(getpagesize() - 1);
    uint64_t end = region->reserved;

    for (enum area young = 0; young < (enum area)GEN2 && area == (enum area)GEN2; young++) {
        if (starts[young] > start && starts[young] < end) {
            address_space_claim(gc->space, (struct claim){starts[young], end, young, 0});
            end = starts[young];
        }
    }
    address_space_claim(gc->space, (struct claim){start, end, area, 0});
}

/* A GC may be moving regions between the lists. Those that are missed then count as spare. */
static void claim_generations(const struct gc *gc, uint64_t table)
{
    const int32_t *offsets = gc->generation_offsets;
    bool has_regions = offsets[GENERATION_START] < 0;
    uint64_t starts[GENERATION_COUNT] = {0};

    for (unsigned generation = 0; generation < GENERATION_COUNT; generation++) {
        uint64_t address = table + generation * gc->variables[VAR_GENERATION_SIZE];
        struct region region = {
            .next = address_space_word(gc->space, address + offsets[GENERATION_FIRST_REGION])};
        uint64_t room_bytes = gc->card_table.highest - gc->card_table.lowest;

        if (!has_regions && generation < GEN2) {
            starts[generation] = address_space_word(gc->space, address + offsets[GENERATION_START]);
            continue;
        }
        while (address_space_read(gc->space, region.next, &region, sizeof(region)) &&
               !address_space_gives_up(gc->space)) {
            if (region.flags & REGION_IS_FROZEN)
                continue;
            /* A list that holds more than the heap does has become a circle. */
            if (region.first_object < gc->card_table.lowest || region.reserved > gc->card_table.highest ||
                region.reserved - region.first_object - 1 >= room_bytes)
                break;
            room_bytes -= region.reserved - region.first_object;
            claim_region(gc, &region, generation, starts);
        }
    }
}

/* Under Server GC. */
static uint64_t generations_of_heap(const struct gc *gc, uint64_t index)
{
    uint64_t heaps = address_space_word(gc->space, gc->variables[VAR_HEAPS]);
    int32_t offsets[HEAP_GENERATIONS + 1];

    address_space_read(gc->space, gc->variables[VAR_HEAP_OFFSETS], offsets, sizeof(offsets));
    return address_space_word(gc->space, heaps + index * sizeof(heaps)) + offsets[HEAP_GENERATIONS];
}

static void claim_heaps(const struct gc *gc)
{
    uint32_t count = (uint32_t)address_space_word(gc->space, gc->variables[VAR_HEAP_COUNT]);

    if (gc->variables[VAR_GENERATIONS])
        claim_generations(gc, gc->variables[VAR_GENERATIONS]);
    for (uint64_t i = 0; i < min_u64(count, MAX_HEAPS); i++)
        claim_generations(gc, generations_of_heap(gc, i));
}

/* Returns whether it is a table. The number of kinds of handle, and with it two offsets, differs between
 * versions. But each segment points back to its table, right after its link to the next. */
static bool claim_handle_table(struct address_space *space, uint64_t table)
{
    uint8_t header[HANDLE_HEADER_BYTES];
    uint64_t segment = address_space_word(space, table + 48);
    const uint8_t *back;
    uint64_t link[2];

    if (!segment || segment % HANDLE_SEGMENT_BYTES || !address_space_find(space, segment))
        segment = address_space_word(space, table + 56);
    address_space_read(space, segment % HANDLE_SEGMENT_BYTES ? 0 : segment, header, sizeof(header));
    back = memmem(header + sizeof(*link), sizeof(header) - sizeof(*link), &table, sizeof(table));
    while (
        back && segment && !address_space_gives_up(space) &&
        address_space_read(space, segment + (uint64_t)(back - header) - sizeof(*link), link, sizeof(link)) &&
        link[1] == table) {
        address_space_claim(space,
                            (struct claim){segment, segment + HANDLE_SEGMENT_BYTES, AREA_GC_HANDLES, 0});
        segment = link[0];
    }
    return back;
}

/* The first bucket has them all: one table, or under Server GC one for each CPU. */
static void claim_handles(const struct gc *gc)
{
    uint64_t buckets = address_space_word(gc->space, gc->variables[VAR_HANDLE_MAP]);
    uint64_t tables = address_space_word(gc->space, address_space_word(gc->space, buckets));

    for (uint64_t i = 0; tables && i < MAX_HEAPS; i++) {
        uint64_t table = address_space_word(gc->space, tables + i * 8);

        if (!table || !claim_handle_table(gc->space, table))
            break;
    }
}

/* Without regions the tables are made anew as the heap grows, and old ones stay for a while. */
static void claim_card_tables(const struct gc *gc, uint64_t address)
{
    struct card_table table = gc->card_table;

    for (int i = 0; i < MAX_CARD_TABLES && table.size; i++) {
        address_space_claim(gc->space, (struct claim){address, address + table.size, AREA_GC_TABLES, 0});
        address = table.next & ~(uint64_t)(getpagesize() - 1);
        address_space_read(gc->space, address, &table, sizeof(table));
    }
}

struct table_search {
    struct address_space *space;
    uint64_t object; /* any address in the heap */
    uint64_t found;
};

/* The table is committed from its start, and the rest of it follows as a reservation. */
static void look_for_table(void *context, const struct vma *vma, const struct claim *piece)
{
    struct table_search *search = context;
    const struct vma *next = address_space_find(search->space, piece->end);
    struct card_table table;

    if (piece->area != AREA_ANONYMOUS || !vma->writable || !next || next->readable)
        return;
    pagemap_turn_to(&search->space->pagemap, piece->end, true);
    for (uint64_t at = max_u64(piece->start, saturating_sub(piece->end, MAX_CARDS_BYTES));
         at < piece->end && !search->found && !address_space_gives_up(search->space); at += getpagesize())
        if (address_space_peek(search->space, at, &table, sizeof(table)) && !table.next && table.size &&
            (table.size | table.lowest | table.highest) % getpagesize() == 0 &&
            table.lowest <= search->object && search->object < table.highest &&
            table.size < table.highest - table.lowest)
            search->found = at;
}

/* NativeAOT does not say where the card table is. It starts a page, and names a range that has gen0 in it. */
static uint64_t find_card_table(const struct gc *gc)
{
    struct table_search search = {.space = gc->space};
    uint64_t generations = gc->variables[VAR_GENERATIONS];
    struct region region;

    address_space_read(gc->space,
                       address_space_word(gc->space, (generations ?: generations_of_heap(gc, 0)) +
                                                         gc->generation_offsets[GENERATION_FIRST_REGION]),
                       &region, sizeof(region));
    search.object = region.first_object;
    if (search.object)
        address_space_each_piece(gc->space, look_for_table, &search);
    return search.found;
}

bool gc_regions_claim(struct address_space *space, struct gc_addresses *known)
{
    struct gc gc = {.space = space};
    uint64_t tables;

    known->variables = known->variables ?: find_variables(space);
    if (!address_space_read(space, known->variables, gc.variables, sizeof(gc.variables)))
        return false;
    address_space_read(space, gc.variables[VAR_GENERATION_OFFSETS], gc.generation_offsets,
                       sizeof(gc.generation_offsets));
    if (!gc.variables[VAR_BOOKKEEPING] && !known->card_table)
        known->card_table = find_card_table(&gc);
    tables = known->card_table ?: address_space_word(space, gc.variables[VAR_BOOKKEEPING]);
    address_space_read(space, tables, &gc.card_table, sizeof(gc.card_table));
    if (gc.card_table.lowest >= gc.card_table.highest)
        return false;
    claim_card_tables(&gc, tables);
    claim_handles(&gc);
    claim_heaps(&gc);
    /* With regions the GC has reserved all of its range. Between segments there is other memory. */
    if (gc.generation_offsets[GENERATION_START] < 0)
        address_space_claim_rest(
            space, (struct claim){gc.card_table.lowest, gc.card_table.highest, AREA_GC_SPARE, 0});
    return true;
}
