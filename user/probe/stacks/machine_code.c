#include "probe/stacks/machine_code.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clr/code_header.h"
#include "clr/prologue.h"
#include "probe/runtime/code_info.h"

#define SMALLEST_PAGE_BYTES 4096
#define MAX_SEARCH_BYTES ((uintptr_t)64 * 1024)
#define MAX_METHOD_BYTES (16U << 20)
#define MAX_FUNCLETS 4096
/* The runtime reserves room for code and for its own data side by side. */
#define HEADER_REACH (1ULL << 40)

/* The kernel reads the set of signals before it finds that the request means nothing. It reads no set at 0.
 */
static bool is_readable(uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE_BYTES;

    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) && errno == EINVAL;
}

/* For less than a page. */
static bool copy_if_readable(void *to, uintptr_t address, size_t size)
{
    uintptr_t last = address + size - 1;

    if (!is_readable(address) || ((address ^ last) >= SMALLEST_PAGE_BYTES && !is_readable(last)))
        return false;
    memcpy(to, (const void *)address, size);
    return true;
}

bool machine_code_follows_call(uintptr_t address)
{
    uint8_t bytes[LONGEST_CALL_BYTES];

    return copy_if_readable(bytes, address - sizeof(bytes), sizeof(bytes)) && code_ends_with_call(bytes);
}

/* Returns the code's size, or 0. The word before `start` must be readable. */
static uint32_t jitted_size(uintptr_t start)
{
    uintptr_t address;
    struct code_header header;
    struct code_part last;

    memcpy(&address, (const void *)(start - sizeof(address)), sizeof(address));
    if (address - start + HEADER_REACH >= 2 * HEADER_REACH || address % sizeof(address) ||
        !copy_if_readable(&header, address, sizeof(header)) || !header.gc_info || !header.method ||
        header.part_count - 1 > MAX_FUNCLETS)
        return 0;
    address += offsetof(struct code_header, first) + (header.part_count - 1) * sizeof(last);
    if (!copy_if_readable(&last, address, sizeof(last)) || header.first.begin >= header.first.end ||
        header.first.end > last.end || last.end > header.first.unwind_data ||
        header.first.unwind_data - header.first.begin > MAX_METHOD_BYTES)
        return 0;
    return last.end - header.first.begin;
}

uintptr_t machine_code_jitted_start(uintptr_t return_address)
{
    uintptr_t start = (return_address - 1) & -(uintptr_t)CODE_ALIGNMENT;
    uintptr_t readable = start & -(uintptr_t)SMALLEST_PAGE_BYTES;

    if (!is_readable(readable))
        return 0;
    for (; return_address - start < MAX_SEARCH_BYTES; start -= CODE_ALIGNMENT) {
        uint32_t size;

        if (start - sizeof(void *) < readable) {
            readable -= SMALLEST_PAGE_BYTES;
            if (!is_readable(readable))
                break;
        }
        size = jitted_size(start);
        if (size)
            return return_address - start <= size ? start : 0;
    }
    return 0;
}

static bool copy_own(const void *context, void *to, uint64_t address, size_t size)
{
    (void)context;
    return copy_if_readable(to, address, size);
}

struct frame_shape machine_code_frame_shape(uintptr_t start, size_t size)
{
    struct frame_shape shape = prologue_read(cursor_over((const void *)start, size));

    if (shape.kind == FRAME_REPLACING)
        shape.bytes = code_header_frame_bytes((struct memory_reader){copy_own, NULL}, start);
    return shape;
}

uint32_t machine_code_helper_frame_bytes(struct cursor code)
{
    static const char pops[] = "\x41\x5c\x41\x5d\x41\x5e\x41\x5f\x5b\x5d\xc3"; /* r12 to r15, rbx, rbp; ret */
    uint32_t bytes;

    if (prologue_skip(&code, "\x48\x85\xc0\x74", 4)) /* test rax, rax; je */
        cursor_u8(&code);
    if (!prologue_skip(&code, "\x48\x8d\x64\x24", 4)) /* lea rsp, [rsp + bytes] */
        return 0;
    bytes = cursor_u8(&code);
    return prologue_skip(&code, pops, sizeof(pops) - 1) ? bytes + 6 * sizeof(uint64_t) : 0;
}

/* push rbp; call; and then pop rbp; ret. Compiled code has `mov rbp, rsp` before the call. */
bool machine_code_is_fault_wrapper(struct cursor code)
{
    const uint8_t *before = code.at - 6;

    return prologue_skip(&code, "\x5d\xc3", 2) && !memcmp(before, "\x55\xe8", 2);
}
