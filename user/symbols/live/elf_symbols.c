#include "symbols/live/elf_symbols.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <setjmp.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "symbols/unwind.h"
#include "target/file_reader.h"

#define MAX_NAME_BYTES 1024
#define MAX_NAMES_BYTES ((size_t)64 * 1024 * 1024)

struct elf_function {
    uint64_t address;
    uint32_t size;
    uint32_t name; /* in `names` */
    uint32_t rank; /* among the names of one address, the lowest is the usual one */
};

struct elf_file {
    int fd;
    Elf *elf;
};

static void close_elf(struct elf_file *file)
{
    elf_end(file->elf);
    close_fd(&file->fd);
}

#define SCOPED_ELF __attribute__((cleanup(close_elf)))

static struct elf_file open_elf(int copy)
{
    elf_version(EV_CURRENT);
    return (struct elf_file){copy, copy < 0 ? NULL : elf_begin(copy, ELF_C_READ, NULL)};
}

static void read_build_id(Elf *elf, char text[2 * MAX_BUILD_ID_BYTES + 1])
{
    const uint8_t *id;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, (const void **)&id) : 0;

    *text = '\0';
    for (ssize_t i = 0; i < size && size <= MAX_BUILD_ID_BYTES; i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
}

static void add_function(struct elf_symbols *symbols, const GElf_Sym *symbol, const char *name)
{
    size_t length = name ? strnlen(name, MAX_NAME_BYTES) : 0;
    const char *version = length ? memchr(name, '@', length) : NULL;
    struct elf_function function = {symbol->st_value, (uint32_t)symbol->st_size,
                                    (uint32_t)symbols->names.size, 0};

    if (symbol->st_shndx == SHN_UNDEF || !length || symbols->names.size > MAX_NAMES_BYTES ||
        !(symbols->is_wanted ? symbols->is_wanted(name)
                             : GELF_ST_TYPE(symbol->st_info) == STT_FUNC && function.size))
        return;
    function.size = function.size ?: 1;
    function.rank = (uint32_t)strspn(name, "_") * 2 + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
    buffer_add(&symbols->names, name, version ? (size_t)(version - name) : length);
    buffer_u8(&symbols->names, 0);
    if (!symbols->names.failed)
        (void)growing_add(symbols->functions, function);
}

static bool read_table(struct elf_symbols *symbols, Elf *elf, uint32_t type)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf_Data *table =
            gelf_getshdr(section, &header) && header.sh_type == type ? elf_getdata(section, NULL) : NULL;
        GElf_Sym symbol;

        for (int i = 0; table && gelf_getsym(table, i, &symbol); i++)
            add_function(symbols, &symbol, elf_strptr(elf, header.sh_link, symbol.st_name));
        if (table)
            return true;
    }
    return false;
}

static bool read_debug_file(struct elf_symbols *symbols, const struct code_map *code,
                            const struct code_file *library, const char *path)
{
    SCOPED_ELF struct elf_file file =
        open_elf(code_map_copy_path(code, library, path, MAX_NATIVE_FILE_BYTES));
    char build_id[sizeof(symbols->build_id)];

    read_build_id(file.elf, build_id);
    return !strcmp(build_id, symbols->build_id) && read_table(symbols, file.elf, SHT_SYMTAB);
}

/* In gdb's places, and beside the library under the name that dotnet-symbol gives it. */
static bool find_debug_file(struct elf_symbols *symbols, const struct code_map *code,
                            const struct code_file *library, const char *link)
{
    const char *folder = library->folder ?: "/";
    const char *const places[][4] = {
        {"", folder, library->name, ".dbg"},
        {"", folder, link, ""},
        {"", folder, ".debug/", link},
        {"/usr/lib/debug", folder, link, ""},
    };
    char path[PATH_MAX];
    bool found;

    if (!*symbols->build_id)
        return false;
    snprintf(path, sizeof(path), "/usr/lib/debug/.build-id/%.2s/%s.debug", symbols->build_id,
             symbols->build_id + 2);
    found = read_debug_file(symbols, code, library, path);
    for (size_t i = 0; i < (link ? ARRAY_SIZE(places) : 1) && !found; i++) {
        snprintf(path, sizeof(path), "%s%s%s%s", places[i][0], places[i][1], places[i][2], places[i][3]);
        found = read_debug_file(symbols, code, library, path);
    }
    return found;
}

