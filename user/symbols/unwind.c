#include "symbols/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/scope.h"
#include "base/util.h"
#include "symbols/epilogue.h"
#include "target/file_reader.h"

#define MAX_STEPS 512
#define MAX_NATIVE_FILES 64
#define MAX_RULES 100000
#define MAX_SEARCHED_BYTES 512

#if defined(__x86_64__)
#define DWARF_FP 6
#define DWARF_SP 7
#define ADDRESS_MASK UINT64_MAX
#else
#define DWARF_FP 29
#define DWARF_SP 31
#define ADDRESS_MASK ((1ULL << 48) - 1) /* without the signature of pointer authentication */
#endif

/* Where a caller's register is. Compilers only ever leave it as it was or save it in the frame. */
struct saved {
    enum {
        SAVED_NOWHERE,
        SAVED_AS_IT_IS,
        SAVED_IN_FRAME
    } how;
    uint64_t offset; /* from the caller's stack pointer */
};

/* What the call frame information says of one address. */
struct rule {
    enum {
        RULE_UNREAD,
        RULE_NONE,
        RULE_OTHER,
        RULE_FROM_SP,
        RULE_FROM_FP
    } base;
    uint64_t offset; /* of the caller's stack pointer */
    struct saved resume;
    struct saved fp;
    bool was_guessed; /* only under RULE_NONE */
    struct guessed_frame guess;
};

struct native_file {
    bool tried;
    Elf *elf;
    Dwarf_CFI *rules;
    struct map known; /* offset in the file -> struct rule */
};

enum call {
    CALL_NONE = 1,
    CALL_STAYS,
    CALL_MAY_LEAVE
};

struct walk {
    const struct stack_copy *stack;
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
    map_clear(&file->known, NULL);
}

static struct native_file *file_of(struct unwinder *unwinder, const struct code_map *code,
                                   const struct code_mapping *range)
{
    struct native_file *file;
    SCOPED_FD int handle = -1;
    SCOPED_FD int copy = -1;

    if (map_count(&unwinder->files) == MAX_NATIVE_FILES &&
        !map_find_key(&unwinder->files, &range->file_id, sizeof(range->file_id)))
        unwinder_free(unwinder);
    file = map_get_key(&unwinder->files, &range->file_id, sizeof(range->file_id), sizeof(*file));
    if (!file || file->tried)
        return file;
    file->tried = true;
    handle = range->other_file ? dup(range->other_file->fd)
                               : proc_find_mapping(&code->proc, range->start, range->end);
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

static struct saved saved_register(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *steps;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &steps, &count))
        return (struct saved){SAVED_NOWHERE, 0};
    if (count == 2 && steps[0].atom == DW_OP_call_frame_cfa && steps[1].atom == DW_OP_plus_uconst)
        return (struct saved){SAVED_IN_FRAME, steps[1].number};
    return (struct saved){count ? SAVED_NOWHERE : SAVED_AS_IT_IS, 0};
}

/* A frame that is found by an expression, as one that realigns its stack is, keeps a frame pointer. */
static struct rule read_rule(const struct native_file *file, uint64_t offset)
{
    SCOPED_MEMORY Dwarf_Frame *frame = rules_at(file, offset);
    Dwarf_Op *steps;
    size_t count;

    if (!frame || dwarf_frame_cfa(frame, &steps, &count) || count != 1 || steps->atom != DW_OP_bregx ||
        (steps->number != DWARF_SP && steps->number != DWARF_FP))
        return (struct rule){.base = frame ? RULE_OTHER : RULE_NONE};
    return (struct rule){steps->number == DWARF_SP ? RULE_FROM_SP : RULE_FROM_FP,
                         steps->number2,
                         saved_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL)),
                         saved_register(frame, DWARF_FP),
                         false,
                         {0}};
}

/* NULL without memory. */
static struct rule *rule_at(struct native_file *file, uint64_t offset)
{
    struct rule *rule;

    if (file && map_count(&file->known) == MAX_RULES)
        map_clear(&file->known, NULL);
    rule = file ? map_get(&file->known, offset, sizeof(*rule)) : NULL;
    if (rule && rule->base == RULE_UNREAD)
        *rule = read_rule(file, offset);
    return rule;
}

