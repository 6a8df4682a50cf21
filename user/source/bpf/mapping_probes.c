/* munmap is probed where it starts. The other two are probed right after their system call, where the
 * registers have both the arguments and the result. A return probe would change the thread's stack, and on
 * some kernels it kills a process under a seccomp filter (cf6cb56ef244). */
#include "source/bpf/mapping_probes.h"

#include <bpf/libbpf.h>
#include <ctype.h>
#include <gelf.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "source/bpf/libbpf_messages.h"
#include "target/file_reader.h"

#define MAX_LIBC_BYTES (64ULL * 1024 * 1024)
#define MAX_FUNCTION_BYTES 512
/* From the instruction that sets a call's number to the call. */
#define MAX_GAP_BYTES 8

static const struct {
    const char *name;
    uint8_t number;
} calls[MAPPING_CALLS] = {{"munmap", SYS_munmap}, {"mremap", SYS_mremap}, {"mmap", SYS_mmap}};

static bool note_libc(void *found, const struct mapping *mapping)
{
    const char *name = basename(mapping->path);
    bool is_libc = mapping->executable && (text_after(name, "libc.so") || text_after(name, "ld-musl-") ||
                                           isdigit((unsigned char)*(text_after(name, "libc-") ?: "")));

    if (is_libc)
        *(struct mapping *)found = *mapping;
    return is_libc;
}

static bool find_function(Elf *elf, const char *name, GElf_Sym *symbol)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf_Data *table = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                              ? elf_getdata(section, NULL)
                              : NULL;

        for (int i = 0; table && gelf_getsym(table, i, symbol); i++)
            if (GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
                !strcmp(elf_strptr(elf, header.sh_link, symbol->st_name) ?: "", name))
                return true;
    }
    return false;
}

/* 0 if it is in no code. */
static uint64_t offset_in_file(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

/* Returns where the function's system call ends, or 0. A probe within an instruction would crash the process,
 * so on x86-64 only `mov eax, NUMBER` with `syscall` just behind it is believed. */
static size_t end_of_system_call(const uint8_t *code, size_t size, uint8_t number)
{
#if defined(__x86_64__)
    const uint8_t move[] = {0xb8, number, 0, 0, 0};
    const uint8_t *at = memmem(code, size, move, sizeof(move));
    const uint8_t *call =
        at ? memmem(at, min_u64(size - (size_t)(at - code), sizeof(move) + MAX_GAP_BYTES + 2), "\x0f\x05", 2)
           : NULL;

    return call ? (size_t)(call - code) + 2 : 0;
#else
    (void)number;
    for (size_t end = 4; end <= size; end += 4)
        if (!memcmp(code + end - 4, "\x01\x00\x00\xd4", 4)) /* svc #0 */
            return end;
    return 0;
#endif
}

static uint64_t place_of_probe(int copy, Elf *elf, enum mapping_call call)
{
    uint8_t code[MAX_FUNCTION_BYTES];
    GElf_Sym symbol;
    uint64_t start = find_function(elf, calls[call].name, &symbol) ? offset_in_file(elf, symbol.st_value) : 0;
    ssize_t size;
    size_t end;

    if (!start || call == MAPPING_MUNMAP)
        return start;
    size = pread(copy, code, min_u64(symbol.st_size, sizeof(code)), (off_t)start);
    end = size > 0 ? end_of_system_call(code, (size_t)size, calls[call].number) : 0;
    return end ? start + end : 0;
}

void mapping_probes_attach(struct mapping_probes *probes, struct bpf_program *const programs[MAPPING_CALLS],
                           const struct proc *proc)
{
    QUIET_LIBBPF;
    struct mapping libc = {0};
    SCOPED_FD int handle =
        proc_each_mapping(proc, note_libc, &libc) ?: proc_find_mapping(proc, libc.start, libc.end);
    SCOPED_FD int copy = handle < 0 ? -1 : file_reader_copy(handle, MAX_LIBC_BYTES);
    SCOPED_FD int file = copy < 0 ? -1 : file_reader_open(handle);
    Elf *elf = file < 0 || elf_version(EV_CURRENT) == EV_NONE ? NULL : elf_begin(copy, ELF_C_READ, NULL);

    for (enum mapping_call call = MAPPING_MUNMAP; elf && call < MAPPING_CALLS; call++) {
        uint64_t offset = place_of_probe(copy, elf, call);

        if (!offset || !(probes->links[call] = bpf_program__attach_uprobe(programs[call], false, proc->pid,
                                                                          path_of_fd(file).text, offset))) {
            mapping_probes_detach(probes);
            break;
        }
    }
    elf_end(elf);
}

void mapping_probes_detach(struct mapping_probes *probes)
{
    for (int call = MAPPING_CALLS; call--;) {
        bpf_link__destroy(probes->links[call]);
        probes->links[call] = NULL;
    }
}
