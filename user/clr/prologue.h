/* Reads the shape of a managed method's frame from its first instructions. Most methods link their frame into
 * the chain of frame pointers, and on arm64 all do. On x86-64 two kinds would each hide a caller:
 *  - A small optimised method leaves the frame pointer alone. Its return address lies above what it pushed.
 *  - The optimised body of a running loop (on-stack replacement) copies the link of the unoptimised frame
 * that it replaces. That frame stays above it, and the return address above both. */
#pragma once

#include "base/cursor.h"

/* More than the instructions that make any frame. */
#define PROLOGUE_BYTES 32
#define LONGEST_CALL_BYTES 7

#if defined(__x86_64__)
#define HAS_UNLINKED_FRAMES true
#else
#define HAS_UNLINKED_FRAMES false
#endif

enum frame_kind {
    FRAME_LINKED,
    FRAME_UNLINKED,
    FRAME_REPLACING,
};

struct frame_shape {
    enum frame_kind kind;
    uint32_t bytes; /* from the stack pointer to the return address */
};

static inline bool prologue_skip(struct cursor *code, const char *opcode, size_t size)
{
    return code->left >= size && !memcmp(code->at, opcode, size) && cursor_take(code, size);
}

static inline bool code_ends_with_call(const uint8_t bytes[LONGEST_CALL_BYTES])
{
    const uint8_t *end = bytes + LONGEST_CALL_BYTES;

    for (const uint8_t *opcode = bytes; opcode + 1 < end; opcode++)
        if (end - opcode == 5 ? *opcode == 0xe8 : *opcode == 0xff && (opcode[1] & 0x38) == 0x10)
            return true;
    return false;
}

/* `code` is from the method's first byte to where the thread is, or PROLOGUE_BYTES of that. The size of a
 * FRAME_REPLACING is not in its code: see code_header.h. */
static inline struct frame_shape prologue_read(struct cursor code)
{
    struct frame_shape shape = {FRAME_UNLINKED, 0};

    if (!HAS_UNLINKED_FRAMES)
        return (struct frame_shape){FRAME_LINKED, 0};
    /* mov rax, [rbp]; push rax. From .NET 11 on another push comes first, for want of a call. */
    if (prologue_skip(&code, "\x48\x8b\x45\x00\x50", 5) ||
        prologue_skip(&code, "\x50\x48\x8b\x45\x00\x50", 6))
        return (struct frame_shape){FRAME_REPLACING, 0};
    if (code.left && *code.at == 0x55) /* push rbp */
        shape.kind = FRAME_LINKED;
    for (;; shape.bytes += sizeof(uint64_t)) {
        struct cursor next = code;

        prologue_skip(&next, "\x41", 1);
        if ((cursor_u8(&next) & 0xf8) != 0x50) /* push */
            break;
        code = next;
    }
    if (prologue_skip(&code, "\x48\x83\xec", 3)) /* sub rsp */
        shape.bytes += cursor_u8(&code);
    else if (prologue_skip(&code, "\x48\x81\xec", 3))
        shape.bytes += cursor_u32(&code);
    else if (prologue_skip(&code, "\x4c\x8d\x9c\x24", 4)) /* lea r11, [rsp - size], to probe several pages */
        shape.bytes -= cursor_u32(&code);
    return shape;
}
