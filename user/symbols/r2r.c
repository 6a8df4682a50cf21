/* How to get from an address in precompiled code to the name of its method.
 *
 * A ReadyToRun image is an ordinary assembly, with its metadata and IL, plus native code and a directory of
 * numbered sections. The format is in dotnet/runtime: docs/design/coreclr/botr/readytorun-format.md has the
 * sections, under the names that are used below, and src/coreclr/vm/nativeformatreader.h reads their
 * integers, arrays and hash tables.
 *
 * The runtime goes from a method to its code, so the image has no table for the way back:
 *
 *     MethodDefEntryPoints        a method's row in the metadata   --+
 *                                                                    +--> an index in RuntimeFunctions
 *     InstanceMethodEntryPoints   a generic method's signature     --+
 *
 * RuntimeFunctions has an entry for each block of code, sorted by address. r2r_open reads the two other
 * sections once from end to end, and notes in `owners` which method leads to each index. A lookup is then:
 *
 * 1. A binary search of RuntimeFunctions for the block that holds the address.
 * 2. A step back to the nearest block that has an owner. A block without one is a funclet, which is the code
 *    of a catch or finally clause, and follows its method.
 * 3. The name. An ordinary method is named by its MethodDef row in the metadata (ecma.c). A generic one is
 *    named by its signature, which spells out the owning type and the type arguments (signature.c). That
 *    refers to other assemblies by an index, which module_at resolves as the format says under
 *    ManifestMetadata.
 *
 * Two variants change this. A composite image holds the code of several assemblies: each has its own
 * MethodDefEntryPoints, found through ComponentAssemblies, and keeps its metadata in its own file. An image
 * with a HotColdMap has the rarely run parts of methods at the end of RuntimeFunctions, where they are left
 * out of the search.
 *
 * The file is the target's, and may hold anything. So every read goes through a cursor, and no loop runs for
 * longer than the file's size allows. */
#include "symbols/r2r.h"

#include <stdlib.h>

#include "base/util.h"
#include "symbols/signature.h"

#define R2R_MAGIC 0x00525452
#define R2R_INSTANCE 0x80000000U
/* An image for Linux has its machine's number XORed with IMAGE_FILE_MACHINE_NATIVE_OS_OVERRIDE. */
#define MACHINE_AMD64_LINUX (0x8664 ^ 0x7b79)
#define ARRAY_BLOCK 16
#define MAX_FUNCLETS 4096
#define COMPONENT_SHIFT 32
#define MAX_COMPONENTS 4096
#define MAX_ROW 0xffffff

enum section {
    SECTION_FUNCTIONS = 102,
    SECTION_METHODS = 103,
    SECTION_DEBUG_INFO = 105,
    SECTION_INSTANCES = 109,
    SECTION_MANIFEST = 112,
    SECTION_COMPONENTS = 115,
    SECTION_HOT_COLD = 120,
};

static struct cursor at_offset(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

/* The native format's integer: the low bits of its first byte say how many follow. */
static uint32_t read_native(struct cursor *bytes, bool is_signed)
{
    uint8_t first = cursor_u8(bytes);
    unsigned more = (unsigned)__builtin_ctz(~(unsigned)first);
    unsigned unused_bits = 32 - 7 * (more + 1);
    uint32_t value = first;

    if (more >= 4)
        return cursor_u32(bytes);
    for (unsigned i = 1; i <= more; i++)
        value |= (uint32_t)cursor_u8(bytes) << 8 * i;
    value = value >> (more + 1) << unused_bits;
    return is_signed ? (uint32_t)((int32_t)value >> unused_bits) : value >> unused_bits;
}

/* From a table of offsets that are 1, 2 or 4 bytes wide. */
static uint32_t read_offset(struct cursor table, unsigned width_code, uint32_t index)
{
    uint32_t offset = 0;

    table = at_offset(table, (uint64_t)index << min_u64(width_code, 2));
    cursor_copy(&table, &offset, 1U << min_u64(width_code, 2));
    return offset;
}

static void note_entry_point(struct r2r *image, struct cursor *bytes, uint64_t owner)
{
    uint32_t id = read_native(bytes, false);
    uint32_t function = id >> (id & 1 ? 2 : 1); /* the low bit says that fix-ups follow */

    if (!bytes->failed && function < image->hot_functions && !image->owners[function])
        image->owners[function] = owner;
}

/* A sparse array: blocks of sixteen, each a binary tree over the index's low bits. */
static struct cursor array_item(struct cursor items, unsigned width_code, uint32_t index)
{
    struct cursor node = at_offset(items, read_offset(items, width_code, index / ARRAY_BLOCK));

    for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit >>= 1) {
        struct cursor next = node;
        uint32_t value = read_native(&next, false);

        if (value & (index & bit ? 2 : 1))
            node = index & bit ? at_offset(node, value >> 2) : next;
        else if (!(value & 3) && value >> 2 == index % ARRAY_BLOCK)
            return next;
        else
            return (struct cursor){.failed = true};
    }
    return node;
}

