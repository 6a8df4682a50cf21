#include "symbols/code_map.h"

#include <fcntl.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "symbols/bundle.h"
#include "target/file_reader.h"

#define MAX_FILES 4096
/* Of all of one process's images. */
#define MAX_READ_BYTES ((size_t)1024 * 1024 * 1024)

struct file_key {
    struct file_id id;
    uint64_t offset;
};

void code_map_open(struct code_map *map, pid_t pid, bool keeps_all)
{
    *map = (struct code_map){.keeps_all = keeps_all, .root = -1, .memory = -1};
    if (proc_open(&map->proc, pid, &(struct error){0}))
        return;
    map->memory = openat(map->proc.dir, "mem", O_PATH | O_CLOEXEC);
    if (keeps_all)
        map->root = openat(map->proc.dir, "root", O_PATH | O_CLOEXEC);
    code_map_refresh(map);
}

static void release_file(void *value)
{
    struct code_file *file = value;

    r2r_close(&file->image);
    free(file->folder);
    if (!file->offset)
        close_fd(&file->fd);
}

void code_map_close(struct code_map *map)
{
    map_clear(&map->files, release_file);
    free(map->ranges);
    free(map->runtime_heaps.items);
    if (map->keeps_all) {
        close_fd(&map->root);
        close_fd(&map->memory);
    }
    proc_close(&map->proc);
}

static struct code_file *file_at(struct code_map *map, struct file_key key)
{
    return map_count(&map->files) < MAX_FILES
               ? map_get_key(&map->files, &key, sizeof(key), sizeof(struct code_file))
               : map_find_key(&map->files, &key, sizeof(key));
}

static struct code_file *keep_file(struct code_map *map, const struct code_mapping *range, const char *name,
                                   size_t length)
{
    struct code_file *file = file_at(map, (struct file_key){range->file_id, 0});

    /* Opening fails if the mapping has changed since it was listed, as while the runtime loads the image. */
    if (file && (!file->name[0] || file->fd < 0)) {
        snprintf(file->name, sizeof(file->name), "%.*s", (int)length, name);
        file->fd = proc_find_mapping(&map->proc, range->start, range->end);
    }
    return file;
}

struct bundle {
    struct code_map *map;
    struct file_id id;
    int fd;
    const char *folder;
};

static void keep_bundled(void *context, const struct bundle_entry *entry)
{
    const struct bundle *bundle = context;
    const uint8_t *slash = memrchr(entry->path.at, '/', entry->path.left);
    struct cursor name = entry->path;
    struct code_file *file;

    cursor_take(&name, slash ? (size_t)(slash + 1 - name.at) : 0);
    file = memmem(name.at, name.left, ".dll", strlen(".dll"))
               ? file_at(bundle->map, (struct file_key){bundle->id, entry->offset})
               : NULL;
    if (file && !file->size) {
        *file = (struct code_file){.fd = bundle->fd,
                                   .offset = entry->offset,
                                   .size = entry->size,
                                   .folder = bundle->folder ? strdup(bundle->folder) : NULL};
        snprintf(file->name, sizeof(file->name), "%.*s", (int)min_u64(name.left, NAME_MAX), name.at);
    }
}

/* A mapping starts on a page, and so can start before its image. Its middle cannot lie outside. */
static void look_in_bundle(struct code_map *map, struct code_mapping *range)
{
    struct code_file *whole = keep_file(map, range, "bundle", strlen("bundle"));
    uint64_t middle = range->offset + (range->end - range->start) / 2;
    struct code_file *file;

    if (!whole || whole->fd < 0)
        return;
    if (!whole->tried && map->read_bytes < MAX_READ_BYTES) {
        map->read_bytes += MAX_HOST_BYTES;
        bundle_each(whole->fd, keep_bundled, &(struct bundle){map, range->file_id, whole->fd, whole->folder});
    }
    whole->tried = true;
    map_for_each (&map->files, file) {
        if (file->fd == whole->fd && middle - file->offset < file->size) {
            range->kind = CODE_IMAGE;
            range->file = file;
        }
    }
}

/* A native file has one mapping of code. A single-file application has another for each image in use. */
static void find_bundled_images(struct code_map *map)
{
    struct map counts = {0};
    unsigned looks = 0;

    for (int pass = 0; pass < 2; pass++) {
        for (struct code_mapping *range = map->ranges; range < map->ranges + map->count; range++) {
            unsigned *count =
                range->kind == CODE_NATIVE && range->file_id.inode
                    ? map_get_key(&counts, &range->file_id, sizeof(range->file_id), sizeof(*count))
                    : NULL;

            if (count && !pass)
                ++*count;
            else if (count && *count > 1 && looks++ < MAX_FILES)
                look_in_bundle(map, range);
        }
    }
    map_clear(&counts, NULL);
}

struct refresh {
    struct code_map *map;
    size_t count;
};

static void keep_more(struct code_map *map, const struct mapping *mapping, struct code_mapping *range,
                      const char *name)
{
    bool is_heap = text_after(name, "memfd:doublemapper");
    const char *deleted = strstr(name, " (deleted)");
    struct code_file *file = range->file;

    if (is_heap || (mapping->executable && range->kind == CODE_NATIVE))
        file = range->other_file =
            keep_file(map, range, name, deleted ? (size_t)(deleted - name) : strlen(name));
    if (file && !file->folder)
        file->folder = strndup(mapping->path, (size_t)(name - mapping->path));
    if (file && is_heap)
        (void)growing_add(map->runtime_heaps, *range);
}

