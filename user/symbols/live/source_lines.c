#include "symbols/live/source_lines.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "symbols/lines/new_arrays.h"

#define MAX_ADDRESSES 1000000
#define MAX_WAITING 100000
/* Of all of one process's PDBs. */
#define MAX_ALL_PDB_BYTES ((size_t)1024 * 1024 * 1024)
#define USUAL_DEBUG_INFO_BYTES 4096
#define MAX_DEBUG_INFO_BYTES (1024 * 1024)

struct assembly {
    bool tried;
    struct pdb pdb;
};

struct call_site {
    uint64_t return_address;
    char *array_type; /* that it allocates, or NULL */
};

/* A body of code whose assembly has a PDB. */
struct body {
    struct code_file *assembly;
    const struct pdb *pdb;
    uint32_t token;
    uint64_t address;
    struct il_map map;
};

static void open_pdb_beside(struct pdb *pdb, struct pe *pe, const struct code_map *map,
                            const struct code_file *file)
{
    char path[PATH_MAX];
    SCOPED_FD int copy = -1;
    off_t size;
    void *bytes;

    snprintf(path, sizeof(path), "%s%.*s.pdb", file->folder ?: "/",
             (int)saturating_sub(strlen(file->name), strlen(".dll")), file->name);
    copy = code_map_copy_path(map, file, path, MAX_PDB_BYTES);
    size = copy < 0 ? 0 : lseek(copy, 0, SEEK_END);
    bytes = size > 0 ? malloc((size_t)size) : NULL;
    if (bytes)
        pdb_open(pdb, pe, bytes, pread(copy, bytes, (size_t)size, 0) == size ? (size_t)size : 0);
}

/* NULL if the file has none. */
static const struct pdb *pdb_of(struct source_lines *lines, const struct code_map *map,
                                const struct code_file *file)
{
    struct assembly *assembly = map_get(&lines->assemblies, (uintptr_t)file, sizeof(*assembly));
    struct pe pe;

    if (assembly && !assembly->tried && file->fd >= 0 && lines->pdb_bytes < MAX_ALL_PDB_BYTES) {
        assembly->tried = true;
        if (pe_open(&pe, file->fd, file->offset) && !pdb_open_embedded(&assembly->pdb, &pe))
            open_pdb_beside(&assembly->pdb, &pe, map, file);
        pe_close(&pe);
        lines->pdb_bytes += assembly->pdb.size;
    }
    return assembly && assembly->pdb.bytes ? &assembly->pdb : NULL;
}

/* Two load contexts can have assemblies of one name. The folders differ too if a link leads to the file, or
 * if it is bundled. */
static struct code_file *file_of_module(const struct code_map *map, const char *path)
{
    const char *name = basename(path);
    struct code_file *named = NULL;
    struct code_file *file;
    unsigned count = 0;

    map_for_each (&map->files, file) {
        if (strcmp(file->name, name) != 0)
            continue;
        if (file->folder && text_after(path, file->folder) == name)
            return file;
        named = file;
        count++;
    }
    return count == 1 ? named : NULL;
}

static uint64_t word_at(const struct code_map *map, uint64_t address)
{
    uint64_t word = 0;

    code_map_read_memory(map, address, &word, sizeof(word));
    return word;
}

static void find_jitted(struct source_lines *lines, const struct process_code *code,
                        const struct method *method, const struct module *module, struct body *body)
{
    struct cursor bytes = {.failed = true};
    uint64_t debug_info;

    *body =
        (struct body){file_of_module(&code->map, module->path), NULL, method->token, method->address, {{0}}};
    body->pdb = body->assembly ? pdb_of(lines, &code->map, body->assembly) : NULL;
    /* The word before the code points to its header, whose first word points to the debug information. */
    debug_info = body->pdb ? word_at(&code->map, word_at(&code->map, method->address - sizeof(uint64_t))) : 0;
    for (size_t size = USUAL_DEBUG_INFO_BYTES; debug_info && bytes.failed && size <= MAX_DEBUG_INFO_BYTES;
         size *= 16) {
        SCOPED_MEMORY void *copy = malloc(size);

        bytes = cursor_over(copy, copy ? code_map_read_memory(&code->map, debug_info, copy, size) : 0);
        il_map_read_jitted(&body->map, &bytes, code->runtime_major);
    }
}

static bool defines(struct code_map *map, struct code_file *file, const struct r2r_method *method)
{
    const struct r2r *image = code_map_image(map, file);
    SCOPED_MEMORY char *names = NULL;
    size_t size;
    FILE *out = image ? open_memstream(&names, &size) : NULL;
    const char *rest;

    if (!out)
        return false;
    ecma_write_type(&image->metadata, ecma_owner_of(&image->metadata, method->token), out);
    putc('\0', out);
    ecma_write_method(&image->metadata, method->token, out);
    rest = fclose(out) ? NULL : text_after(method->owner, names);
    return rest && (!*rest || *rest == '[') && !strcmp(names + strlen(names) + 1, method->name);
}

