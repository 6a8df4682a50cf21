#include "symbols/live/native_stacks.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/code_header.h"
#include "symbols/live/elf_symbols.h"

#define MAX_ADDRESSES 1000000
/* More than musl's malloc takes of the stack. */
#define ALLOCATOR_STACK_BYTES 1024

struct library {
    bool tried;
    struct elf_symbols symbols;
};

struct described_frame {
    const struct code_file *file;
    uint64_t offset;
};

struct known_shape {
    bool tried;
    bool found;
    struct frame_shape shape;
};

struct unwinding {
    struct native_stacks *stacks;
    struct process_code *code;
};

/* Returns how far into its method the address is, or 0 if that is not known. */
static uint64_t read_prologue(struct process_code *code, uint64_t address, uint8_t prologue[PROLOGUE_BYTES])
{
    const struct method *method = identities_method_at(&code->jitted, address);
    struct image_method in_image;

    if (method)
        return code_map_read_memory(&code->map, method->address, prologue, PROLOGUE_BYTES)
                   ? address - method->address
                   : 0;
    if (!code_map_method(&code->map, address, &in_image))
        return 0;
    r2r_method_free(&in_image.method);
    code_map_read(&code->map, in_image.address, prologue, PROLOGUE_BYTES);
    return address - in_image.address;
}

static bool copy_memory(const void *map, void *to, uint64_t address, size_t size)
{
    return code_map_read_memory(map, address, to, size) == size;
}

static bool find_shape(void *context, uint64_t address, struct frame_shape *shape)
{
    const struct unwinding *unwinding = context;
    struct process_code *code = unwinding->code;
    struct known_shape *known = map_get(&unwinding->stacks->shapes, address, sizeof(*known));
    uint8_t prologue[PROLOGUE_BYTES] = {0};
    uint64_t offset;

    if (!known)
        return false;
    if (!known->tried) {
        offset = read_prologue(code, address, prologue);
        /* A rundown may yet describe the JIT's code. */
        *known = (struct known_shape){
            code_map_kind(&code->map, address) == CODE_IMAGE || identities_method_at(&code->jitted, address),
            offset != 0, prologue_read(cursor_over(prologue, min_u64(offset, PROLOGUE_BYTES)))};
        if (known->shape.kind == FRAME_REPLACING)
            known->shape.bytes =
                code_header_frame_bytes((struct memory_reader){copy_memory, &code->map}, address - offset);
    }
    if (known->found)
        *shape = known->shape;
    return known->found;
}

static const struct elf_symbols *symbols_of(struct native_stacks *stacks, const struct code_map *map,
                                            const struct code_file *file)
{
    struct library *library = file ? map_get(&stacks->libraries, (uintptr_t)file, sizeof(*library)) : NULL;

    if (library && !library->tried && file->fd >= 0) {
        library->tried = true;
        elf_symbols_read(&library->symbols, map, file);
    }
    return library ? &library->symbols : NULL;
}

static bool is_operator_new(struct native_stacks *stacks, const struct code_map *map, uint64_t address)
{
    const struct code_mapping *range = code_map_find(map, address);
    const struct elf_symbols *symbols =
        range && range->kind == CODE_NATIVE ? symbols_of(stacks, map, range->other_file) : NULL;
    const char *name =
        symbols
            ? elf_symbols_name(symbols, elf_symbols_address(symbols, address - range->start + range->offset))
            : NULL;

    return name && (text_after(name, "_Znwm") || text_after(name, "_Znam"));
}

static bool passes_probe_library(const struct native_stacks *stacks, const struct code_map *map,
                                 const struct native_sample *sample)
{
    const struct code_mapping *library = code_map_find(map, stacks->probe_library);

    for (size_t i = 0; library && i < sample->depth; i++)
        if (sample->frames[i] - library->start < library->end - library->start)
            return true;
    return false;
}

/* Where a C library has no call frame information, the frames between its mmap and a hook are guessed, and
 * the hook can be missed. So a call from within it counts as the allocator's if a hook's address is near. */
static bool is_mapping_of_hooked_call(const struct native_stacks *stacks, const struct code_map *map,
                                      const struct native_sample *sample, struct cursor stack)
{
    const struct code_mapping *library = code_map_find(map, stacks->probe_library);

    if (!library || !stacks->unwinder.has_searched || sample->record.function != NATIVE_MMAP ||
        sample->depth < 2 ||
        code_map_find(map, sample->frames[0] - 1) != code_map_find(map, sample->frames[1] - 1))
        return false;
    for (size_t read = 0; stack.left && read < ALLOCATOR_STACK_BYTES; read += sizeof(uint64_t))
        if (cursor_u64(&stack) - library->start < library->end - library->start)
            return true;
    return false;
}

