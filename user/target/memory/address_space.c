#include "target/memory/address_space.h"

#include <sys/uio.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_MAPPINGS 4000000
#define MAX_CLAIMS 4000000
#define MAX_FILES 65536
#define MAX_PATH_BYTES 512
/* The zeroed variables of a library follow its file. */
#define MAX_VARIABLES_BYTES (4 * 1024 * 1024)

bool mapped_file_is(const struct mapped_file *file, const char *prefix)
{
    return file && text_after(basename(file->path), prefix);
}

static enum area area_of_file(const char *path)
{
    const char *extension = strrchr(basename(path), '.') ?: "";

    if (text_after(path, "/memfd:doublemapper"))
        return AREA_CODE;
    /* An assembly without precompiled code is mapped only for reading. */
    return !strncasecmp(extension, ".dll", 4) || !strncasecmp(extension, ".exe", 4) ? AREA_IMAGES
                                                                                    : AREA_FILES;
}

static struct mapped_file *add_file(struct address_space *space, const struct mapping *mapping)
{
    const char *path = mapping->path + saturating_sub(strlen(mapping->path), MAX_PATH_BYTES);
    struct mapped_file *file = map_find_key(&space->files, path, strlen(path) + 1);

    if (!file && map_count(&space->files) >= MAX_FILES)
        path = "(further files)";
    file = file ?: map_get_key(&space->files, path, strlen(path) + 1, sizeof(*file));
    if (file && !file->mappings++) {
        file->path = map_key_of(file, &(size_t){0});
        file->area = area_of_file(path);
        file->address = mapping->start;
    }
    if (file && mapping->executable && file->area == AREA_FILES)
        file->area = AREA_IMAGES;
    return file;
}

static enum area area_of_anonymous(const struct address_space *space, const struct mapping *mapping)
{
    const struct vma *before = space->vmas.count ? &space->vmas.items[space->vmas.count - 1] : NULL;

    if (!strcmp(mapping->path, "[stack]"))
        return AREA_STACKS;
    if (text_after(mapping->path, "[v")) /* the kernel's own library, and its data */
        return AREA_IMAGES;
    if (mapping->executable)
        return AREA_CODE;
    if (!*mapping->path && before && before->end == mapping->start && before->writable && before->file &&
        before->file->area == AREA_IMAGES && mapping->end - mapping->start <= MAX_VARIABLES_BYTES)
        return AREA_IMAGES;
    return AREA_ANONYMOUS;
}

static bool add_mapping(void *context, const struct mapping *mapping)
{
    struct address_space *space = context;
    uint64_t last_end = space->vmas.count ? space->vmas.items[space->vmas.count - 1].end : 0;
    /* The list is read in pieces, between which a mapping can grow into what has been read. */
    struct vma vma = {.start = max_u64(mapping->start, last_end),
                      .end = mapping->end,
                      .readable = mapping->readable,
                      .writable = mapping->writable,
                      .executable = mapping->executable};
    bool has_file = mapping->file_id.inode && !text_after(mapping->path, "/anon_hugepage");

    if (vma.start >= vma.end || vma.start >> 63)
        return false;
    if (has_file)
        vma.file = add_file(space, mapping);
    else
        vma.area = area_of_anonymous(space, mapping);
    if (!strcmp(mapping->path, "[heap]"))
        space->brk.end = vma.end;
    space->failed |=
        (has_file && !vma.file) || space->vmas.count == MAX_MAPPINGS || growing_add(space->vmas, vma);
    return space->failed;
}

int address_space_load(struct address_space *space)
{
    space->brk.start = space->brk.owner = proc_heap_start(space->proc);
    space->brk.area = AREA_MALLOC_ARENAS;
    return pagemap_open(&space->pagemap, space->proc) ?: proc_each_mapping(space->proc, add_mapping, space);
}

void address_space_free(struct address_space *space)
{
    pagemap_close(&space->pagemap);
    free(space->vmas.items);
    free(space->claims.items);
    map_clear(&space->files, NULL);
}

bool address_space_gives_up(const struct address_space *space)
{
    return space->failed || atomic_load(space->cancelled) || monotonic_ns() > space->deadline_ns;
}

static int compare_with_vma(const void *address, const void *item)
{
    const struct vma *vma = item;

    return (*(const uint64_t *)address >= vma->end) - (*(const uint64_t *)address < vma->start);
}

const struct vma *address_space_find(const struct address_space *space, uint64_t address)
{
    return growing_find(space->vmas, &address, compare_with_vma);
}

bool address_space_read(const struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    bool whole = address && process_vm_readv(space->proc->pid, &(struct iovec){bytes, size}, 1,
                                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;

    if (!whole)
        memset(bytes, 0, size);
    return whole;
}

uint64_t address_space_word(const struct address_space *space, uint64_t address)
{
    uint64_t word;

    address_space_read(space, address, &word, sizeof(word));
    return word;
}

bool address_space_peek(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    bool is_resident = pagemap_resident_until(&space->pagemap, address, address + size) == address + size;

    return address_space_read(space, is_resident ? address : 0, bytes, size);
}

void address_space_claim(struct address_space *space, struct claim claim)
{
    if (claim.start < claim.end)
        space->failed |= space->claims.count == MAX_CLAIMS || growing_add(space->claims, claim);
}

static int compare_claims(const void *a, const void *b)
{
    const struct claim *first = a;
    const struct claim *second = b;

    return descending(second->start, first->start) ?: descending(second->end, first->end);
}

void address_space_claim_rest(struct address_space *space, struct claim claim)
{
    size_t count = space->claims.count;
    uint64_t end = claim.end;

    growing_sort(space->claims, compare_claims);
    for (size_t i = 0; i < count && claim.start < end; i++) {
        claim.end = min_u64(space->claims.items[i].start, end);
        address_space_claim(space, claim);
        claim.start = max_u64(claim.start, space->claims.items[i].end);
    }
    claim.end = end;
    address_space_claim(space, claim);
}

void address_space_each_piece(struct address_space *space,
                              void (*visit)(void *context, const struct vma *vma, const struct claim *piece),
                              void *context)
{
    size_t next = 0;

    growing_sort(space->claims, compare_claims);
    for_each_vma (vma, space) {
        for (uint64_t at = vma->start; at < vma->end;) {
            struct claim piece = {at, vma->end, vma->file ? vma->file->area : vma->area, 0};
            const struct claim *claim;

            while (next < space->claims.count && space->claims.items[next].end <= at)
                next++;
            claim = next < space->claims.count && !vma->file ? &space->claims.items[next] : NULL;
            if (claim && claim->start <= at)
                piece = (struct claim){at, min_u64(claim->end, vma->end), claim->area, claim->owner};
            else if (claim)
                piece.end = min_u64(claim->start, vma->end);
            visit(context, vma, &piece);
            at = piece.end;
        }
    }
}
