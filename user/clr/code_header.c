#include "clr/code_header.h"

#include <stddef.h>

/* Enough for a frame that saves every register, and so for two. */
#define MAX_CODES 32

enum unwind_operation {
    UNWIND_PUSH,
    UNWIND_ALLOCATE_LARGE,
    UNWIND_ALLOCATE_SMALL,
    UNWIND_SET_FRAME_POINTER,
    UNWIND_SAVE,
};

struct unwind_head {
    uint8_t version;
    uint8_t prologue_bytes;
    uint8_t code_count; /* of two bytes each */
    uint8_t frame_register;
};

static uint32_t sum_codes(struct cursor codes)
{
    uint32_t bytes = 0;

    while (codes.left) {
        uint16_t code = cursor_u16(&codes);
        uint32_t operation = code >> 8 & 0xf;
        uint32_t argument = code >> 12;

        if (operation == UNWIND_PUSH)
            bytes += sizeof(uint64_t);
        else if (operation == UNWIND_ALLOCATE_SMALL)
            bytes += (argument + 1) * sizeof(uint64_t);
        else if (operation == UNWIND_ALLOCATE_LARGE)
            bytes += argument ? cursor_u32(&codes) : cursor_u16(&codes) * sizeof(uint64_t);
        else if (operation == UNWIND_SAVE)
            cursor_u16(&codes);
        else if (operation != UNWIND_SET_FRAME_POINTER)
            return 0;
    }
    return codes.failed ? 0 : bytes;
}

uint32_t code_header_frame_bytes(struct memory_reader memory, uint64_t start)
{
    uint16_t codes[MAX_CODES];
    struct unwind_head head;
    struct code_part body;
    uint64_t address;

    if (!memory.copy(memory.context, &address, start - sizeof(address), sizeof(address)) ||
        !memory.copy(memory.context, &body, address + offsetof(struct code_header, first), sizeof(body)))
        return 0;
    address = start - body.begin + body.unwind_data;
    if (!memory.copy(memory.context, &head, address, sizeof(head)) || head.code_count > MAX_CODES ||
        !memory.copy(memory.context, codes, address + sizeof(head), head.code_count * sizeof(*codes)))
        return 0;
    return sum_codes(cursor_over(codes, head.code_count * sizeof(*codes)));
}