static int compare_functions(const void *a, const void *b)
{
    const struct elf_function *first = a;
    const struct elf_function *second = b;

    return descending(second->address, first->address) ?: descending(first->rank, second->rank) ?: descending(first->name, second->name);
}

void elf_symbols_read(struct elf_symbols *symbols, const struct code_map *code, const struct code_file *file)
{
    SCOPED_ELF struct elf_file library = open_elf(file_reader_copy(file->fd, MAX_NATIVE_FILE_BYTES));
    GElf_Phdr segment;

    if (!library.elf)
        return;
    read_build_id(library.elf, symbols->build_id);
    for (int i = 0; gelf_getphdr(library.elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        symbols->end_address = max_u64(symbols->end_address, segment.p_vaddr + segment.p_memsz);
        if ((segment.p_flags & PF_X) && symbols->segment_count < MAX_CODE_SEGMENTS)
            symbols->segments[symbols->segment_count++] =
                (typeof(*symbols->segments)){segment.p_offset, segment.p_filesz, segment.p_vaddr};
    }
    if (!read_table(symbols, library.elf, SHT_SYMTAB) &&
        !find_debug_file(symbols, code, file, dwelf_elf_gnu_debuglink(library.elf, &(GElf_Word){0})))
        read_table(symbols, library.elf, SHT_DYNSYM);
    growing_sort(symbols->functions, compare_functions);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    free(symbols->functions.items);
    buffer_free(&symbols->names);
}

uint64_t elf_symbols_address(const struct elf_symbols *symbols, uint64_t offset)
{
    for (size_t i = 0; i < symbols->segment_count; i++)
        if (offset < symbols->segments[i].offset + symbols->segments[i].size &&
            offset >= (symbols->segments[i].offset & -(uint64_t)getpagesize()))
            return offset - symbols->segments[i].offset + symbols->segments[i].address;
    return offset;
}

const char *elf_symbols_name(const struct elf_symbols *symbols, uint64_t address)
{
    const struct elf_function *functions = symbols->functions.items;
    size_t after = 0;

    for (size_t end = symbols->functions.count; after < end;) {
        size_t middle = after + (end - after) / 2;

        if (functions[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after || address - functions[after - 1].address >= functions[after - 1].size)
        return NULL;
    return (const char *)symbols->names.bytes + functions[after - 1].name;
}

/* The form of __cxa_demangle that gives its text piece by piece. A short name can stand for gigabytes. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): libstdc++'s name
int __gcclibcxx_demangle_callback(const char *name, void (*take)(const char *, size_t, void *),
                                  void *context);

struct demangling {
    jmp_buf when_full;
    size_t length;
    char text[MAX_NAME_BYTES];
};

static void take_piece(const char *piece, size_t length, void *context)
{
    struct demangling *demangling = context;
    size_t taken = min_u64(length, sizeof(demangling->text) - demangling->length);

    memcpy(demangling->text + demangling->length, piece, taken);
    demangling->length += taken;
    if (taken < length)
        longjmp(demangling->when_full, 1);
}

static bool demangle(const char *name, struct demangling *demangling)
{
    if (setjmp(demangling->when_full))
        return true;
    return !__gcclibcxx_demangle_callback(name, take_piece, demangling);
}

char *demangled(const char *name)
{
    struct demangling demangling = {.length = 0};

    /* Without the prefix it would take a short name for that of a type. */
    if (text_after(name, "_Z") && demangle(name, &demangling))
        return text_from_bytes(demangling.text, demangling.length);
    return text_from_bytes(name, strlen(name));
}
