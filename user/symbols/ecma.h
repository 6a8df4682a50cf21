/* The names in an assembly's metadata (ECMA-335, partition II). A row or string that is not there reads as
 * empty, so damaged metadata gives poor names and nothing worse. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"

enum ecma_table {
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_FIELD = 0x04,
    TABLE_METHOD_DEF = 0x06,
    TABLE_MEMBER_REF = 0x0a,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_NESTED_CLASS = 0x29,
    TABLES_READ,
};

#define MAX_TABLE_COLUMNS 9
#define TOKEN(table, row) ((uint32_t)(table) << 24 | (row))

struct ecma {
    struct cursor strings;
    struct cursor blobs;
    struct {
        struct cursor bytes;
        uint32_t rows;
        uint8_t column_offsets[MAX_TABLE_COLUMNS + 1]; /* those past the last column are the row's size */
    } tables[TABLES_READ];
};

/* A failed cursor if the metadata has no stream of that name. */
struct cursor ecma_stream(struct cursor bytes, const char *wanted);

/* A number of one, two or four bytes. `bits`, if not NULL, gets its width. */
uint32_t ecma_take_compressed(struct cursor *bytes, unsigned *bits);

/* The entry at that index of a #Blob stream, without its length. */
struct cursor ecma_blob(struct cursor blobs, uint32_t index);

/* The bytes must outlive it. */
bool ecma_open(struct ecma *ecma, struct cursor bytes);

/* Of a TypeDef or TypeRef token, as the runtime writes it: Namespace.Outer+Inner. */
void ecma_write_type(const struct ecma *ecma, uint32_t token, FILE *out);

/* Only its last part. */
struct cursor ecma_type_name(const struct ecma *ecma, uint32_t token);
bool ecma_has_explicit_layout(const struct ecma *ecma, uint32_t type_token);

/* Of a MethodDef or MemberRef token. */
void ecma_write_method(const struct ecma *ecma, uint32_t token, FILE *out);
uint32_t ecma_owner_of(const struct ecma *ecma, uint32_t method_token);
/* The address of a MethodDef's header and IL. */
uint32_t ecma_method_body(const struct ecma *ecma, uint32_t method_token);

void ecma_write_field(const struct ecma *ecma, uint32_t token, FILE *out);
/* The tokens of a TypeDef's fields are those from its first to the next type's first. */
uint32_t ecma_first_field(const struct ecma *ecma, uint32_t type_token);
bool ecma_field_is_static(const struct ecma *ecma, uint32_t token);
/* The field's signature, from its type on. */
struct cursor ecma_field_type(const struct ecma *ecma, uint32_t token);
bool ecma_has_field(const struct ecma *ecma, uint32_t type_token, uint32_t field_token);

struct cursor ecma_assembly_ref_name(const struct ecma *ecma, uint32_t row);
