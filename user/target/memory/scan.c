#include "target/memory/scan.h"

#include <fcntl.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "target/memory/malloc_heaps.h"
#include "target/memory/stacks.h"

#define MAX_SCAN_NS (60 * NS_PER_S)
/* A mapping without any access is a reservation. A small one may be a guard over pages that were used. */
#define LEAST_RESERVATION_BYTES ((uint64_t)1024 * 1024)
#define LEAST_LARGE_BYTES ((uint64_t)256 * 1024)
/* Of other anonymous memory, so much is searched page by page for large chunks of malloc's. */
#define SEARCHED_BYTES ((uint64_t)512 * 1024 * 1024)
/* What is left of the runtime's reservation for code is larger than any that malloc makes. */
#define LEAST_CODE_RESERVATION_BYTES ((uint64_t)64 * 1024 * 1024)

/* Anonymous memory that nobody has claimed. */
struct stretch {
    uint64_t start;
    uint64_t end;
    struct pages pages;
    bool was_searched;
};

struct tally {
    struct scan *scan;
    struct address_space space;
    struct map owners[2]; /* of arenas, and of stacks: each a struct large_mapping */
    GROWING(struct stretch, stretches);
};

/* Without W^X the runtime's code and loader heaps are anonymous. They lie between its precompiled images, in
 * one reservation that it uses from the bottom up. */
static void claim_code(struct address_space *space)
{
    uint64_t start = 0;
    uint64_t last_end = 0;
    const struct mapped_file *file;

    map_for_each (&space->files, file)
        if (file->area == AREA_CODE)
            return;
    for_each_vma (vma, space) {
        if (vma->start != last_end || (vma->file && strstr(vma->file->path, ".so")))
            start = 0;
        if (!start && !vma->file && vma->executable)
            start = vma->start;
        if (start && !vma->readable && vma->end - vma->start > LEAST_CODE_RESERVATION_BYTES) {
            address_space_claim_rest(space, (struct claim){start, vma->start, AREA_CODE, 0});
            return;
        }
        last_end = vma->end;
    }
}

static void add_to_owner(struct tally *tally, const struct claim *piece, struct pages pages,
                         uint64_t free_bytes)
{
    struct large_mapping *owner = map_get(&tally->owners[piece->area == AREA_STACKS],
                                          piece->owner ?: (uint64_t)tally->space.proc->pid, sizeof(*owner));

    tally->space.failed |= !owner;
    if (!owner)
        return;
    if (!owner->count++)
        *owner = (struct large_mapping){.area = piece->area, .count = 1, .address = piece->start};
    pages_add(&owner->pages, pages);
    owner->free_bytes += free_bytes;
}

static void count_unclaimed(struct tally *tally, const struct claim *piece, bool may_be_chunks)
{
    struct address_space *space = &tally->space;
    uint64_t start = may_be_chunks ? malloc_large_chunks_end(space, piece->start, piece->end) : piece->start;
    struct stretch rest = {.start = start, .end = piece->end};

    pages_add(&tally->scan->sample.areas[AREA_MALLOC_MAPPED],
              pagemap_count(&space->pagemap, piece->start, start));
    rest.pages = pagemap_count(&space->pagemap, rest.start, rest.end);
    space->failed |= rest.start < rest.end && growing_add(tally->stretches, rest);
}

static void count_piece(struct tally *tally, const struct vma *vma, const struct claim *piece)
{
    struct memory_sample *sample = &tally->scan->sample;
    bool is_accessible = vma->readable || vma->writable || vma->executable;
    struct pages pages;
    struct pages free = {0};

    if ((!is_accessible && vma->end - vma->start >= LEAST_RESERVATION_BYTES) ||
        address_space_gives_up(&tally->space))
        return;
    pagemap_turn_to(&tally->space.pagemap, vma->end, !vma->file);
    if (piece->area == AREA_ANONYMOUS && is_accessible) {
        count_unclaimed(tally, piece, (sample->flags & SAMPLE_HAS_MALLOC) && vma->writable);
        return;
    }
    pages = pagemap_count(&tally->space.pagemap, piece->start, piece->end);
    pages.committed_bytes = is_accessible ? pages.committed_bytes : 0;
    pages_add(&sample->areas[piece->area], pages);
    if (piece->area == AREA_MALLOC_ARENAS && is_accessible)
        free = malloc_heap_free(&tally->space, piece->start,
                                piece->start == tally->space.brk.start ? tally->space.brk.end : piece->end);
    pages_add(&sample->malloc_free, free);
    if (vma->file)
        pages_add(&vma->file->pages, pages);
    else if (is_accessible && (piece->area == AREA_MALLOC_ARENAS || piece->area == AREA_STACKS))
        add_to_owner(tally, piece, pages, free.resident_bytes);
}

/* The mapping of a library's zeroed variables merges with large chunks of malloc's that lie right above it.
 */