/* Returns how many rows it has looked at. */
static uint64_t index_methods(struct r2r *image, struct cursor section, uint64_t component)
{
    uint32_t header = read_native(&section, false);
    uint64_t count = min_u64(min_u64(header >> 2, section.left * ARRAY_BLOCK), MAX_ROW);

    for (uint32_t index = 0; index < count; index++) {
        struct cursor item = array_item(section, header & 3, index);

        note_entry_point(image, &item, component << COMPONENT_SHIFT | (index + 1));
    }
    return count;
}

static const struct ecma *no_module(void *context, uint32_t index)
{
    (void)context;
    (void)index;
    return NULL;
}

static const struct ecma *no_corelib(void *context)
{
    return no_module(context, 0);
}

/* A hash table, whose buckets lie end to end. Each entry is a byte of hash and the offset of its signature.
 */
static void index_instances(struct r2r *image)
{
    const struct signature_scope scope = {.module = no_module, .corelib = no_corelib};
    struct cursor table = image->instances;
    uint8_t header = cursor_u8(&table);
    struct cursor entries = at_offset(table, read_offset(table, header & 3, 0));
    size_t end = saturating_sub(table.left, read_offset(table, header & 3, 1U << (header >> 2 & 31)));
    /* Each entry has a signature of its own, so together they are no larger than the section. */
    size_t allowance = 2 * image->instances.left;

    while (entries.left > end && allowance) {
        uint32_t offset;
        struct cursor signature;
        size_t before;

        cursor_u8(&entries);
        offset = (uint32_t)(image->instances.left - entries.left);
        offset += read_native(&entries, true);
        signature = at_offset(image->instances, offset);
        before = signature.left;
        if (signature_read_method(&signature, &scope, (struct signature_out){0}))
            note_entry_point(image, &signature, R2R_INSTANCE | offset);
        allowance = saturating_sub(allowance, before - signature.left);
    }
}

static struct cursor read_section(struct r2r *image, struct cursor directory, enum section wanted)
{
    while (directory.left) {
        uint32_t type = cursor_u32(&directory);
        struct pe_directory place;

        cursor_copy(&directory, &place, sizeof(place));
        if (type == wanted)
            return pe_read(&image->pe, place);
    }
    return (struct cursor){.failed = true};
}

/* Each has a directory of sections of its own. They are in the order of the manifest's first references. */
static void index_components(struct r2r *image, struct cursor components)
{
    /* A composite image's own metadata is only its manifest again, which signatures do not count twice. */
    if (components.left)
        image->metadata = (struct ecma){0};
    for (uint64_t row = 1, methods = 0; components.left && row <= MAX_COMPONENTS && methods < MAX_ROW;
         row++) {
        struct pe_directory places[2]; /* of its CLR header, and of its directory */
        struct cursor directory;

        cursor_copy(&components, places, sizeof(places));
        directory = at_offset(pe_read(&image->pe, places[1]), 8); /* flags and the count of sections */
        methods += index_methods(image, read_section(image, directory, SECTION_METHODS), row);
    }
}

bool r2r_open(struct r2r *image, int fd, uint64_t offset)
{
    struct cursor header;
    struct cursor cold;

    *image = (struct r2r){0};
    if (!pe_open(&image->pe, fd, offset) ||
        !ecma_open(&image->metadata, pe_read(&image->pe, image->pe.metadata)))
        return false;
    header = pe_read(&image->pe, image->pe.native_header);
    if (cursor_u32(&header) != R2R_MAGIC)
        return true;
    image->major_version = cursor_u16(&header);
    cursor_take(&header, 10); /* the minor version, flags and the count of sections */
    image->sections = header;
    image->functions = read_section(image, header, SECTION_FUNCTIONS);
    image->function_size = image->pe.machine == MACHINE_AMD64_LINUX ? 12 : 8;
    image->hot_functions = (uint32_t)(image->functions.left / image->function_size);
    cold = read_section(image, header, SECTION_HOT_COLD);
    if (cold.left)
        image->hot_functions = (uint32_t)min_u64(image->hot_functions, cursor_u32(&cold));
    image->owners = calloc(image->hot_functions + 1ULL, sizeof(*image->owners));
    if (!image->owners)
        return false;
    ecma_open(&image->manifest, read_section(image, header, SECTION_MANIFEST));
    image->instances = read_section(image, header, SECTION_INSTANCES);
    index_methods(image, read_section(image, header, SECTION_METHODS), 0);
    index_components(image, read_section(image, header, SECTION_COMPONENTS));
    index_instances(image);
    return true;
}

void r2r_close(struct r2r *image)
{
    free(image->owners);
    pe_close(&image->pe);
}

