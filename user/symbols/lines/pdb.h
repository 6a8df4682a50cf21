/* The source lines in a portable PDB. */
#pragma once

#include "symbols/pe.h"

#define MAX_PDB_BYTES ((size_t)256 * 1024 * 1024)

/* A zeroed one has no lines. */
struct pdb {
    void *bytes;
    size_t size;
    struct cursor blobs;
    struct cursor documents;
    struct cursor methods;
    unsigned blob_index_size;
    unsigned document_size;
    unsigned document_index_size;
};

/* Opens the one inside the assembly. */
bool pdb_open_embedded(struct pdb *pdb, struct pe *assembly);

/* Takes over the bytes, which are from malloc. False unless they were made with that assembly. */
bool pdb_open(struct pdb *pdb, struct pe *assembly, void *bytes, size_t size);

void pdb_close(struct pdb *pdb);

/* Returns the line, or 0. The caller frees `*file`, which need not be valid UTF-8. */
uint32_t pdb_line(const struct pdb *pdb, uint32_t method_token, uint32_t il_offset, char **file);

/* Where the statement after the one at that offset starts, or UINT32_MAX. */
uint32_t pdb_next_statement(const struct pdb *pdb, uint32_t method_token, uint32_t il_offset);
