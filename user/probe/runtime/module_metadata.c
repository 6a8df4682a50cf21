#include "probe/runtime/module_metadata.h"

#define PE_HEADER_POINTER 60
#define PE32_MAGIC 0x10b
#define SECTION_HEADER_BYTES 40

/* An image that the runtime has checked and loaded. */
struct image {
    const uint8_t *base;
    bool flat; /* laid out like its file, and not by its sections' addresses */
};

static uint32_t word_at(const uint8_t *bytes)
{
    return cursor_u32(&(struct cursor){.at = bytes, .left = sizeof(uint32_t)});
}

static const uint8_t *pe_header(struct image image)
{
    return image.base + word_at(image.base + PE_HEADER_POINTER);
}

static const uint8_t *at_rva(struct image image, uint32_t rva)
{
    const uint8_t *header = pe_header(image);
    const uint8_t *section = header + 24 + (uint16_t)word_at(header + 20);

    if (!image.flat)
        return image.base + rva;
    for (uint16_t count = (uint16_t)word_at(header + 6); count; count--, section += SECTION_HEADER_BYTES)
        if (rva - word_at(section + 12) < word_at(section + 16))
            return image.base + word_at(section + 20) + (rva - word_at(section + 12));
    return NULL;
}

bool module_metadata_open(struct com_object *info, uintptr_t module, struct ecma *ecma)
{
    struct image image = {0};
    const uint8_t *optional;
    const uint8_t *clr;
    const uint8_t *metadata;
    uint32_t flags = 0;

    if (!get_module_image(info, module, &image.base, &flags) || !image.base || (flags & MODULE_DYNAMIC))
        return false;
    image.flat = flags & MODULE_FLAT_LAYOUT;
    optional = pe_header(image) + 24;
    clr = at_rva(image, word_at(optional + ((uint16_t)word_at(optional) == PE32_MAGIC ? 208 : 224)));
    metadata = clr ? at_rva(image, word_at(clr + 8)) : NULL;
    return metadata && ecma_open(ecma, cursor_over(metadata, word_at(clr + 12)));
}