static bool note_mapping(void *context, const struct mapping *mapping)
{
    struct refresh *refresh = context;
    struct code_map *map = refresh->map;
    const char *name = strrchr(mapping->path, '/') ? strrchr(mapping->path, '/') + 1 : "";
    const char *extension = strstr(name, ".dll");
    struct code_mapping range = {mapping->start, mapping->end, mapping->offset, mapping->file_id, CODE_NATIVE,
                                 NULL,           NULL};
    bool is_memfd = strstr(mapping->path, "/memfd:");

    /* Assemblies without native code are kept too, for the names of their types. */
    if (extension)
        range.file = keep_file(map, &range, name, (size_t)(extension - name) + strlen(".dll"));
    if (extension || (!mapping->file_id.inode && strcmp(mapping->path, "[vdso]") != 0) || is_memfd)
        range.kind = range.file ? CODE_IMAGE : CODE_GENERATED;
    if (map->keeps_all && *name)
        keep_more(map, mapping, &range, name);
    if (mapping->executable && array_reserve(map->ranges, map->capacity, refresh->count + 1))
        map->ranges[refresh->count++] = range;
    return false;
}

bool code_map_refresh(struct code_map *map)
{
    struct code_map fresh = {.proc = map->proc,
                             .files = map->files,
                             .read_bytes = map->read_bytes,
                             .keeps_all = map->keeps_all,
                             .root = map->root,
                             .memory = map->memory};
    struct refresh refresh = {&fresh, 0};
    bool whole;

    proc_each_mapping(&map->proc, note_mapping, &refresh);
    map->files = fresh.files;
    /* The list of a process that exits just ends, at any point. */
    whole = refresh.count && proc_has_memory(&map->proc);
    fresh.count = refresh.count;
    if (whole)
        find_bundled_images(&fresh);
    free(whole ? map->ranges : fresh.ranges);
    free(whole ? map->runtime_heaps.items : fresh.runtime_heaps.items);
    if (whole)
        *map = fresh;
    return whole;
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_mapping *range = item;

    return (address >= range->end) - (address < range->start);
}

const struct code_mapping *code_map_find(const struct code_map *map, uint64_t address)
{
    return map->count ? bsearch(&address, map->ranges, map->count, sizeof(*map->ranges), compare_address)
                      : NULL;
}

enum code_kind code_map_kind(const struct code_map *map, uint64_t address)
{
    const struct code_mapping *range = code_map_find(map, address);

    return range ? range->kind : CODE_NONE;
}

void code_map_read(const struct code_map *map, uint64_t address, void *bytes, size_t size)
{
    const struct code_mapping *range = code_map_find(map, address);

    if (range && range->file)
        file_reader_read(range->file->fd, bytes, size, address - range->start + range->offset);
}

size_t code_map_read_memory(const struct code_map *map, uint64_t address, void *bytes, size_t size)
{
    ssize_t count =
        map->memory < 0 ? 0 : file_reader_read_memory(map->memory, map->proc.pid, bytes, size, address);
    const struct code_mapping *heap = growing_find(map->runtime_heaps, &address, compare_address);

    if (count <= 0 && heap)
        count = file_reader_read(heap->other_file->fd, bytes, size, address - heap->start + heap->offset);
    return count > 0 ? (size_t)count : 0;
}

int code_map_copy_path(const struct code_map *map, const struct code_file *neighbour, const char *path,
                       uint64_t max_bytes)
{
    SCOPED_FD int own_root = open("/", O_PATH | O_CLOEXEC);
    int copy = file_reader_copy_path(map->root, path, neighbour->fd, max_bytes);

    return copy == -ENOENT ? file_reader_copy_path(own_root, path, neighbour->fd, max_bytes) : copy;
}

const struct r2r *code_map_image(struct code_map *map, struct code_file *file)
{
    if (!file->tried && file->fd >= 0 && map->read_bytes < MAX_READ_BYTES) {
        file->tried = true;
        file->readable = r2r_open(&file->image, file->fd, file->offset);
        map->read_bytes += file->image.pe.pieces.bytes;
    }
    return file->readable ? &file->image : NULL;
}

static const struct r2r *find_assembly(void *context, struct cursor name)
{
    struct code_map *map = context;
    struct code_file *file;

    map_for_each (&map->files, file)
        if (name.left && strlen(file->name) == name.left + strlen(".dll") &&
            !memcmp(file->name, name.at, name.left))
            return code_map_image(map, file);
    return NULL;
}

bool code_map_method(struct code_map *map, uint64_t address, struct image_method *found)
{
    const struct code_mapping *range = code_map_find(map, address);
    const struct r2r *image = range && range->file ? code_map_image(map, range->file) : NULL;
    uint32_t rva;

    if (!image || !pe_rva_of(&image->pe, address - range->start + range->offset, &rva) ||
        !r2r_method_at(image, rva, &(struct r2r_resolver){find_assembly, map}, &found->method))
        return false;
    found->address = address - (rva - found->method.rva);
    found->file = range->file;
    return true;
}
