#include "symbols/ecma.h"

#include "base/util.h"

#define METADATA_MAGIC 0x424a5342
#define ALL_TABLES 64
#define MAX_NESTING 32
#define MAX_NAME_BYTES 1024
#define HEAPS_HAVE_EXTRA_WORD 0x40
#define FIELD_STATIC 0x10
#define TYPE_EXPLICIT_LAYOUT 0x10

/* A column is '2' or '4' bytes; an index into the heap of 's'trings, 'g'uids or 'b'lobs; one of the coded
 * indexes below, by its capital; or a row of one table, by the letter here. */
static const char row_letters[] = "tfmpevra";
static const uint8_t row_tables[] = {0x02, 0x04, 0x06, 0x08, 0x14, 0x17, 0x1a, 0x23};

static const char *const schemas[TABLES_READ] = {
    "2sggg", "Rss", "4ssTfm",    "f",   "2sb",  "m",   "422sbp", "p",    "22s", "tT",  "Psb",
    "2Cb",   "AYb", "Fb",        "2Db", "24t",  "4f",  "b",      "te",   "e",   "2sT", "tv",
    "v",     "2sb", "2mS",       "tMM", "s",    "b",   "2Wsr",   "4f",   "44",  "4",   "422224bss",
    "4",     "444", "22224bssb", "4a",  "444a", "4sb", "44ssI",  "44sI", "tt",
};

#define BIT(table) (1ULL << (table))
static const struct {
    char letter;
    uint8_t tag_bits;
    uint64_t tables;
} coded_indexes[] = {
    {'T', 2, BIT(0x02) | BIT(0x01) | BIT(0x1b)},
    {'C', 2, BIT(0x04) | BIT(0x08) | BIT(0x17)},
    {'A', 5,
     BIT(0x06) | BIT(0x04) | BIT(0x01) | BIT(0x02) | BIT(0x08) | BIT(0x09) | BIT(0x0a) | BIT(0x00) |
         BIT(0x0e) | BIT(0x17) | BIT(0x14) | BIT(0x11) | BIT(0x1a) | BIT(0x1b) | BIT(0x20) | BIT(0x23) |
         BIT(0x26) | BIT(0x27) | BIT(0x28) | BIT(0x2a) | BIT(0x2c) | BIT(0x2b)},
    {'F', 1, BIT(0x04) | BIT(0x08)},
    {'D', 2, BIT(0x02) | BIT(0x06) | BIT(0x20)},
    {'P', 3, BIT(0x02) | BIT(0x01) | BIT(0x1a) | BIT(0x06) | BIT(0x1b)},
    {'S', 1, BIT(0x14) | BIT(0x17)},
    {'M', 1, BIT(0x06) | BIT(0x0a)},
    {'W', 1, BIT(0x04) | BIT(0x06)},
    {'I', 2, BIT(0x26) | BIT(0x23) | BIT(0x27)},
    {'Y', 3, BIT(0x06) | BIT(0x0a)},
    {'R', 2, BIT(0x00) | BIT(0x1a) | BIT(0x23) | BIT(0x01)},
};

static unsigned column_size(char letter, uint8_t heap_flags, const uint32_t rows[ALL_TABLES])
{
    static const char heaps[] = "sgb";
    bool wide = letter == '4';

    if (strchr(heaps, letter))
        wide = heap_flags >> (strchr(heaps, letter) - heaps) & 1;
    if (strchr(row_letters, letter))
        wide = rows[row_tables[strchr(row_letters, letter) - row_letters]] > UINT16_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(coded_indexes); i++)
        for (int table = 0; coded_indexes[i].letter == letter && table < ALL_TABLES; table++)
            wide |= (coded_indexes[i].tables >> table & 1) && rows[table] >> (16 - coded_indexes[i].tag_bits);
    return wide ? 4 : 2;
}