/* An image can hold code of other assemblies: a generic's, or if it is composite, all. */
static struct code_file *assembly_of(struct source_lines *lines, struct code_map *map,
                                     const struct image_method *found)
{
    struct code_file *file;

    if (defines(map, found->file, &found->method))
        return found->file;
    map_for_each (&map->files, file)
        if (strstr(file->name, ".dll") && !assembly_is_of_framework(file->name) && pdb_of(lines, map, file) &&
            defines(map, file, &found->method))
            return file;
    return NULL;
}

static void find_precompiled(struct source_lines *lines, struct code_map *map, uint64_t address,
                             struct body *body)
{
    struct image_method found;
    struct cursor debug_info;

    if (!code_map_method(map, address, &found))
        return;
    *body = (struct body){assembly_of(lines, map, &found), NULL, found.method.token, found.address, {{0}}};
    body->pdb = body->assembly ? pdb_of(lines, map, body->assembly) : NULL;
    if (body->pdb) {
        debug_info = r2r_debug_info(&found.file->image, found.method.function);
        il_map_read_image(&body->map, &debug_info, found.file->image.major_version);
    }
    r2r_method_free(&found.method);
}

static uint32_t il_offset_of(struct code_map *map, const struct body *body, struct call_site site)
{
    size_t size = site.return_address - body->address;
    SCOPED_MEMORY void *code =
        site.array_type && size <= MAX_METHOD_BYTES && code_map_image(map, body->assembly) ? calloc(1, size)
                                                                                           : NULL;

    if (!code)
        return il_map_offset_at(&body->map, (uint32_t)size - 1);
    if (code_map_kind(map, body->address) == CODE_IMAGE)
        code_map_read(map, body->address, code, size);
    else
        code_map_read_memory(map, body->address, code, size);
    return new_array_il_offset(&(struct new_array){&body->assembly->image, body->pdb, body->token, &body->map,
                                                   cursor_over(code, size), site.array_type});
}

static int emit_line(struct event_origin origin, struct code_map *map, const struct body *body,
                     struct call_site site)
{
    SCOPED_MEMORY char *raw = NULL;
    uint32_t line = pdb_line(body->pdb, body->token, il_offset_of(map, body, site), &raw);
    SCOPED_MEMORY char *file = line ? text_from_bytes(raw, strlen(raw)) : NULL;
    struct buffer payload = {0};

    if (!file)
        return 0;
    buffer_u64(&payload, site.return_address);
    buffer_u32(&payload, line);
    buffer_utf16(&payload, file);
    return emit_event(origin, EVENT_SourceLine, &payload);
}

/* Takes over the site's text. */
static int describe(struct source_lines *lines, struct process_code *code, struct event_origin origin,
                    struct call_site site)
{
    uint64_t address = site.return_address - 1;
    const struct method *method = identities_method_at(&code->jitted, address);
    const struct module *module = method ? identities_module_of(&code->jitted, method) : NULL;
    bool has_no_source = method && (method->flags & (METHOD_DYNAMIC | METHOD_HELPER));
    struct body body = {0};
    int result;

    if (code_map_kind(&code->map, address) == CODE_IMAGE)
        find_precompiled(lines, &code->map, address, &body);
    else if (module && !has_no_source)
        find_jitted(lines, code, method, module, &body);
    else if (!has_no_source && lines->waiting.count < MAX_WAITING && !growing_add(lines->waiting, site))
        return 0;
    result = body.map.bounds.count ? emit_line(origin, &code->map, &body, site) : 0;
    free(body.map.bounds.items);
    free(site.array_type);
    return result;
}

int source_lines_note(struct source_lines *lines, struct process_code *code, struct event_origin origin,
                      uint64_t return_address, struct utf16 allocated)
{
    bool is_array =
        allocated.units > 2 && utf16_is((struct utf16){allocated.bytes + 2 * (allocated.units - 2), 2}, "[]");

    if (map_find(&lines->seen, return_address))
        return 0;
    if (map_count(&lines->seen) == MAX_ADDRESSES)
        map_clear(&lines->seen, NULL);
    if (!map_get(&lines->seen, return_address, 1))
        return -ENOMEM;
    return describe(lines, code, origin,
                    (struct call_site){return_address, is_array ? text_from_utf16(allocated) : NULL});
}

int source_lines_retry(struct source_lines *lines, struct process_code *code, struct event_origin origin,
                       bool at_once)
{
    size_t count = lines->waiting.count;
    int result = 0;

    if (!at_once && origin.time_ns < lines->retried_ns + NS_PER_S)
        return 0;
    lines->retried_ns = origin.time_ns;
    /* Those that still wait are added again, never past the one that is being read. */
    lines->waiting.count = 0;
    for (size_t i = 0; i < count; i++)
        result = describe(lines, code, origin, lines->waiting.items[i]) ?: result;
    return result;
}

static void release_assembly(void *assembly)
{
    pdb_close(&((struct assembly *)assembly)->pdb);
}

void source_lines_free(struct source_lines *lines)
{
    map_clear(&lines->seen, NULL);
    map_clear(&lines->assemblies, release_assembly);
    for (size_t i = 0; i < lines->waiting.count; i++)
        free(lines->waiting.items[i].array_type);
    free(lines->waiting.items);
}
