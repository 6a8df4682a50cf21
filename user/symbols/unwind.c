#include "symbols/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/file_reader.h"

#define MAX_STEPS 512
#define MAX_NATIVE_FILES 64
#define MAX_NATIVE_FILE_BYTES (512LL * 1024 * 1024)

#if defined(__x86_64__)
#define DWARF_FP 6
#define DWARF_SP 7
#define ADDRESS_MASK UINT64_MAX
#else
#define DWARF_FP 29
#define DWARF_SP 31
#define ADDRESS_MASK ((1ULL << 48) - 1) /* without the signature of pointer authentication */
#endif

struct native_file {
    bool tried;
    Elf *elf;
    Dwarf_CFI *rules;
};

struct walk {
    const struct stack_record *stack;
    uint64_t resume; /* one past an address in the frame's code, as a return address is */
    uint64_t sp;
    uint64_t fp;
    uint64_t link;
};

static void release_file(void *value)
{
    struct native_file *file = value;

    if (file->rules)
        dwarf_cfi_end(file->rules);
    elf_end(file->elf);
}

static const struct native_file *file_of(struct unwinder *unwinder, const struct code_map *code,
                                         const struct code_mapping *range)
{
    struct native_file *file;
    SCOPED_FD int handle = -1;
    SCOPED_FD int copy = -1;

    if (map_count(&unwinder->files) == MAX_NATIVE_FILES)
        unwinder_free(unwinder);
    file = map_get_key(&unwinder->files, &range->file_id, sizeof(range->file_id), sizeof(*file));
    if (!file || file->tried)
        return file;
    file->tried = true;
    handle = proc_find_mapping(&code->proc, range->start, range->end);
    copy = handle < 0 ? handle : file_reader_copy(handle, MAX_NATIVE_FILE_BYTES);
    elf_version(EV_CURRENT);
    file->elf = copy < 0 ? NULL : elf_begin(copy, ELF_C_READ, NULL);
    file->rules = file->elf ? dwarf_getcfi_elf(file->elf) : NULL;
    /* With the rules and the segments read, the copy can go. */
    gelf_getphdr(file->elf, 0, &(GElf_Phdr){0});
    elf_cntl(file->elf, ELF_C_FDDONE);
    return file;
}

/* The rules for the code at an offset in the file, for the caller to free; or NULL. */
static Dwarf_Frame *rules_at(const struct native_file *file, uint64_t offset)
{
    Dwarf_Frame *frame = NULL;
    GElf_Phdr segment;

    for (int i = 0; file && file->rules && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return dwarf_cfi_addrframe(file->rules, offset - segment.p_offset + segment.p_vaddr, &frame)
                       ? NULL
                       : frame;
    return NULL;
}

/* 0 for an address outside the copy. */
static uint64_t word_at(const struct stack_record *stack, uint64_t address)
{
    struct cursor bytes = cursor_over(stack->bytes, min_u64(stack->size, sizeof(stack->bytes)));

    cursor_take(&bytes, address - stack->sp);
    return cursor_u64(&bytes);
}

/* What the caller had in a register. Compilers only ever leave it there or save it in the frame. */
static uint64_t restored(const struct walk *walk, Dwarf_Frame *frame, int number, uint64_t frame_address,
                         uint64_t present)
{
    Dwarf_Op room[3];
    Dwarf_Op *steps;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &steps, &count))
        return 0;
    if (count == 2 && steps[0].atom == DW_OP_call_frame_cfa && steps[1].atom == DW_OP_plus_uconst)
        return word_at(walk->stack, frame_address + steps[1].number);
    return count ? 0 : present;
}

static void step_by_rules(struct walk *walk, Dwarf_Frame *frame)
{
    Dwarf_Op *steps;
    size_t count;

    walk->resume = 0;
    if (dwarf_frame_cfa(frame, &steps, &count) || count != 1 || steps->atom != DW_OP_bregx ||
        (steps->number != DWARF_SP && steps->number != DWARF_FP))
        return;
    walk->sp = (steps->number == DWARF_SP ? walk->sp : walk->fp) + steps->number2;
    walk->resume = restored(walk, frame, dwarf_frame_info(frame, NULL, NULL, NULL), walk->sp, walk->link);
    walk->fp = restored(walk, frame, DWARF_FP, walk->sp, walk->fp);
}

static void step_by_frame_pointer(struct walk *walk)
{
    walk->resume = walk->fp >= walk->sp ? word_at(walk->stack, walk->fp + sizeof(uint64_t)) : 0;
    walk->sp = walk->fp + 2 * sizeof(uint64_t);
    walk->fp = word_at(walk->stack, walk->fp);
}

/* False if no return address is there, as when the thread was in the method's last instructions. */
static bool step_by_size(struct walk *walk, const struct code_map *code, uint32_t bytes)
{
    uint64_t resume = word_at(walk->stack, walk->sp + bytes);

    if (!code_map_find(code, resume - 1))
        return false;
    walk->resume = resume;
    walk->sp += bytes + sizeof(uint64_t);
    return true;
}

size_t unwind_managed(struct unwinder *unwinder, const struct code_map *code, struct shape_source shapes,
                      const struct stack_record *stack, uint64_t *frames, size_t max_frames)
{
    struct walk walk = {stack, stack->ip + 1, stack->sp, stack->fp, stack->link};
    bool managed = false;
    bool replaced = false;
    size_t count = 0;

    for (int step = 0; step < MAX_STEPS && count < max_frames; step++) {
        uint64_t address = (walk.resume & ADDRESS_MASK) - 1;
        const struct code_mapping *range = code_map_find(code, address);
        SCOPED_MEMORY Dwarf_Frame *rules = NULL;
        struct frame_shape shape = {FRAME_LINKED, 0};
        bool sized;

        /* What called managed code is code, even if it has been unloaded since. */
        if (!range && !(managed && walk.resume))
            break;
        managed = !range || range->kind != CODE_NATIVE;
        if (managed && !replaced)
            frames[count++] = address + 1;
        if (!managed && range->file_id.inode)
            rules = rules_at(file_of(unwinder, code, range), address - range->start + range->offset);
        sized = managed && shapes.find(shapes.context, address, &shape) &&
                (replaced || shape.kind == FRAME_UNLINKED);
        if (rules)
            step_by_rules(&walk, rules);
        else if (!sized || !step_by_size(&walk, code, shape.bytes))
            step_by_frame_pointer(&walk);
        replaced = shape.kind == FRAME_REPLACING;
        managed &= range != NULL;
        walk.link = 0;
    }
    return count;
}

void unwinder_free(struct unwinder *unwinder)
{
    map_clear(&unwinder->files, release_file);
}