static bool read_tables(struct ecma *ecma, struct cursor bytes)
{
    uint32_t rows[ALL_TABLES];
    uint8_t heap_flags;
    uint64_t present;

    cursor_take(&bytes, 6);
    heap_flags = (uint8_t)cursor_u16(&bytes);
    present = cursor_u64(&bytes);
    cursor_u64(&bytes);
    for (int table = 0; table < ALL_TABLES; table++)
        rows[table] = present >> table & 1 ? cursor_u32(&bytes) : 0;
    if (heap_flags & HEAPS_HAVE_EXTRA_WORD)
        cursor_u32(&bytes);
    for (int table = 0; table < TABLES_READ; table++) {
        const char *letter = schemas[table];
        unsigned size = 0;

        for (int column = 0; column <= MAX_TABLE_COLUMNS; column++) {
            ecma->tables[table].column_offsets[column] = (uint8_t)size;
            size += *letter ? column_size(*letter++, heap_flags, rows) : 0;
        }
        ecma->tables[table].bytes = cursor_slice(&bytes, (size_t)rows[table] * size);
        ecma->tables[table].rows = bytes.failed ? 0 : rows[table];
    }
    return !bytes.failed;
}

struct cursor ecma_stream(struct cursor bytes, const char *wanted)
{
    struct cursor header = bytes;

    if (cursor_u32(&header) != METADATA_MAGIC)
        return (struct cursor){.failed = true};
    cursor_take(&header, 8);
    cursor_take(&header, cursor_u32(&header) + 2ULL); /* version and flags */
    for (unsigned count = cursor_u16(&header); count && !header.failed; count--) {
        struct cursor stream = bytes;
        struct cursor name;

        cursor_take(&stream, cursor_u32(&header));
        stream = cursor_slice(&stream, cursor_u32(&header));
        name = cursor_string(&header);
        cursor_take(&header, 3 - name.left % 4);
        if (!header.failed && !strcmp((const char *)name.at, wanted))
            return stream;
    }
    return (struct cursor){.failed = true};
}

uint32_t ecma_take_compressed(struct cursor *bytes, unsigned *bits)
{
    uint32_t value = cursor_u8(bytes);
    unsigned more = value & 0x80 ? (value & 0x40 ? 3 : 1) : 0;
    unsigned width = more == 3 ? 29 : 7 * (more + 1);

    if (bits)
        *bits = width;
    while (more--)
        value = value << 8 | cursor_u8(bytes);
    return value & ((1U << width) - 1);
}

struct cursor ecma_blob(struct cursor blobs, uint32_t index)
{
    cursor_take(&blobs, index);
    return cursor_slice(&blobs, ecma_take_compressed(&blobs, NULL));
}

bool ecma_open(struct ecma *ecma, struct cursor bytes)
{
    *ecma = (struct ecma){.strings = ecma_stream(bytes, "#Strings"), .blobs = ecma_stream(bytes, "#Blob")};
    return read_tables(ecma, ecma_stream(bytes, "#~"));
}

static uint32_t cell(const struct ecma *ecma, enum ecma_table table, uint32_t row, unsigned column)
{
    const uint8_t *offsets = ecma->tables[table].column_offsets;
    struct cursor bytes = ecma->tables[table].bytes;

    cursor_take(&bytes, (size_t)(row - 1) * offsets[MAX_TABLE_COLUMNS] + offsets[column]);
    return offsets[column + 1] - offsets[column] == 4 ? cursor_u32(&bytes) : cursor_u16(&bytes);
}

static struct cursor string_at(const struct ecma *ecma, uint32_t offset)
{
    struct cursor bytes = ecma->strings;

    cursor_take(&bytes, offset);
    bytes.left = min_u64(bytes.left, MAX_NAME_BYTES);
    return cursor_string(&bytes);
}

static void write_string(struct cursor text, FILE *out)
{
    if (text.left)
        fwrite(text.at, 1, text.left, out);
}

