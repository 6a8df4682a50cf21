/* The format is in dotnet/runtime: docs/design/specs/PortablePdb-Metadata.md, and PE-COFF.md for how an
 * assembly names or holds its PDB. It is ECMA-335 metadata with tables of its own, of which only the first
 * two are read. */
#include "symbols/lines/pdb.h"

#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/util.h"
#include "symbols/ecma.h"

#define ENTRY_CODEVIEW 2
#define ENTRY_EMBEDDED 17
#define ENTRY_BYTES 28
#define MAX_ENTRIES 32
#define EMBEDDED_MAGIC 0x4244504d
#define GUID_BYTES 16
#define TABLE_DOCUMENT 0x30
#define WIDE_GUIDS 0x2
#define WIDE_BLOBS 0x4
/* Deflate cannot do better. */
#define MAX_COMPRESSION 1032

static struct cursor read_entries(struct pe *assembly)
{
    return pe_read(assembly, (struct pe_directory){assembly->debug.rva,
                                                   (uint32_t)min_u64(assembly->debug.size,
                                                                     (uint64_t)MAX_ENTRIES * ENTRY_BYTES)});
}

/* The data of the next entry of that type in the debug directory, or a failed cursor. */
static struct cursor next_entry(struct pe *assembly, struct cursor *entries, uint32_t type)
{
    while (entries->left) {
        struct cursor entry = cursor_slice(entries, ENTRY_BYTES);
        struct pe_directory place;

        cursor_take(&entry, 12);
        if (cursor_u32(&entry) != type)
            continue;
        place.size = cursor_u32(&entry);
        place.rva = cursor_u32(&entry);
        return pe_read(assembly, place);
    }
    return (struct cursor){.failed = true};
}

static bool is_named_by(struct pe *assembly, struct cursor id)
{
    struct cursor entries = read_entries(assembly);
    const uint8_t *guid = cursor_take(&id, GUID_BYTES);

    while (guid && entries.left) {
        struct cursor data = next_entry(assembly, &entries, ENTRY_CODEVIEW);
        const uint8_t *named;

        cursor_u32(&data);
        named = cursor_take(&data, GUID_BYTES);
        if (named && !memcmp(named, guid, GUID_BYTES))
            return true;
    }
    return false;
}

static bool read_tables(struct pdb *pdb, struct cursor tables)
{
    uint8_t flags;
    uint64_t present;
    uint32_t documents;
    uint32_t methods;

    cursor_take(&tables, 6);
    flags = (uint8_t)cursor_u16(&tables);
    present = cursor_u64(&tables);
    cursor_u64(&tables);
    if (present << (62 - TABLE_DOCUMENT) != 3ULL << 62)
        return false;
    documents = cursor_u32(&tables);
    methods = cursor_u32(&tables);
    cursor_take(&tables, (size_t)(__builtin_popcountll(present) - 2) * sizeof(uint32_t));
    pdb->blob_index_size = flags & WIDE_BLOBS ? 4 : 2;
    pdb->document_size = 2 * pdb->blob_index_size + (flags & WIDE_GUIDS ? 8 : 4);
    pdb->document_index_size = documents > UINT16_MAX ? 4 : 2;
    pdb->documents = cursor_slice(&tables, (size_t)documents * pdb->document_size);
    pdb->methods = cursor_slice(&tables, (size_t)methods * (pdb->document_index_size + pdb->blob_index_size));
    return !tables.failed;
}

bool pdb_open(struct pdb *pdb, struct pe *assembly, void *bytes, size_t size)
{
    struct cursor all = cursor_over(bytes, size);

    *pdb = (struct pdb){.bytes = bytes, .size = size, .blobs = ecma_stream(all, "#Blob")};
    if (is_named_by(assembly, ecma_stream(all, "#Pdb")) && read_tables(pdb, ecma_stream(all, "#~")))
        return true;
    pdb_close(pdb);
    return false;
}