/* 0 for an address outside the copy. */
static uint64_t word_at(const struct stack_copy *stack, uint64_t address)
{
    struct cursor bytes = stack->bytes;

    cursor_take(&bytes, address - stack->sp);
    return cursor_u64(&bytes);
}

static uint64_t restored(const struct walk *walk, struct saved saved, uint64_t present)
{
    if (saved.how == SAVED_IN_FRAME)
        return word_at(walk->stack, walk->sp + saved.offset);
    return saved.how == SAVED_AS_IT_IS ? present : 0;
}

static void step_by_rule(struct walk *walk, const struct rule *rule)
{
    walk->sp = (rule->base == RULE_FROM_SP ? walk->sp : walk->fp) + rule->offset;
    walk->resume = restored(walk, rule->resume, walk->link);
    walk->fp = restored(walk, rule->fp, walk->fp);
}

static void step_by_frame_pointer(struct walk *walk)
{
    walk->resume = walk->fp >= walk->sp ? word_at(walk->stack, walk->fp + sizeof(uint64_t)) : 0;
    walk->sp = walk->fp + 2 * sizeof(uint64_t);
    walk->fp = word_at(walk->stack, walk->fp);
}

static bool is_frame_pointer(const struct walk *walk, const struct code_map *code, uint64_t value)
{
    return value >= walk->sp && code_map_find(code, word_at(walk->stack, value + sizeof(uint64_t)) - 1);
}

/* On x86-64 a direct call leaves a native library only through a jump in the PLT. */
static enum call call_before(const struct code_map *code, const struct code_mapping *range, uint64_t resume)
{
    uint8_t call[LONGEST_CALL_BYTES];
    uint8_t target[7] = {0};
    int32_t distance;

    if (!HAS_UNLINKED_FRAMES ||
        code_map_read_memory(code, resume - sizeof(call), call, sizeof(call)) != sizeof(call))
        return CALL_MAY_LEAVE;
    if (!code_ends_with_call(call))
        return CALL_NONE;
    memcpy(&distance, call + sizeof(call) - sizeof(distance), sizeof(distance));
    return range->kind == CODE_NATIVE && call[sizeof(call) - sizeof(distance) - 1] == 0xe8 &&
                   code_map_read_memory(code, resume + (uint64_t)(int64_t)distance, target, sizeof(target)) &&
                   !memmem(target, sizeof(target), "\xff\x25", 2)
               ? CALL_STAYS
               : CALL_MAY_LEAVE;
}

/* Earlier calls leave return addresses behind, most of which could not have led to this library. */
static bool may_be_caller(struct unwinder *unwinder, const struct code_map *code, uint64_t callee,
                          uint64_t resume)
{
    const struct code_mapping *range = code_map_find(code, resume - 1);
    uint8_t *verdict;

    if (!range)
        return false;
    if (map_count(&unwinder->calls) == MAX_RULES)
        map_clear(&unwinder->calls, NULL);
    verdict = map_get(&unwinder->calls, resume, sizeof(*verdict));
    if (verdict && !*verdict)
        *verdict = call_before(code, range, resume);
    return verdict && (*verdict == CALL_MAY_LEAVE ||
                       (*verdict == CALL_STAYS && range == code_map_find(code, callee - 1)));
}

static struct guessed_frame guess_frame(const struct code_map *code, uint64_t address)
{
    const struct code_mapping *range = code_map_find(code, address);
    uint8_t bytes[2 * EPILOGUE_REACH_BYTES];
    size_t before = min_u64(address - range->start, EPILOGUE_REACH_BYTES);
    size_t after = min_u64(range->end - address, EPILOGUE_REACH_BYTES);

    return epilogue_guess_frame(
        cursor_over(bytes, code_map_read_memory(code, address - before, bytes, before + after)), before);
}

/* For native code without rules, as all of musl is. False if no return address is where its code says. */
static bool step_by_guess(struct unwinder *unwinder, struct walk *walk, const struct code_map *code,
                          struct rule *rule)
{
    uint64_t resume;