/* The last row whose value in a sorted column is at most `value`, or 0. */
static uint32_t last_row_up_to(const struct ecma *ecma, enum ecma_table table, unsigned column,
                               uint32_t value)
{
    uint32_t low = 0;

    for (uint32_t high = ecma->tables[table].rows; low < high;) {
        uint32_t middle = high - (high - low) / 2;

        if (cell(ecma, table, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static uint32_t enclosing_row(const struct ecma *ecma, enum ecma_table table, uint32_t row)
{
    uint32_t found;

    if (table == TABLE_TYPE_REF) {
        found = cell(ecma, table, row, 0);
        return (found & 3) == 3 ? found >> 2 : 0;
    }
    found = last_row_up_to(ecma, TABLE_NESTED_CLASS, 0, row);
    return cell(ecma, TABLE_NESTED_CLASS, found, 0) == row ? cell(ecma, TABLE_NESTED_CLASS, found, 1) : 0;
}

void ecma_write_type(const struct ecma *ecma, uint32_t token, FILE *out)
{
    enum ecma_table table = token >> 24 == TABLE_TYPE_REF ? TABLE_TYPE_REF : TABLE_TYPE_DEF;
    uint32_t rows[MAX_NESTING];
    unsigned depth = 0;

    for (uint32_t row = token & 0xffffff; row && depth < MAX_NESTING; row = enclosing_row(ecma, table, row))
        rows[depth++] = row;
    while (depth--) {
        struct cursor namespace = string_at(ecma, cell(ecma, table, rows[depth], 2));

        write_string(namespace, out);
        fputs(namespace.left ? "." : "", out);
        write_string(string_at(ecma, cell(ecma, table, rows[depth], 1)), out);
        fputs(depth ? "+" : "", out);
    }
}

struct cursor ecma_type_name(const struct ecma *ecma, uint32_t token)
{
    return string_at(ecma, cell(ecma, token >> 24 == TABLE_TYPE_REF ? TABLE_TYPE_REF : TABLE_TYPE_DEF,
                                token & 0xffffff, 1));
}

bool ecma_has_explicit_layout(const struct ecma *ecma, uint32_t type_token)
{
    return cell(ecma, TABLE_TYPE_DEF, type_token & 0xffffff, 0) & TYPE_EXPLICIT_LAYOUT;
}

void ecma_write_method(const struct ecma *ecma, uint32_t token, FILE *out)
{
    bool reference = token >> 24 == TABLE_MEMBER_REF;

    write_string(string_at(ecma, cell(ecma, reference ? TABLE_MEMBER_REF : TABLE_METHOD_DEF, token & 0xffffff,
                                      reference ? 1 : 3)),
                 out);
}

uint32_t ecma_owner_of(const struct ecma *ecma, uint32_t method_token)
{
    uint32_t row = method_token & 0xffffff;
    uint32_t parent = cell(ecma, TABLE_MEMBER_REF, row, 0);

    if (method_token >> 24 == TABLE_MEMBER_REF)
        return (parent & 7) > 1 ? 0 : TOKEN(parent & 7 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, parent >> 3);
    return TOKEN(TABLE_TYPE_DEF, last_row_up_to(ecma, TABLE_TYPE_DEF, 5, row));
}

uint32_t ecma_method_body(const struct ecma *ecma, uint32_t method_token)
{
    return cell(ecma, TABLE_METHOD_DEF, method_token & 0xffffff, 0);
}

void ecma_write_field(const struct ecma *ecma, uint32_t token, FILE *out)
{
    write_string(string_at(ecma, cell(ecma, TABLE_FIELD, token & 0xffffff, 1)), out);
}

uint32_t ecma_first_field(const struct ecma *ecma, uint32_t type_token)
{
    uint32_t type = type_token & 0xffffff;

    return TOKEN(TABLE_FIELD, type <= ecma->tables[TABLE_TYPE_DEF].rows ? cell(ecma, TABLE_TYPE_DEF, type, 4)
                                                                        : ecma->tables[TABLE_FIELD].rows + 1);
}

bool ecma_field_is_static(const struct ecma *ecma, uint32_t token)
{
    return cell(ecma, TABLE_FIELD, token & 0xffffff, 0) & FIELD_STATIC;
}

struct cursor ecma_field_type(const struct ecma *ecma, uint32_t token)
{
    struct cursor bytes = ecma_blob(ecma->blobs, cell(ecma, TABLE_FIELD, token & 0xffffff, 2));

    cursor_u8(&bytes); /* says that it is of a field */
    return bytes;
}

bool ecma_has_field(const struct ecma *ecma, uint32_t type_token, uint32_t field_token)
{
    return field_token >= ecma_first_field(ecma, type_token) &&
           field_token < ecma_first_field(ecma, type_token + 1);
}

struct cursor ecma_assembly_ref_name(const struct ecma *ecma, uint32_t row)
{
    return string_at(ecma, cell(ecma, TABLE_ASSEMBLY_REF, row, 6));
}