bool pdb_open_embedded(struct pdb *pdb, struct pe *assembly)
{
    struct cursor entries = read_entries(assembly);
    struct cursor data = next_entry(assembly, &entries, ENTRY_EMBEDDED);
    bool has_magic = cursor_u32(&data) == EMBEDDED_MAGIC;
    uint32_t size = cursor_u32(&data);
    z_stream stream = {.next_in = (uint8_t *)data.at, .avail_in = (unsigned)data.left, .avail_out = size};
    uint8_t *bytes;

    if (!has_magic || size > min_u64(MAX_PDB_BYTES, data.left * MAX_COMPRESSION) ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    stream.next_out = bytes = malloc(size + 1ULL);
    if (bytes)
        inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
    return pdb_open(pdb, assembly, bytes, stream.total_out);
}

void pdb_close(struct pdb *pdb)
{
    free(pdb->bytes);
    *pdb = (struct pdb){0};
}

static uint32_t take_unsigned(struct cursor *bytes)
{
    return ecma_take_compressed(bytes, NULL);
}

/* Modulo 2^32. The sign has been rotated into the lowest bit. */
static uint32_t take_signed(struct cursor *bytes)
{
    unsigned bits;
    uint32_t value = ecma_take_compressed(bytes, &bits);

    return (value >> 1) - ((value & 1) << (bits - 1));
}

static uint32_t take_index(struct cursor *bytes, unsigned size)
{
    return size == 4 ? cursor_u32(bytes) : cursor_u16(bytes);
}

/* A name is a separator, and then the index of each part. */
static char *document_name(const struct pdb *pdb, uint32_t document)
{
    struct cursor row = pdb->documents;
    struct cursor parts;
    char name[PATH_MAX];
    size_t length = 0;
    char separator;

    cursor_take(&row, (size_t)(document - 1) * pdb->document_size);
    parts = ecma_blob(pdb->blobs, take_index(&row, pdb->blob_index_size));
    separator = (char)cursor_u8(&parts);
    while (parts.left) {
        struct cursor part = ecma_blob(pdb->blobs, take_unsigned(&parts));

        if (part.left + 1 >= sizeof(name) - length)
            return NULL;
        length += part.left;
        cursor_copy(&part, name + length - part.left, part.left);
        if (parts.left && separator)
            name[length++] = separator;
    }
    return length ? strndup(name, length) : NULL;
}

struct statement {
    uint32_t document; /* 0 if there is none */
    uint32_t line;
    uint32_t next_offset;
};

static struct statement statement_at(const struct pdb *pdb, uint32_t method_token, uint32_t il_offset)
{
    struct cursor row = pdb->methods;
    struct cursor points;
    uint32_t document;
    struct statement found = {0, 0, UINT32_MAX};
    uint64_t start = 0;

    cursor_take(&row, (size_t)(method_token - TOKEN(TABLE_METHOD_DEF, 1)) *
                          (pdb->document_index_size + pdb->blob_index_size));
    document = take_index(&row, pdb->document_index_size);
    points = ecma_blob(pdb->blobs, take_index(&row, pdb->blob_index_size));
    take_unsigned(&points); /* the signature of the locals */
    document = document ?: take_unsigned(&points);
    /* Code that the compiler added has hidden points, and is given the line before it, or else the first. */
    for (bool is_first = true; points.left; is_first = false) {
        uint32_t step = take_unsigned(&points);
        uint32_t lines;

        if (!step && !is_first) {
            document = take_unsigned(&points);
            continue;
        }
        start += step;
        if (start > il_offset && found.document) {
            found.next_offset = (uint32_t)min_u64(start, UINT32_MAX);
            break;
        }
        lines = take_unsigned(&points);
        if (!take_unsigned(&points) && !lines) /* its columns */
            continue;
        found.line += found.document ? take_signed(&points) : take_unsigned(&points);
        take_unsigned(&points); /* its first column */
        found.document = document;
    }
    found.document = points.failed ? 0 : found.document;
    return found;
}

uint32_t pdb_line(const struct pdb *pdb, uint32_t method_token, uint32_t il_offset, char **file)
{
    struct statement statement = statement_at(pdb, method_token, il_offset);

    *file = statement.document ? document_name(pdb, statement.document) : NULL;
    return *file ? statement.line : 0;
}

uint32_t pdb_next_statement(const struct pdb *pdb, uint32_t method_token, uint32_t il_offset)
{
    return statement_at(pdb, method_token, il_offset).next_offset;
}
