#include "probe/runtime/type_names.h"

#include "base/unicode.h"
#include "base/util.h"
#include "probe/runtime/module_metadata.h"
#include "probe/runtime/runtime_types.h"

#define MAX_DEPTH 64
#define ELEMENT_POINTER 0x0f
#define ELEMENT_FUNCTION_POINTER 0x1b

const struct loaded_module *type_names_module(struct type_names *names, uintptr_t module)
{
    struct loaded_module *loaded = map_get(&names->modules, module, sizeof(*loaded));

    if (loaded && !loaded->is_open) {
        loaded->is_open = true;
        get_module_image(names->info, module, &(const uint8_t *){NULL}, &loaded->flags);
        loaded->has_tables = module_metadata_open(names->info, module, &loaded->ecma);
    }
    return loaded;
}

/* By GetNestedClassProps and GetTypeDefProps. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool write_imported(struct com_object *import, uint32_t token, unsigned depth, FILE *out)
{
    char16_t name[256] = {0};
    struct cursor units = cursor_over(name, sizeof(name));
    uint32_t outer = 0;

    if (COM_METHOD(import, 62, uint32_t, uint32_t *)(import, token, &outer) == S_OK && depth < MAX_DEPTH &&
        write_imported(import, outer, depth + 1, out))
        putc('+', out);
    if (COM_METHOD(import, 12, uint32_t, char16_t *, uint32_t, uint32_t *, void *,
                   void *)(import, token, name, ARRAY_SIZE(name) - 1, &(uint32_t){0}, NULL, NULL) < 0)
        return false;
    for (uint32_t point; (point = utf16_next(&units));) {
        char bytes[MAX_UTF8_BYTES];

        fwrite(bytes, 1, utf8_put(bytes, point), out);
    }
    return true;
}

/* A type that is past the tables was added by hot reload, which has made the metadata writable already. */
static bool write_definition(struct type_names *names, const struct class_info *class, FILE *out)
{
    const struct loaded_module *module = type_names_module(names, class->module);
    struct com_object *import;
    bool written;

    if (!module)
        return false;
    if (module->has_tables && (class->token & 0xffffff) <= module->ecma.tables[TABLE_TYPE_DEF].rows) {
        ecma_write_type(&module->ecma, class->token, out);
        return true;
    }
    import = import_metadata(names->info, class->module);
    written = import && write_imported(import, class->token, 0, out);
    release_object(import);
    return written;
}

/* What a pointer type points to is in its second word on .NET 8, and later in its third. 0 if in neither. */
static uintptr_t target_of(struct own_memory *memory, uintptr_t descriptor)
{
    for (int index = 1; index <= 2; index++) {
        uintptr_t target = lasting_word(memory, descriptor, index);

        if (target % 8 == TYPE_DESCRIPTOR || class_of(memory, target))
            return target;
    }
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static bool write_type(struct type_names *names, uintptr_t type, unsigned depth, FILE *out)
{
    struct class_info class;
    uintptr_t element = 0;
    uint32_t rank = 0;
    bool written;

    if (depth == MAX_DEPTH || ftell(out) >= MAX_TYPE_NAME_BYTES)
        return depth == MAX_DEPTH ? fputs("...", out) >= 0 : true;
    if (type & TYPE_DESCRIPTOR) {
        uint8_t kind = (uint8_t)lasting_word(names->memory, type - TYPE_DESCRIPTOR, 0);

        if (kind == ELEMENT_FUNCTION_POINTER)
            return fputs("FNPTR", out) >= 0;
        element = kind == ELEMENT_POINTER ? target_of(names->memory, type - TYPE_DESCRIPTOR) : 0;
        return element && write_type(names, element, depth + 1, out) && putc('*', out);
    }
    if (get_array_info(names->info, type, &element, &rank)) {
        written = element && write_type(names, element, depth + 1, out);
        for (uint32_t i = 0; i < rank; i++)
            putc(i ? ',' : '[', out);
        putc(']', out);
        return written;
    }
    written = get_class_info(names->info, type, &class) && write_definition(names, &class, out);
    for (uint32_t i = 0; written && i < class.argument_count; i++) {
        putc(i ? ',' : '[', out);
        written = write_type(names, class.arguments[i], depth + 1, out);
    }
    return written && (!class.argument_count || putc(']', out));
}

bool type_names_write(struct type_names *names, uintptr_t type, FILE *out)
{
    return write_type(names, type, 0, out);
}