static uint32_t function_start(const struct r2r *image, uint32_t function)
{
    struct cursor entry = at_offset(image->functions, (uint64_t)function * image->function_size);

    return cursor_u32(&entry);
}

/* On arm64 the length is in the unwind data, and the next function's start serves as well. */
static uint32_t function_end(const struct r2r *image, uint32_t function)
{
    struct cursor entry = at_offset(image->functions, (uint64_t)function * image->function_size +
                                                          (image->function_size == 12 ? 4 : 8));

    return cursor_u32(&entry);
}

struct scope_context {
    const struct r2r *image;
    const struct r2r_resolver *resolver;
};

static const struct ecma *assembly_named(const struct scope_context *scope, struct cursor name)
{
    const struct r2r *found = scope->resolver->find(scope->resolver->context, name);

    return found ? &found->metadata : NULL;
}

/* The indexes count through the assembly's references, then the manifest itself, then the manifest's
 * references. */
static const struct ecma *module_at(void *context, uint32_t index)
{
    const struct scope_context *scope = context;
    const struct r2r *image = scope->image;
    uint32_t own = image->metadata.tables[TABLE_ASSEMBLY_REF].rows;

    if (index == own + 1)
        return &image->manifest;
    return assembly_named(scope, index <= own ? ecma_assembly_ref_name(&image->metadata, index)
                                              : ecma_assembly_ref_name(&image->manifest, index - own - 1));
}

static const struct ecma *corelib(void *context)
{
    static const char name[] = "System.Private.CoreLib";

    return assembly_named(context, cursor_over(name, strlen(name)));
}

static bool name_method(const struct r2r *image, uint64_t owner, const struct r2r_resolver *resolver,
                        struct r2r_method *method)
{
    struct scope_context context = {image, resolver};
    size_t sizes[3];
    FILE *files[] = {open_memstream(&method->owner, &sizes[0]), open_memstream(&method->name, &sizes[1]),
                     open_memstream(&method->arguments, &sizes[2])};
    bool written = files[0] && files[1] && files[2];

    method->generic = owner & R2R_INSTANCE;
    if (written && method->generic) {
        struct cursor signature = at_offset(image->instances, owner & ~R2R_INSTANCE);

        method->token = signature_read_method(
            &signature, &(struct signature_scope){&image->metadata, module_at, corelib, &context},
            (struct signature_out){files[0], files[1], files[2]});
    } else if (written) {
        uint32_t component = (uint32_t)(owner >> COMPONENT_SHIFT);
        const struct ecma *metadata =
            component ? assembly_named(&context, ecma_assembly_ref_name(&image->manifest, component))
                      : &image->metadata;

        method->token = TOKEN(TABLE_METHOD_DEF, owner & MAX_ROW);
        written = metadata;
        if (metadata) {
            ecma_write_type(metadata, ecma_owner_of(metadata, method->token), files[0]);
            ecma_write_method(metadata, method->token, files[1]);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        written &= files[i] && !fclose(files[i]);
    if (!written)
        r2r_method_free(method);
    return written;
}

bool r2r_method_at(const struct r2r *image, uint32_t rva, const struct r2r_resolver *resolver,
                   struct r2r_method *method)
{
    uint32_t first = 0;
    uint32_t last;

    *method = (struct r2r_method){0};
    for (uint32_t end = image->hot_functions; end - first > 1;) {
        uint32_t middle = first + (end - first) / 2;

        *(function_start(image, middle) <= rva ? &first : &end) = middle;
    }
    if (!image->hot_functions || rva < function_start(image, first) || rva >= function_end(image, first))
        return false;
    /* A method's funclets follow it. */
    for (last = first; first && !image->owners[first] && last - first < MAX_FUNCLETS;)
        first--;
    while (last + 1 < image->hot_functions && !image->owners[last + 1] && last - first < MAX_FUNCLETS)
        last++;
    method->function = first;
    method->rva = function_start(image, first);
    method->size = function_end(image, last) - method->rva;
    return image->owners[first] && name_method(image, image->owners[first], resolver, method);
}

/* An item is a distance back to equal bytes that were written before, or 0 and then its own. */
struct cursor r2r_debug_info(struct r2r *image, uint32_t function)
{
    struct cursor items;
    struct cursor item;
    uint32_t header;
    uint32_t back;
    size_t offset;

    if (!image->debug_info.at && !image->debug_info.failed)
        image->debug_info = read_section(image, image->sections, SECTION_DEBUG_INFO);
    items = image->debug_info;
    header = read_native(&items, false);
    item = function < header >> 2 ? array_item(items, header & 3, function) : (struct cursor){.failed = true};
    offset = image->debug_info.left - item.left;
    back = read_native(&item, false);
    return back ? at_offset(image->debug_info, offset - back) : item;
}

void r2r_method_free(struct r2r_method *method)
{
    free(method->owner);
    free(method->name);
    free(method->arguments);
    *method = (struct r2r_method){0};
}
