/* Why this is safe while other threads load and unload libraries.
 *
 * dl_iterate_phdr holds the lock that dlclose needs to unmap a library (dl_load_write_lock in glibc's
 * elf/dl-close.c), and musl never unmaps one. So a library stays while its callback runs.
 *
 * But glibc lists a library before it has relocated it, and protecting that library's pages would make the
 * linker fault. dlopen holds dl_load_lock from start to end, and dladdr takes the same lock. So the libraries
 * that were listed before a call of dladdr are whole after it. New ones are added at the end of the list,
 * which makes those the first so many, less one for each that has gone. */
#include "probe/native/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

#if defined(__x86_64__)
#define RELOCATION_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_GOT R_X86_64_GLOB_DAT
#define RELOCATION_DATA R_X86_64_64
#else
#define RELOCATION_CALL R_AARCH64_JUMP_SLOT
#define RELOCATION_GOT R_AARCH64_GLOB_DAT
#define RELOCATION_DATA R_AARCH64_ABS64
#endif

/* Each function has a few at most. */
#define MAX_SLOTS 256
#define MAX_FUNCTION_BYTES 1024
#define FUNCTION_ALIGNMENT 16

struct census {
    uint64_t count;
    uint64_t adds;
    uint64_t subs;
};

struct pass {
    const struct imports *imports;
    bool to_hooks;
    struct census before;
    uint64_t index;
    struct redirection result;
};

struct slot {
    void **place;
    void *from;
    void *to;
};

struct library {
    const struct dl_phdr_info *object;
    const ElfW(Sym) * symbols;
    const char *names;
    bool has_other_allocator;
    bool allocates;
    size_t slot_count;
    struct slot slots[MAX_SLOTS];
};

static void *library_of(const void *address)
{
    Dl_info info;

    return address && dladdr(address, &info) ? info.dli_fbase : NULL;
}

static size_t size_of_function(const char *start)
{
    size_t size = 0;

    for (Dl_info info;
         start && size < MAX_FUNCTION_BYTES && dladdr(start + size, &info) && info.dli_saddr == start;)
        size += FUNCTION_ALIGNMENT;
    return size;
}

void imports_resolve(struct imports *imports)
{
    void *allocator = library_of(dlsym(RTLD_DEFAULT, imports->list[0].name));
    bool is_libc = allocator == library_of((const void *)dl_iterate_phdr);

    for (struct import *import = imports->list; import < imports->list + imports->count; import++) {
        import->real = dlsym(RTLD_DEFAULT, import->name);
        if (import->kind == IMPORT_WRAPPER && (is_libc || library_of(import->real) != allocator))
            import->real = NULL;
        import->real_bytes = import->kind == IMPORT_MALLOC ? size_of_function(import->real) : 0;
    }
}

static bool holds(const struct dl_phdr_info *object, uintptr_t address, uint32_t flags)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    return false;
}

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *object, uint32_t type)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

