#include "symbols/bundle.h"

#include "base/scope.h"
#include "base/util.h"
#include "target/file_reader.h"

#define PIECE_BYTES ((size_t)1024 * 1024)
#define MANIFEST_VERSION 6
/* Where the two JSON files are, and flags. */
#define MANIFEST_SETTINGS_BYTES 40

/* The offset of the manifest comes right before it. */
static const uint8_t signature[] = {0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
                                    0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
                                    0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae};

static struct cursor read_piece(int fd, uint8_t *piece, uint64_t offset)
{
    ssize_t size = file_reader_read(fd, piece, PIECE_BYTES, offset);

    return cursor_over(piece, size < 0 ? 0 : (size_t)size);
}

/* 0 if there is none. */
static uint64_t find_manifest(int fd, uint8_t *piece)
{
    const size_t overlap = sizeof(uint64_t) + sizeof(signature);

    for (uint64_t offset = 0; offset < MAX_HOST_BYTES; offset += PIECE_BYTES - overlap) {
        struct cursor bytes = read_piece(fd, piece, offset);
        const uint8_t *found;

        if (bytes.left < overlap)
            break;
        found = memmem(piece + sizeof(uint64_t), bytes.left - sizeof(uint64_t), signature, sizeof(signature));
        if (found) {
            cursor_take(&bytes, (size_t)(found - piece) - sizeof(uint64_t));
            return cursor_u64(&bytes);
        }
    }
    return 0;
}

void bundle_each(int fd, void (*visit)(void *context, const struct bundle_entry *entry), void *context)
{
    SCOPED_MEMORY uint8_t *piece = malloc(PIECE_BYTES);
    uint64_t offset = piece ? find_manifest(fd, piece) : 0;
    struct cursor manifest = offset ? read_piece(fd, piece, offset) : cursor_over(NULL, 0);
    uint32_t count;

    if (cursor_u32(&manifest) != MANIFEST_VERSION)
        return;
    cursor_u32(&manifest); /* minor version */
    count = cursor_u32(&manifest);
    cursor_take(&manifest, cursor_varint(&manifest)); /* id */
    cursor_take(&manifest, MANIFEST_SETTINGS_BYTES);
    for (; count && !manifest.failed; count--) {
        struct bundle_entry entry;
        uint64_t compressed_size;

        entry.offset = cursor_u64(&manifest);
        entry.size = cursor_u64(&manifest);
        compressed_size = cursor_u64(&manifest);
        cursor_u8(&manifest); /* kind */
        entry.path = cursor_slice(&manifest, cursor_varint(&manifest));
        if (!manifest.failed && !compressed_size && entry.offset)
            visit(context, &entry);
    }
}
