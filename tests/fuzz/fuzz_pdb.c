/* An assembly with a PDB inside it, or with one after it; and any text as the name of a frame. */
#include "analysis/stacks/frame_names.h"
#include "base/scope.h"
#include "base/util.h"
#include "fuzz.h"
#include "symbols/lines/pdb.h"
#include "symbols/live/elf_symbols.h"

#define METHODS 64

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_FD int fd = file_of(bytes, size);
    SCOPED_MEMORY char *name = strndup((const char *)bytes, min_u64(size, 1024));
    const uint8_t *beside = memmem(bytes, size, "BSJB\1\0\1\0\0\0\0\0\14\0\0\0PDB", 19);
    size_t beside_size = beside ? size - (size_t)(beside - bytes) : 0;
    struct pdb pdb = {0};
    struct pe assembly;

    if (pe_open(&assembly, fd, 0) && !pdb_open_embedded(&pdb, &assembly) && beside)
        pdb_open(&pdb, &assembly, memcpy(malloc(beside_size), beside, beside_size), beside_size);
    for (uint32_t row = 0; row < METHODS; row++) {
        SCOPED_MEMORY char *file = NULL;

        EXPECT(!pdb_line(&pdb, TOKEN(TABLE_METHOD_DEF, row), row * row % 300, &file) || file);
    }
    pdb_close(&pdb);
    pe_close(&assembly);
    frame_role_of(name);
    free(frame_source_name(name));
    free(demangled(name));
    return 0;
}