static bool is_runtime_alone(const struct code_map *map, const struct native_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++) {
        const struct code_mapping *range = code_map_find(map, sample->frames[i] - 1);
        const char *name =
            range && range->kind == CODE_NATIVE && range->other_file ? range->other_file->name : "";

        if (!text_after(name, "libcoreclr.") && !text_after(name, "libc.") && !text_after(name, "ld-musl-"))
            return false;
    }
    return true;
}

static void find_frames(struct native_stacks *stacks, struct process_code *code, struct cursor bytes,
                        struct native_sample *sample)
{
    const struct native_record *record = &sample->record;
    struct stack_copy copy = {record->allocated.ip, record->allocated.sp, record->allocated.fp,
                              record->allocated.link, bytes};

    if (stacks->changes_seen != code->jitted.changes || map_count(&stacks->shapes) > MAX_ADDRESSES)
        map_clear(&stacks->shapes, NULL);
    stacks->changes_seen = code->jitted.changes;
    stacks->unwinder.keeps_native = true;
    sample->depth = unwind(&stacks->unwinder, &code->map,
                           (struct shape_source){find_shape, &(struct unwinding){stacks, code}}, &copy,
                           sample->frames, MAX_FRAMES);
}

bool native_stacks_unwind(struct native_stacks *stacks, struct process_code *code, const struct event *event,
                          struct native_sample *sample)
{
    struct cursor bytes = event->payload.bytes;
    struct native_record *record = &sample->record;
    size_t inner = 0;

    cursor_copy(&bytes, record, sizeof(*record));
    /* A new library can be where an old one was. */
    if (record->allocated.loads && record->allocated.loads != stacks->loads) {
        stacks->loads = record->allocated.loads;
        process_code_catch_up(code, event);
    }
    find_frames(stacks, code, bytes, sample);
    if (stacks->unwinder.met_unknown_code && process_code_look_again(code, event)) {
        find_frames(stacks, code, bytes, sample);
        if (stacks->unwinder.met_unknown_code)
            process_code_note_vain_look(code);
    }
    /* The usual operator new is not hooked, but calls malloc. */
    while (record->function != NATIVE_MMAP && inner < sample->depth &&
           is_operator_new(stacks, &code->map, sample->frames[inner] - 1)) {
        record->function = NATIVE_NEW;
        inner++;
    }
    sample->depth -= inner;
    memmove(sample->frames, sample->frames + inner, sample->depth * sizeof(*sample->frames));
    return !passes_probe_library(stacks, &code->map, sample) &&
           !is_mapping_of_hooked_call(stacks, &code->map, sample, bytes) &&
           (stacks->has_rundown || !is_runtime_alone(&code->map, sample));
}

static int emit_frame(struct event_origin origin, uint64_t return_address, struct described_frame frame,
                      const struct elf_symbols *symbols)
{
    uint64_t address = elf_symbols_address(symbols, frame.offset);
    SCOPED_MEMORY char *symbol = demangled(elf_symbols_name(symbols, address) ?: "");
    SCOPED_MEMORY char *raw_path = NULL;
    SCOPED_MEMORY char *path = NULL;
    struct buffer payload = {0};

    if (!symbol || asprintf(&raw_path, "%s%s", frame.file->folder ?: "", frame.file->name) < 0)
        return -ENOMEM;
    path = text_from_bytes(raw_path, strlen(raw_path));
    buffer_u64(&payload, return_address);
    buffer_u64(&payload, address);
    buffer_utf16(&payload, path ?: "");
    buffer_utf16(&payload, symbols->build_id);
    buffer_utf16(&payload, symbol);
    return emit_event(origin, EVENT_NativeFrame, &payload);
}

int native_stacks_describe(struct native_stacks *stacks, const struct code_map *map,
                           struct event_origin origin, uint64_t return_address)
{
    const struct code_mapping *range = code_map_find(map, return_address - 1);
    struct described_frame frame = {range->other_file, return_address - 1 - range->start + range->offset};
    struct described_frame *known;
    const struct elf_symbols *symbols;

    if (map_count(&stacks->described) > MAX_ADDRESSES)
        map_clear(&stacks->described, NULL);
    known = map_get(&stacks->described, return_address, sizeof(*known));
    if (known && (!frame.file || (known->file == frame.file && known->offset == frame.offset)))
        return 0;
    symbols = symbols_of(stacks, map, frame.file);
    if (!known || !symbols)
        return -ENOMEM;
    *known = frame;
    return emit_frame(origin, return_address, frame, symbols);
}

static void release_library(void *library)
{
    elf_symbols_free(&((struct library *)library)->symbols);
}

void native_stacks_free(struct native_stacks *stacks)
{
    unwinder_free(&stacks->unwinder);
    map_clear(&stacks->libraries, release_library);
    map_clear(&stacks->described, NULL);
    map_clear(&stacks->shapes, NULL);
}
