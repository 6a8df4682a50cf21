#include "symbols/epilogue.h"

#include "clr/prologue.h"

#define SUBTRACT_FROM_RSP 0xec
#define ADD_TO_RSP 0xc4
#define POP 0x58
#define POP_RBP 0x5d

/* Takes that instruction and returns its operand, or returns 0. */
static uint32_t take_adjustment(struct cursor *code, uint8_t operation)
{
    if (prologue_skip(code, (const char[]){0x48, (char)0x83, (char)operation}, 3))
        return cursor_u8(code);
    return prologue_skip(code, (const char[]){0x48, (char)0x81, (char)operation}, 3) ? cursor_u32(code) : 0;
}

static struct guessed_frame take_pops(struct cursor code, uint32_t bytes)
{
    struct guessed_frame frame = {bytes, 0};

    for (;; frame.return_address += sizeof(uint64_t)) {
        bool is_extended;
        uint8_t opcode;

        /* A compiler may put the result in its register in between. */
        while (code.left > 3 && (code.at[0] & 0xf0) == 0x40 && code.at[1] == 0x89 && code.at[2] >= 0xc0)
            cursor_take(&code, 3);
        if (code.left > 2 && (code.at[0] == 0x89 || code.at[0] == 0x31) && code.at[1] >= 0xc0)
            cursor_take(&code, 2);
        is_extended = prologue_skip(&code, "\x41", 1);
        opcode = cursor_u8(&code);
        if ((opcode & 0xf8) != POP)
            return frame;
        if (opcode == POP_RBP && !is_extended)
            frame.frame_pointer = frame.return_address;
    }
}

struct guessed_frame epilogue_guess_frame(struct cursor code, size_t offset)
{
    struct cursor rest = {0};
    uint32_t made = 0;
    uint32_t given_back = 0;

    while (offset-- && !made) {
        rest = code;
        cursor_take(&rest, offset);
        made = take_adjustment(&rest, SUBTRACT_FROM_RSP);
    }
    while (made && rest.left && !(given_back = take_adjustment(&rest, ADD_TO_RSP)))
        cursor_u8(&rest);
    return made && made == given_back ? take_pops(rest, made) : (struct guessed_frame){0};
}
