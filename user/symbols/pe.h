/* A managed PE image on disk. It is read piece by piece and never mapped, since its owner may change it. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

#define MAX_PE_SECTIONS 16
/* What is read of one image at most. */
#define MAX_IMAGE_BYTES ((size_t)256 * 1024 * 1024)

struct pe_directory {
    uint32_t rva;
    uint32_t size;
};

struct pe {
    int fd;
    uint16_t machine;
    struct pe_directory debug;
    struct pe_directory metadata;
    struct pe_directory native_header; /* of size 0 unless it is ReadyToRun */
    unsigned section_count;
    struct {
        uint32_t rva;
        uint32_t size;
        uint64_t offset; /* in the file */
    } sections[MAX_PE_SECTIONS];
    struct arena pieces;
};

/* False unless a managed image starts at that offset of the file. The descriptor stays the caller's. */
bool pe_open(struct pe *pe, int fd, uint64_t offset);
void pe_close(struct pe *pe);

/* A failed cursor if the file does not have those bytes. They last until pe_close. */
struct cursor pe_read(struct pe *pe, struct pe_directory directory);

/* False if no section holds that offset in the file. */
bool pe_rva_of(const struct pe *pe, uint64_t offset, uint32_t *rva);
