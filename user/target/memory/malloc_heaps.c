#include "target/memory/malloc_heaps.h"

#include <sys/uio.h>

#include "base/scope.h"
#include "base/util.h"

#define HEAP_BYTES ((uint64_t)64 * 1024 * 1024)
#define MAX_HEAP_HEADER_BYTES 64
#define ARENA_BYTES 2200 /* where a version's differs, the walk finds its way as after any other slip */
#define MAX_LIBC_DATA_BYTES ((size_t)64 * 1024)

#define CHUNK_ALIGNMENT 16
#define PREVIOUS_IN_USE 0x1
#define CHUNK_IS_MAPPED 0x2
#define CHUNK_FLAGS 0x7
#define MAX_FAST_CHUNK_BYTES 128
/* How many chunks in a row must make sense before a walk that has lost its way believes them. */
#define CHUNKS_TO_BELIEVE 4
#define WINDOW_BYTES ((size_t)64 * 1024)
#define LEAST_READ_BYTES 256
/* To copy this much takes as long as one more call. */
#define WORTH_A_CALL_BYTES 2048
#define PAGES_PER_CALL 256

struct heap_header {
    uint64_t arena, previous, size, writable_size;
};

struct chunk {
    uint64_t previous_size, size, link;
};

const char *malloc_stand_in(const struct address_space *space)
{
    static const char *const names[][2] = {{"libjemalloc", "jemalloc"},
                                           {"libmimalloc", "mimalloc"},
                                           {"libtcmalloc", "tcmalloc"},
                                           {"ld-musl", "musl"}};
    const struct mapped_file *file;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        map_for_each (&space->files, file)
            if (mapped_file_is(file, names[i][0]))
                return names[i][1];
    /* Debian's name for it. glibc's has a version. */
    map_for_each (&space->files, file)
        if (!strcmp(basename(file->path), "libc.so"))
            return "musl";
    return "";
}

/* malloc's parameters have no symbol. Among them, the bytes of large chunks and the most that those have had
 * come right before the address at which the first heap starts, which is set when that is first used. */
static uint64_t find_large_sum(struct address_space *space, const struct vma *data)
{
    size_t size = min_u64(data->end - data->start, MAX_LIBC_DATA_BYTES);
    SCOPED_MEMORY uint64_t *words = malloc(size);

    if (!words || !address_space_read(space, data->start, words, size))
        return 0;
    for (size_t i = 2; i < size / sizeof(*words); i++)
        if (words[i] == space->brk.start && words[i - 2] <= words[i - 1] &&
            (words[i - 2] | words[i - 1]) % getpagesize() == 0 && !address_space_find(space, words[i - 1]))
            return data->start + (i - 2) * sizeof(*words);
    return 0;
}

/* This one page is read even if that swaps it in. */
static bool read_heap_header(struct address_space *space, uint64_t address, struct heap_header *header)
{
    struct pages pages;

    pagemap_turn_to(&space->pagemap, address + 1, true);
    pages = pagemap_count(&space->pagemap, address, address + 1);
    return (pages.resident_bytes || pages.swapped_bytes) &&
           address_space_read(space, address, header, sizeof(*header)) &&
           header->arena % HEAP_BYTES - 1 < MAX_HEAP_HEADER_BYTES && header->previous % HEAP_BYTES == 0 &&
           header->size - 1 < header->writable_size && header->writable_size <= HEAP_BYTES &&
           (header->size | header->writable_size) % getpagesize() == 0;
}