static uintptr_t dynamic_number(const struct dl_phdr_info *object, int64_t tag)
{
    const ElfW(Phdr) *segment = segment_of(object, PT_DYNAMIC);

    for (const ElfW(Dyn) *entry = segment ? (const void *)(object->dlpi_addr + segment->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the library's address to these, and musl does not. */
static const void *dynamic_table(const struct dl_phdr_info *object, int64_t tag)
{
    uintptr_t address = dynamic_number(object, tag);

    if (address && !holds(object, address, PF_R))
        address += object->dlpi_addr;
    return holds(object, address, PF_R) ? (const void *)address : NULL;
}

static const struct import *import_named(const struct imports *imports, const char *name)
{
    for (const struct import *import = imports->list; import < imports->list + imports->count; import++)
        if (import->real && *import->name == *name && !strcmp(import->name, name))
            return import;
    return NULL;
}

/* A call that has not been bound yet leads back into its own library's PLT. In a program that is not
 * position-independent, that entry can be the function's address for everyone, the hook included. */
static bool is_unbound(const struct library *library, const ElfW(Sym) * symbol, const struct import *import,
                       uintptr_t value)
{
    const struct dl_phdr_info *object = library->object;

    if (symbol->st_shndx == SHN_UNDEF ? holds(object, (uintptr_t)import->real, PF_X)
                                      : value == object->dlpi_addr + symbol->st_value)
        return false;
    return holds(object, value, PF_X);
}

static void note_slot(const struct pass *pass, struct library *library, const ElfW(Rela) * relocation,
                      const struct import *import)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    uintptr_t address = library->object->dlpi_addr + relocation->r_offset;
    struct slot slot = {(void **)address, NULL, pass->to_hooks ? import->hook : import->real};
    bool is_ours;

    if (address % sizeof(void *) || !holds(library->object, address, PF_W) ||
        (import->kind == IMPORT_OF_RUNTIME && !holds(library->object, pass->imports->runtime_code, PF_X)))
        return;
    slot.from = __atomic_load_n(slot.place, __ATOMIC_RELAXED);
    is_ours = slot.from == import->real || slot.from == import->hook ||
              (pass->to_hooks && type == RELOCATION_CALL &&
               is_unbound(library, &library->symbols[ELF64_R_SYM(relocation->r_info)], import,
                          (uintptr_t)slot.from));
    library->allocates |= import->kind == IMPORT_MALLOC;
    /* A variable is the program's to change. */
    library->has_other_allocator |= !is_ours && type != RELOCATION_DATA && import->kind == IMPORT_MALLOC;
    if (is_ours && slot.from != slot.to && library->slot_count < MAX_SLOTS)
        library->slots[library->slot_count++] = slot;
}

static void find_slots(const struct pass *pass, struct library *library, int64_t table_tag, int64_t size_tag)
{
    const ElfW(Rela) *table = dynamic_table(library->object, table_tag);
    size_t count = table ? dynamic_number(library->object, size_tag) / sizeof(*table) : 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        const struct import *import;

        if ((type != RELOCATION_CALL && type != RELOCATION_GOT && type != RELOCATION_DATA) ||
            table[i].r_addend)
            continue;
        import = import_named(pass->imports,
                              library->names + library->symbols[ELF64_R_SYM(table[i].r_info)].st_name);
        if (import)
            note_slot(pass, library, &table[i], import);
    }
}

/* The linker has made the whole pages of PT_GNU_RELRO read-only. */
static bool write_slots(const struct library *library)
{
    const ElfW(Phdr) *relro = segment_of(library->object, PT_GNU_RELRO);
    uintptr_t page_mask = -(uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = relro ? library->object->dlpi_addr + relro->p_vaddr : 0;
    uintptr_t end = relro ? (start + relro->p_memsz) & page_mask : 0;
    bool is_protected = false;

    start &= page_mask;
    for (size_t i = 0; i < library->slot_count; i++)
        is_protected |= (uintptr_t)library->slots[i].place - start < end - start;
    if (is_protected && mprotect((void *)start, end - start, PROT_READ | PROT_WRITE))
        return false;
    for (size_t i = 0; i < library->slot_count; i++) {
        struct slot slot = library->slots[i];

        __atomic_compare_exchange_n(slot.place, &slot.from, slot.to, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST);
    }
    if (is_protected)
        mprotect((void *)start, end - start, PROT_READ);
    return true;
}

static int redirect_library(struct dl_phdr_info *object, size_t size, void *context)
{
    struct pass *pass = context;
    struct library library = {.object = object,
                              .symbols = dynamic_table(object, DT_SYMTAB),
                              .names = dynamic_table(object, DT_STRTAB)};
    bool is_done;

    (void)size;
    if (object->dlpi_adds != pass->before.adds &&
        pass->index >= saturating_sub(pass->before.count, object->dlpi_subs - pass->before.subs)) {
        pass->result.is_whole = false;
        return 1;
    }
    pass->index++;
    if (!library.symbols || !library.names || holds(object, (uintptr_t)imports_redirect, PF_X))
        return 0;
    find_slots(pass, &library, DT_JMPREL, DT_PLTRELSZ);
    find_slots(pass, &library, DT_RELA, DT_RELASZ);
    is_done = !(pass->to_hooks && library.has_other_allocator) && write_slots(&library);
    pass->result.libraries += library.allocates && is_done;
    pass->result.unhooked += library.allocates && !is_done;
    return 0;
}

static int count_library(struct dl_phdr_info *object, size_t size, void *context)
{
    struct census *census = context;

    (void)size;
    if (!census->count++)
        *census = (struct census){1, object->dlpi_adds, object->dlpi_subs};
    return 0;
}

static void each_library(struct imports *imports, int (*visit)(struct dl_phdr_info *, size_t, void *),
                         void *context)
{
    pthread_mutex_lock(&imports->lock);
    dl_iterate_phdr(visit, context);
    pthread_mutex_unlock(&imports->lock);
}

uint64_t imports_loads(struct imports *imports)
{
    struct census census = {0};

    each_library(imports, count_library, &census);
    return census.adds;
}

struct redirection imports_redirect(struct imports *imports, bool to_hooks)
{
    struct pass pass = {.imports = imports, .to_hooks = to_hooks, .result.is_whole = true};

    each_library(imports, count_library, &pass.before);
    library_of((const void *)imports_redirect);
    each_library(imports, redirect_library, &pass);
    pass.result.loads = pass.before.adds;
    return pass.result;
}