static void count_piece_or_parts(void *context, const struct vma *vma, const struct claim *piece)
{
    struct tally *tally = context;
    struct claim variables = *piece;

    if (piece->area == AREA_IMAGES && !vma->file && vma->writable &&
        (tally->scan->sample.flags & SAMPLE_HAS_MALLOC)) {
        pagemap_turn_to(&tally->space.pagemap, vma->end, true);
        variables.end = malloc_next_large_chunk(&tally->space, piece->start, piece->end);
    }
    if (variables.start < variables.end)
        count_piece(tally, vma, &variables);
    if (variables.end < piece->end)
        count_piece(tally, vma, &(struct claim){variables.end, piece->end, AREA_ANONYMOUS, 0});
}

static void move_to_malloc(struct tally *tally, struct stretch *stretch, struct pages pages)
{
    pages.resident_bytes = min_u64(pages.resident_bytes, stretch->pages.resident_bytes);
    pages.committed_bytes = min_u64(pages.committed_bytes, stretch->pages.committed_bytes);
    pages.swapped_bytes = min_u64(pages.swapped_bytes, stretch->pages.swapped_bytes);
    pages_add(&tally->scan->sample.areas[AREA_MALLOC_MAPPED], pages);
    stretch->pages.resident_bytes -= pages.resident_bytes;
    stretch->pages.committed_bytes -= pages.committed_bytes;
    stretch->pages.swapped_bytes -= pages.swapped_bytes;
}

static void search_stretch(struct tally *tally, struct stretch *stretch)
{
    struct address_space *space = &tally->space;

    pagemap_turn_to(&space->pagemap, stretch->end, true);
    for (uint64_t at = stretch->start;
         (at = malloc_next_large_chunk(space, at, stretch->end)) < stretch->end;) {
        uint64_t end = malloc_large_chunks_end(space, at, stretch->end);

        move_to_malloc(tally, stretch, pagemap_count(&space->pagemap, at, end));
        at = max_u64(end, at + (uint64_t)getpagesize());
    }
}

static uint64_t share_of(uint64_t bytes, uint64_t part, uint64_t whole)
{
    return whole ? (uint64_t)((unsigned __int128)bytes * min_u64(part, whole) / whole) : 0;
}

static int compare_stretches(const void *a, const void *b)
{
    return descending(((const struct stretch *)a)->pages.resident_bytes,
                      ((const struct stretch *)b)->pages.resident_bytes);
}

/* A large chunk is missed if its mapping has merged with another one below it, or if its header is swapped
 * out. malloc's own sum says whether any is. Where there is too much to search, what is all resident is left
 * out, since it makes no difference which of it is malloc's. What is still missing is taken to be like its
 * surroundings. */
static void find_missing_chunks(struct tally *tally, uint64_t large_bytes)
{
    const struct pages *found = &tally->scan->sample.areas[AREA_MALLOC_MAPPED];
    struct stretch *stretches = tally->stretches.items;
    uint64_t left_bytes = SEARCHED_BYTES;
    uint64_t all_bytes = 0;

    growing_sort(tally->stretches, compare_stretches);
    for (size_t i = 0; i < tally->stretches.count; i++)
        all_bytes += stretches[i].pages.resident_bytes;
    for (size_t i = tally->stretches.count; i-- && found->committed_bytes < large_bytes;) {
        struct pages pages = stretches[i].pages;

        if (pages.resident_bytes > left_bytes ||
            (all_bytes > SEARCHED_BYTES && pages.resident_bytes > pages.committed_bytes / 100 * 99))
            continue;
        left_bytes -= pages.resident_bytes;
        search_stretch(tally, &stretches[i]);
        stretches[i].was_searched = !pages.swapped_bytes;
    }
    for (size_t i = 0; i < tally->stretches.count && found->committed_bytes < large_bytes; i++) {
        struct pages pages = stretches[i].pages;
        uint64_t missing_bytes = large_bytes - found->committed_bytes;

        if (!stretches[i].was_searched)
            move_to_malloc(
                tally, &stretches[i],
                (struct pages){share_of(pages.resident_bytes, missing_bytes, pages.committed_bytes),
                               missing_bytes,
                               share_of(pages.swapped_bytes, missing_bytes, pages.committed_bytes)});
    }
}

static uint64_t used_bytes(const struct large_mapping *mapping)
{
    return mapping->pages.resident_bytes + mapping->pages.swapped_bytes;
}

/* Returns its place among the largest of its area, for its name; or NULL. */
static struct large_mapping *rank(struct scan *scan, struct large_mapping mapping)
{
    struct large_mapping *list = scan->largest[mapping.area];
    size_t place = 0;