uint64_t malloc_heaps_claim(struct address_space *space)
{
    uint64_t large_sum = 0;

    for_each_vma (vma, space)
        if (!large_sum && vma->writable && space->brk.end &&
            (mapped_file_is(vma->file, "libc.so") || mapped_file_is(vma->file, "libc-2.")))
            large_sum = find_large_sum(space, vma);
    if (!large_sum)
        return 0;
    address_space_claim(space, space->brk);
    for_each_vma (vma, space) {
        for (uint64_t at = (vma->start + HEAP_BYTES - 1) & ~(HEAP_BYTES - 1);
             at < vma->end && !vma->file && vma->writable && !address_space_gives_up(space);
             at += HEAP_BYTES) {
            struct heap_header header;

            /* It may have grown since the mappings were read. */
            if (read_heap_header(space, at, &header))
                address_space_claim(space,
                                    (struct claim){at, at + HEAP_BYTES, AREA_MALLOC_ARENAS, header.arena});
        }
    }
    return large_sum;
}

struct walk {
    struct address_space *space;
    uint64_t end;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[WINDOW_BYTES];
};

/* The window grows while the chunks are small. Only resident pages are read: others give zeroes. */
static struct chunk chunk_at(struct walk *walk, uint64_t address)
{
    uint64_t offset = address - walk->window_start;
    struct chunk chunk = {0};

    if (offset >= walk->window_size || (offset + sizeof(chunk) > walk->window_size && offset)) {
        size_t size = offset < walk->window_size + WORTH_A_CALL_BYTES ? 2 * walk->window_size : 0;
        uint64_t end = address + min_u64(max_u64(size, LEAST_READ_BYTES), WINDOW_BYTES);

        walk->window_start = address;
        walk->window_size =
            pagemap_resident_until(&walk->space->pagemap, address, min_u64(end, walk->end)) - address;
        if (walk->window_size)
            address_space_read(walk->space, address, walk->window, walk->window_size);
        offset = 0;
    }
    if (offset + sizeof(chunk) <= walk->window_size)
        memcpy(&chunk, walk->window + offset, sizeof(chunk));
    else
        memcpy(&chunk, walk->window, walk->window_size);
    return chunk;
}

/* 0 if it is no chunk of this heap. */
static uint64_t size_of(const struct walk *walk, uint64_t address, struct chunk chunk)
{
    uint64_t size = chunk.size & ~(uint64_t)CHUNK_FLAGS;

    return !(chunk.size & CHUNK_IS_MAPPED) && size % CHUNK_ALIGNMENT == 0 && size <= walk->end - address
               ? size
               : 0;
}

/* A heap that has been left for another ends with the header of an empty chunk. */
static bool is_end(const struct walk *walk, uint64_t address)
{
    return address + CHUNK_ALIGNMENT >= walk->end;
}

static bool starts_a_row(struct walk *walk, uint64_t address)
{
    struct chunk chunk = chunk_at(walk, address);

    for (int count = 0; count < CHUNKS_TO_BELIEVE; count++) {
        uint64_t size = size_of(walk, address, chunk);

        if (size <= CHUNK_ALIGNMENT)
            return false;
        address += size;
        if (is_end(walk, address))
            break;
        address_space_peek(walk->space, address, &chunk, CHUNK_ALIGNMENT);
    }
    return true;
}

/* For when a header is swapped out, or has been overwritten since the one before it was read. What is passed
 * over counts as used. */
static uint64_t next_row(struct walk *walk, uint64_t address)
{
    for (; !is_end(walk, address) && !starts_a_row(walk, address); address += CHUNK_ALIGNMENT) {
        if (address % WINDOW_BYTES == 0 && address_space_gives_up(walk->space))
            return walk->end;
        if (!walk->window_size)
            address = (address | (getpagesize() - 1)) + 1 - CHUNK_ALIGNMENT;
    }
    return address;
}

/* A small chunk waits for its next use in a list of its size, and looks used to its neighbour. Since
 * glibc 2.32 its link is mixed with its own address, which no data of the program's is. */
static bool is_in_fast_list(const struct walk *walk, uint64_t address, uint64_t size, struct chunk chunk)
{
    uint64_t next = chunk.link ^ ((address + CHUNK_ALIGNMENT) >> 12);

    if (size > MAX_FAST_CHUNK_BYTES || next % CHUNK_ALIGNMENT || !chunk.link)
        return false;
    return !next || (next ^ address) < HEAP_BYTES ||
           (chunk.link >> 36 == address >> 36 && address_space_find(walk->space, next) &&
            !address_space_find(walk->space, chunk.link));
}

