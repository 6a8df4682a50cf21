#include "target/inspect.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"

/* How long after exec a process may still be on its way to the runtime: any process, and the .NET host. */
#define YOUNG_PROCESS_NS (500 * NS_PER_MS)
#define YOUNG_HOST_NS (10 * NS_PER_S)

struct runtime_signs {
    bool coreclr;
    bool host;
    bool mono;
    bool native_aot;
};

static bool note_mapping(void *context, const struct mapping *mapping)
{
    struct runtime_signs *signs = context;

    signs->coreclr |= strstr(mapping->path, "/libcoreclr.so") != NULL;
    signs->host |= strstr(mapping->path, "/libhostfxr.so") != NULL;
    signs->mono |= strstr(mapping->path, "/mono-sgen") || strstr(mapping->path, "/libmonosgen");
    return signs->coreclr;
}

static bool has_symbol(Elf *elf, Elf_Scn *table, const GElf_Shdr *header, const char *wanted)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

        if (name && !strcmp(name, wanted))
            return true;
    }
    return false;
}

/* A single-file application has CoreCLR linked in; a NativeAOT one has its managed code in a section. */
static void note_executable(const struct proc *proc, struct runtime_signs *signs)
{
    SCOPED_FD int fd = openat(proc->dir, "exe", O_RDONLY | O_CLOEXEC);
    Elf *elf = fd >= 0 && elf_version(EV_CURRENT) != EV_NONE ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    size_t names = 0;

    if (!elf)
        return;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        signs->native_aot |= name && !strcmp(name, "__managedcode");
        signs->coreclr |=
            name && header.sh_type == SHT_DYNSYM && has_symbol(elf, section, &header, "DotNetRuntimeInfo");
    }
    elf_end(elf);
}

static int check_switches(const struct proc *proc, struct error *error)
{
    static const char *const switches[] = {
        "DOTNET_EnableDiagnostics",  "DOTNET_EnableDiagnostics_Profiler",  "DOTNET_EnableDiagnostics_IPC",
        "COMPlus_EnableDiagnostics", "COMPlus_EnableDiagnostics_Profiler", "COMPlus_EnableDiagnostics_IPC",
    };

    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        SCOPED_MEMORY char *value = proc_getenv(proc, switches[i]);

        if (value && !strcmp(value, "0"))
            return fail(error, EPERM,
                        "process %d has diagnostics disabled by %s=0: restart it without that variable%s",
                        proc->pid, switches[i],
                        strstr(switches[i], "IPC") ? ", or under `gctrace run --`" : "");
    }
    return 0;
}

bool inspect_is_native_aot(const struct proc *proc)
{
    struct runtime_signs signs = {0};

    note_executable(proc, &signs);
    return signs.native_aot;
}

int inspect_runtime(const struct proc *proc, struct error *error)
{
    struct runtime_signs signs = {0};
    int result = proc_each_mapping(proc, note_mapping, &signs);
    bool young = proc_age_ns(proc) < (signs.host ? YOUNG_HOST_NS : YOUNG_PROCESS_NS);

    if (result)
        return fail(error, -result, "cannot read the memory map of process %d: %s; run gctrace with sudo",
                    proc->pid, strerror(-result));
    if (!signs.coreclr)
        note_executable(proc, &signs);
    if (signs.native_aot)
        return fail(
            error, ENOTSUP,
            "process %d is a NativeAOT program, whose runtime has no profiler interface: with "
            "EventSourceSupport, run, alloc, heap, top and the agent take its events, and the rest need "
            "it published without PublishAot",
            proc->pid);
    if (signs.mono)
        return fail(error, ENOTSUP, "process %d runs on Mono: gctrace needs .NET 8 or later on CoreCLR",
                    proc->pid);
    if (!signs.coreclr)
        return fail(
            error, young ? EAGAIN : ENOTSUP,
            "process %d is not a .NET process: if it is a script or launcher, give its child's id, or run "
            "gctrace without -p to trace every .NET process",
            proc->pid);
    return check_switches(proc, error);
}

int inspect_running(const struct proc *proc, struct error *error)
{
    if (proc_is_stopped(proc))
        return fail(
            error, EBUSY,
            "process %d is stopped, so it cannot answer: resume it with `kill -CONT %d`, or let its debugger "
            "continue",
            proc->pid, proc->pid);
    return 0;
}

int exited_too_soon(pid_t pid, struct error *error)
{
    return fail(error, ESRCH, "process %d exited before it could be traced", pid);
}