    while (place < LARGEST_OF_AN_AREA && used_bytes(&list[place]) >= used_bytes(&mapping))
        place++;
    if (place == LARGEST_OF_AN_AREA || used_bytes(&mapping) < LEAST_LARGE_BYTES)
        return NULL;
    free(list[LARGEST_OF_AN_AREA - 1].name);
    memmove(&list[place + 1], &list[place], (LARGEST_OF_AN_AREA - 1 - place) * sizeof(*list));
    list[place] = mapping;
    return &list[place];
}

static void rank_all(struct tally *tally)
{
    struct scan *scan = tally->scan;
    const struct mapped_file *file;
    const struct large_mapping *owner;
    struct large_mapping *ranked;

    map_for_each (&tally->space.files, file)
        if (file->area != AREA_CODE &&
            (ranked = rank(scan, (struct large_mapping){file->area, file->mappings, file->address,
                                                        file->pages, 0, NULL})))
            ranked->name = text_from_bytes(file->path, strlen(file->path));
    map_for_each (&tally->owners[0], owner)
        if ((ranked = rank(scan, *owner)) && owner->address == tally->space.brk.start)
            ranked->name = strdup("the main arena");
    map_for_each (&tally->owners[1], owner) {
        SCOPED_MEMORY char *name = NULL;

        if ((ranked = rank(scan, *owner)) &&
            (name = stack_name(&scan->proc, *(const uint64_t *)map_key_of(owner, &(size_t){0}))))
            ranked->name = text_from_bytes(name, strlen(name));
    }
    for (size_t i = 0; i < tally->stretches.count; i++) {
        const struct stretch *stretch = &tally->stretches.items[i];

        pages_add(&scan->sample.areas[AREA_ANONYMOUS], stretch->pages);
        rank(scan, (struct large_mapping){AREA_ANONYMOUS, 1, stretch->start, stretch->pages, 0, NULL});
    }
}

static void count_mappings(struct tally *tally)
{
    struct address_space *space = &tally->space;
    struct scan *scan = tally->scan;
    struct memory_sample *sample = &scan->sample;
    uint64_t large_sum = malloc_heaps_claim(space);
    uint64_t large_bytes = address_space_word(space, large_sum);

    sample->threads = stacks_claim(space);
    if (large_sum)
        sample->flags |= SAMPLE_HAS_MALLOC;
    if (gc_regions_claim(space, &scan->gc_addresses))
        sample->flags |= SAMPLE_HAS_GC_HEAP;
    claim_code(space);
    address_space_each_piece(space, count_piece_or_parts, tally);
    /* A chunk that came and went since the mappings were read is not to be missed. */
    find_missing_chunks(tally, min_u64(large_bytes, address_space_word(space, large_sum)));
    rank_all(tally);
    sample->arenas = map_count(&tally->owners[0]);
    sample->mappings = space->vmas.count;
    scan->allocator = malloc_stand_in(space);
}

static void read_limits(struct scan *scan)
{
    struct memory_sample *sample = &scan->sample;
    uint64_t machine_kib[2] = {0};

    memory_cgroup_find(&scan->cgroup, &scan->proc);
    sample->container = memory_cgroup_read(&scan->cgroup, &scan->proc);
    sample->flags |= scan->cgroup.saw_all ? 0 : SAMPLE_LIMITS_HIDDEN;
    proc_numbers_in(AT_FDCWD, "/proc/meminfo", (const char *[]){"MemTotal:", "MemAvailable:"}, machine_kib,
                    2);
    sample->machine_bytes = machine_kib[0] * KIB;
    sample->machine_available_bytes = machine_kib[1] * KIB;
    sample->max_mappings = proc_number_in(AT_FDCWD, "/proc/sys/vm/max_map_count", "", 0);
}

int scan_run(struct scan *scan)
{
    SCOPED_MEMORY struct tally *tally = calloc(1, sizeof(*tally));
    struct address_space *space = tally ? &tally->space : NULL;
    int result;

    read_limits(scan);
    if (!tally)
        return -ENOMEM;
    tally->scan = scan;
    space->proc = &scan->proc;
    space->cancelled = &scan->cancelled;
    space->deadline_ns = monotonic_ns() + MAX_SCAN_NS;
    result = address_space_load(space);
    if (!result)
        count_mappings(tally);
    if (!result && address_space_gives_up(space))
        result = space->failed ? -ENOMEM : -ETIMEDOUT;
    address_space_free(space);
    for (size_t i = 0; i < ARRAY_SIZE(tally->owners); i++)
        map_clear(&tally->owners[i], NULL);
    free(tally->stretches.items);
    return proc_has_memory(&scan->proc) ? result : -ESRCH;
}

void scan_free(struct scan *scan)
{
    close_fd(&scan->cgroup.dir);
    for (int area = 0; area < AREA_COUNT; area++)
        for (int place = 0; place < LARGEST_OF_AN_AREA; place++)
            free(scan->largest[area][place].name);
}
