/* The names of the functions in a native library, from its own tables or from a debug file that is installed.
 */
#pragma once

#include "symbols/code_map.h"

#define MAX_BUILD_ID_BYTES 64
#define MAX_CODE_SEGMENTS 4

/* A zeroed one is empty. */
struct elf_symbols {
    bool (*is_wanted)(const char *name); /* if set, it chooses the symbols, which need not be functions */
    char build_id[2 * MAX_BUILD_ID_BYTES + 1]; /* in hexadecimal; empty if it has none */
    uint64_t end_address;                      /* of all that is loaded */
    size_t segment_count;
    struct {
        uint64_t offset;
        uint64_t size;
        uint64_t address;
    } segments[MAX_CODE_SEGMENTS];
    GROWING(struct elf_function, functions);
    struct buffer names;
};

/* What cannot be read is left out. */
void elf_symbols_read(struct elf_symbols *symbols, const struct code_map *code, const struct code_file *file);
void elf_symbols_free(struct elf_symbols *symbols);

/* The address that the file's own tables give to an offset in it. */
uint64_t elf_symbols_address(const struct elf_symbols *symbols, uint64_t offset);

/* As the table has it, or NULL. */
const char *elf_symbols_name(const struct elf_symbols *symbols, uint64_t address);

/* Valid UTF-8 for the caller to free, or NULL without memory. */
char *demangled(const char *name);