    unwinder->has_searched = true;
    if (HAS_UNLINKED_FRAMES && !rule->was_guessed)
        rule->guess = guess_frame(code, walk->resume - 1);
    rule->was_guessed = true;
    resume = word_at(walk->stack, walk->sp + rule->guess.return_address);
    unwinder->met_unknown_code |= rule->guess.return_address && !code_map_find(code, resume - 1);
    if (!rule->guess.return_address || !may_be_caller(unwinder, code, walk->resume, resume))
        return false;
    if (rule->guess.frame_pointer)
        walk->fp = word_at(walk->stack, walk->sp + rule->guess.frame_pointer);
    walk->resume = resume;
    walk->sp += rule->guess.return_address + sizeof(uint64_t);
    return true;
}

/* Failing that, the first word that can be the return address is taken for it. If the frame has used the
 * frame pointer for something else, it saved the caller's below that. */
static void step_by_search(struct unwinder *unwinder, struct walk *walk, const struct code_map *code)
{
    uint64_t first = walk->sp;
    uint64_t slot = first;

    while (slot - first < MAX_SEARCHED_BYTES && !may_be_caller(unwinder, code, walk->resume & ADDRESS_MASK,
                                                               word_at(walk->stack, slot) & ADDRESS_MASK))
        slot += sizeof(uint64_t);
    if (slot - first == MAX_SEARCHED_BYTES || slot == walk->fp + sizeof(uint64_t)) {
        step_by_frame_pointer(walk);
        return;
    }
    walk->resume = word_at(walk->stack, slot);
    walk->sp = slot + sizeof(uint64_t);
    for (uint64_t saved = slot; saved > first && !is_frame_pointer(walk, code, walk->fp);) {
        saved -= sizeof(uint64_t);
        if (is_frame_pointer(walk, code, word_at(walk->stack, saved)))
            walk->fp = word_at(walk->stack, saved);
    }
}

/* False if no return address is there, as when the thread was in the method's last instructions. */
static bool step_by_size(struct walk *walk, const struct code_map *code, struct frame_shape shape)
{
    uint64_t resume = word_at(walk->stack, walk->sp + shape.bytes);

    if (!code_map_find(code, resume - 1))
        return false;
    walk->resume = resume;
    walk->sp += shape.bytes + sizeof(uint64_t);
    if (shape.kind == FRAME_REPLACING)
        walk->fp = word_at(walk->stack, walk->fp);
    return true;
}

size_t unwind(struct unwinder *unwinder, const struct code_map *code, struct shape_source shapes,
              const struct stack_copy *stack, uint64_t *frames, size_t max_frames)
{
    struct walk walk = {stack, stack->resume, stack->sp, stack->fp, stack->link};
    bool managed = false;
    size_t count = 0;

    unwinder->met_unknown_code = unwinder->has_searched = false;
    for (int step = 0; step < MAX_STEPS && count < max_frames && walk.resume; step++) {
        uint64_t address = (walk.resume & ADDRESS_MASK) - 1;
        const struct code_mapping *range = code_map_find(code, address);
        struct rule *rule = NULL;
        struct frame_shape shape = {FRAME_LINKED, 0};
        bool sized;

        unwinder->met_unknown_code |= !range;
        /* What called managed code is code, even if it has been unloaded since. */
        if (!range && !managed)
            break;
        managed = !range || range->kind != CODE_NATIVE;
        if (managed || unwinder->keeps_native)
            frames[count++] = address + 1;
        if (!managed && range->file_id.inode)
            rule = rule_at(file_of(unwinder, code, range), address - range->start + range->offset);
        sized = managed && shapes.find(shapes.context, address, &shape) && shape.kind != FRAME_LINKED;
        if (rule && rule->base == RULE_NONE) {
            if (!step_by_guess(unwinder, &walk, code, rule))
                step_by_search(unwinder, &walk, code);
        } else if (rule && rule->base > RULE_OTHER) {
            step_by_rule(&walk, rule);
        } else if (!sized || !step_by_size(&walk, code, shape)) {
            step_by_frame_pointer(&walk);
        }
        managed &= range != NULL;
        walk.link = 0;
    }
    return count;
}

void unwinder_free(struct unwinder *unwinder)
{
    map_clear(&unwinder->files, release_file);
    map_clear(&unwinder->calls, NULL);
}
