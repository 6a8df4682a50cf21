#include "symbols/pe.h"

#include "base/util.h"
#include "target/file_reader.h"

#define DOS_MAGIC 0x5a4d
#define PE_MAGIC 0x4550
#define PE32_MAGIC 0x10b
#define DEBUG_DIRECTORY 6
#define CLR_DIRECTORY 14
#define CLR_HEADER_BYTES 72

static struct pe_directory read_directory(struct cursor bytes, size_t offset)
{
    struct pe_directory directory;

    cursor_take(&bytes, offset);
    cursor_copy(&bytes, &directory, sizeof(directory));
    return directory;
}

static void read_sections(struct pe *pe, struct cursor *bytes, unsigned count, uint64_t offset)
{
    int64_t size = file_reader_size(pe->fd);

    for (pe->section_count = 0; pe->section_count < min_u64(count, MAX_PE_SECTIONS); pe->section_count++) {
        struct cursor header = cursor_slice(bytes, 40);

        cursor_take(&header, 12); /* name and size in memory */
        pe->sections[pe->section_count].rva = cursor_u32(&header);
        pe->sections[pe->section_count].size = cursor_u32(&header);
        pe->sections[pe->section_count].offset = offset + cursor_u32(&header);
        /* So that no size which the image only claims is ever allocated. */
        pe->sections[pe->section_count].size = (uint32_t)min_u64(
            pe->sections[pe->section_count].size,
            saturating_sub(size < 0 ? 0 : (uint64_t)size, pe->sections[pe->section_count].offset));
    }
}

bool pe_open(struct pe *pe, int fd, uint64_t offset)
{
    uint8_t start[4096];
    ssize_t size = file_reader_read(fd, start, sizeof(start), offset);
    struct cursor bytes = cursor_over(start, size < 0 ? 0 : (size_t)size);
    struct cursor dos = bytes;
    struct cursor optional;
    struct cursor clr;
    unsigned section_count;
    uint16_t optional_size;

    *pe = (struct pe){.fd = fd};
    if (cursor_u16(&dos) != DOS_MAGIC)
        return false;
    cursor_take(&dos, 58);
    cursor_take(&bytes, cursor_u32(&dos));
    if (cursor_u32(&bytes) != PE_MAGIC)
        return false;
    pe->machine = cursor_u16(&bytes);
    section_count = cursor_u16(&bytes);
    cursor_take(&bytes, 12);
    optional_size = cursor_u16(&bytes);
    cursor_u16(&bytes);
    optional = cursor_slice(&bytes, optional_size);
    read_sections(pe, &bytes, section_count, offset);
    cursor_take(&optional, cursor_u16(&optional) == PE32_MAGIC ? 94 : 110);
    clr = pe_read(
        pe, (struct pe_directory){read_directory(optional, CLR_DIRECTORY * sizeof(struct pe_directory)).rva,
                                  CLR_HEADER_BYTES});
    pe->debug = read_directory(optional, DEBUG_DIRECTORY * sizeof(struct pe_directory));
    pe->metadata = read_directory(clr, 8);
    pe->native_header = read_directory(clr, 64);
    return !bytes.failed && !clr.failed;
}

void pe_close(struct pe *pe)
{
    arena_free(&pe->pieces);
}

struct cursor pe_read(struct pe *pe, struct pe_directory directory)
{
    for (unsigned i = 0; i < pe->section_count && pe->pieces.bytes + directory.size <= MAX_IMAGE_BYTES; i++) {
        uint64_t within = (uint64_t)directory.rva - pe->sections[i].rva;
        void *bytes;

        if (directory.rva < pe->sections[i].rva || within + directory.size > pe->sections[i].size)
            continue;
        bytes = arena_alloc(&pe->pieces, directory.size);
        if (bytes && file_reader_read(pe->fd, bytes, directory.size, pe->sections[i].offset + within) ==
                         directory.size)
            return cursor_over(bytes, directory.size);
    }
    return (struct cursor){.failed = true};
}

bool pe_rva_of(const struct pe *pe, uint64_t offset, uint32_t *rva)
{
    for (unsigned i = 0; i < pe->section_count; i++) {
        if (offset - pe->sections[i].offset < pe->sections[i].size) {
            *rva = (uint32_t)(offset - pe->sections[i].offset + pe->sections[i].rva);
            return true;
        }
    }
    return false;
}