static struct pages walk_chunks(struct walk *walk, uint64_t address)
{
    struct pages free = {0};
    struct chunk chunk = chunk_at(walk, address);

    for (uint32_t count = 1; !is_end(walk, address); count++) {
        uint64_t size = size_of(walk, address, chunk);
        bool is_last = size && is_end(walk, address + size);
        struct chunk next = size && !is_last ? chunk_at(walk, address + size) : (struct chunk){0};

        if (count % 4096 == 0 && address_space_gives_up(walk->space))
            break;
        if (!size) {
            address = next_row(walk, address + CHUNK_ALIGNMENT);
            chunk = chunk_at(walk, address);
            continue;
        }
        /* The last is what malloc has not handed out yet. */
        if (is_last || (!(next.size & PREVIOUS_IN_USE) && next.previous_size == size) ||
            is_in_fast_list(walk, address, size, chunk))
            pages_add(&free, pagemap_count(&walk->space->pagemap, address, address + size));
        address += size;
        chunk = next;
    }
    return free;
}

struct pages malloc_heap_free(struct address_space *space, uint64_t start, uint64_t end)
{
    struct heap_header header = {.size = end - start};
    uint64_t first = start;
    struct pages unused = {0};
    struct walk *walk;

    if (start != space->brk.start && !read_heap_header(space, start, &header))
        return unused;
    walk = malloc(sizeof(*walk));
    space->failed |= !walk;
    if (!walk)
        return unused;
    /* An arena is at the start of its first heap, after the header. */
    if (header.arena)
        first = header.arena - start < HEAP_BYTES ? header.arena + ARENA_BYTES
                                                  : start + header.arena % HEAP_BYTES;
    walk->space = space;
    walk->end = start + header.size;
    walk->window_start = walk->window_size = 0;
    pagemap_turn_to(&space->pagemap, end, true);
    unused = walk_chunks(walk, (first + CHUNK_ALIGNMENT - 1) & ~(uint64_t)(CHUNK_ALIGNMENT - 1));
    /* A heap that has shrunk stays writable. */
    pages_add(&unused, pagemap_count(&space->pagemap, walk->end, end));
    free(walk);
    return unused;
}

static uint64_t large_size_of(struct chunk chunk)
{
    return !chunk.previous_size && chunk.size % getpagesize() == CHUNK_IS_MAPPED && chunk.size >> 47 == 0
               ? chunk.size - CHUNK_IS_MAPPED
               : 0;
}

uint64_t malloc_large_chunks_end(struct address_space *space, uint64_t start, uint64_t end)
{
    for (struct chunk chunk; start < end && !address_space_gives_up(space); start += large_size_of(chunk))
        if (!address_space_peek(space, start, &chunk, CHUNK_ALIGNMENT) || !large_size_of(chunk))
            break;
    return min_u64(start, end);
}

uint64_t malloc_next_large_chunk(struct address_space *space, uint64_t start, uint64_t end)
{
    while (start < end && !address_space_gives_up(space)) {
        uint64_t headers[PAGES_PER_CALL][2] = {0};
        struct iovec pages[PAGES_PER_CALL];
        size_t count = 0;

        for (; start < end && count < PAGES_PER_CALL; start += getpagesize())
            if (pagemap_resident_until(&space->pagemap, start, start + 1) > start)
                pages[count++] = (struct iovec){(void *)start, sizeof(*headers)};
        process_vm_readv(space->proc->pid, &(struct iovec){headers, sizeof(headers)}, 1, pages, count, 0);
        for (size_t i = 0; i < count; i++)
            if (large_size_of((struct chunk){headers[i][0], headers[i][1], 0}))
                return (uintptr_t)pages[i].iov_base;
    }
    return end;
}
