#include "probe/runtime/method_names.h"

#include "probe/runtime/module_metadata.h"

#define RELEASE_SLOT 2

static const struct guid metadata_import = {
    0x7dac8207, 0xd3ae, 0x4c75, {0x9b, 0x67, 0x92, 0x80, 0x1a, 0x49, 0x7d, 0x44}};

static void name_from_image(const struct ecma *ecma, uint32_t token, struct method_name *name)
{
    FILE *out = fmemopen(name->text.narrow, sizeof(name->text) - 1, "w");

    if (!out)
        return;
    ecma_write_type(ecma, ecma_owner_of(ecma, token), out);
    fputs(".", out);
    ecma_write_method(ecma, token, out);
    fclose(out);
    name->bytes = strlen(name->text.narrow);
}

/* What does not fit is cut. */
static void append(struct method_name *name, const char16_t *text)
{
    for (; *text && name->bytes / 2 < MAX_NAME_UNITS - 1; text++, name->bytes += 2)
        name->text.wide[name->bytes / 2] = *text;
    name->utf16 = true;
}

/* By IMetaDataImport's GetMethodProps and GetTypeDefProps. */
static void name_from_emitted(struct com_object *import, uint32_t token, struct method_name *name)
{
    char16_t method[MAX_NAME_UNITS / 2] = {0};
    char16_t type[MAX_NAME_UNITS / 2] = {0};
    uint32_t owner = 0;
    uint32_t length;

    if (COM_METHOD(import, 30, uint32_t, uint32_t *, char16_t *, uint32_t, uint32_t *, void *, void *, void *,
                   void *, void *)(import, token, &owner, method, MAX_NAME_UNITS / 2 - 1, &length, NULL, NULL,
                                   NULL, NULL, NULL) >= 0 &&
        COM_METHOD(import, 12, uint32_t, char16_t *, uint32_t, uint32_t *, void *,
                   void *)(import, owner, type, MAX_NAME_UNITS / 2 - 1, &length, NULL, NULL) >= 0) {
        append(name, type);
        append(name, u".");
        append(name, method);
    }
    ((uint32_t(*)(struct com_object *))import->methods[RELEASE_SLOT])(import);
}

/* With the owners that the runtime's events give such methods. */
static bool name_dynamic(struct com_object *info, uintptr_t function, struct method_name *name)
{
    static const char16_t stub[] = u"IL_STUB";
    char16_t own[MAX_NAME_UNITS] = {0};

    if (!get_dynamic_name(info, function, own, MAX_NAME_UNITS - 1))
        return false;
    append(name, memcmp(own, stub, sizeof(stub) - sizeof(*stub)) ? u"dynamicClass." : u"ILStubClass.");
    append(name, own);
    return true;
}

void method_name_of(struct com_object *info, uintptr_t function, struct method_name *name)
{
    struct com_object *import;
    const uint8_t *base = NULL;
    struct ecma ecma;
    uintptr_t module;
    uint32_t flags = 0;
    uint32_t token;

    memset(name, 0, sizeof(*name));
    if (name_dynamic(info, function, name) || !get_function_token(info, function, &module, &token) ||
        !(token & 0xffffff) || !get_module_image(info, module, &base, &flags))
        return;
    name->lasting = !(flags & MODULE_COLLECTIBLE);
    if (module_metadata_open(info, module, &ecma))
        name_from_image(&ecma, token, name);
    else if ((flags & MODULE_DYNAMIC) && get_module_metadata(info, module, &metadata_import, &import))
        name_from_emitted(import, token, name);
}
