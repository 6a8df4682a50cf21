#include "target/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "target/file_reader.h"

#define MAX_ANCESTORS 256
#define STAT_START_TIME_FIELD 22
#define STAT_START_BRK_FIELD 47

FILE *proc_open_in(int dir, const char *name)
{
    SCOPED_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (file)
        take_fd(&fd);
    return file;
}

void proc_numbers_in(int dir, const char *name, const char *const labels[], uint64_t numbers[], size_t count)
{
    SCOPED_FILE FILE *file = proc_open_in(dir, name);
    char line[256];

    for (size_t found = 0; found < count && file && fgets(line, sizeof(line), file);) {
        for (size_t i = 0; i < count; i++) {
            const char *digits = text_after(line, labels[i]);
            char *end = NULL;
            uint64_t number = digits ? strtoull(digits, &end, 10) : 0;

            found += digits != NULL;
            if (end != digits)
                numbers[i] = number;
        }
    }
}

uint64_t proc_number_in(int dir, const char *name, const char *label, uint64_t absent)
{
    proc_numbers_in(dir, name, &label, &absent, 1);
    return absent;
}

size_t proc_read_in(int dir, const char *name, char *text, size_t capacity)
{
    SCOPED_FD int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    size_t length = size < 0 ? 0 : (size_t)size;

    text[length] = '\0';
    return length;
}

/* Returns the id of the thread group, or 0 if the process has gone, or -errno. */
static pid_t read_status(struct proc *proc)
{
    SCOPED_FILE FILE *status = proc_open_in(proc->dir, "status");
    SCOPED_MEMORY char *line = NULL;
    size_t capacity = 0;
    pid_t group = 0;

    if (!status)
        return errno == ENOENT || errno == ESRCH ? 0 : -errno;
    while (getline(&line, &capacity, status) > 0) {
        const char *last = strrchr(line, '\t');
        long value = last ? strtol(last, NULL, 10) : 0;

        if (text_after(line, "State:\t"))
            proc->state = *text_after(line, "State:\t");
        else if (text_after(line, "Tgid:"))
            group = proc->own_pid = (pid_t)value;
        else if (text_after(line, "NStgid:"))
            proc->own_pid = (pid_t)value;
        else if (text_after(line, "PPid:"))
            proc->parent = (pid_t)value;
        else if (text_after(line, "Uid:"))
            proc->uid = (uid_t)value;
        else if (text_after(line, "Gid:"))
            proc->gid = (gid_t)value;
    }
    return group;
}

static uint64_t read_stat_field(int dir, int wanted)
{
    char text[2048];
    const char *at;

    proc_read_in(dir, "stat", text, sizeof(text));
    at = strrchr(text, ')'); /* the end of the second field, which may itself hold anything */
    for (int field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

int proc_open(struct proc *proc, pid_t pid, struct error *error)
{
    char path[32];
    pid_t group;

    snprintf(path, sizeof(path), "/proc/%d", pid);
    *proc = (struct proc){.pid = pid, .dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (proc->dir < 0)
        group = errno == ENOENT || errno == ESRCH ? 0 : -errno;
    else
        group = read_status(proc);
    if (group != pid || proc->state == 'Z')
        proc_close(proc);
    if (group < 0)
        return fail(error, -group, "cannot open %s: %s", path, strerror(-group));
    if (!group)
        return fail(
            error, ESRCH,
            "there is no process %d: check the id, which for a process in a container is the one that "
            "`ps` shows on the host",
            pid);
    if (group != pid)
        return fail(error, EINVAL, "%d is a thread of process %d: use -p %d", pid, group, group);
    if (proc->state == 'Z')
        return fail(error, ESRCH,
                    "process %d has exited: start it again, under `gctrace run --` if it is short", pid);
    proc->start_ticks = read_stat_field(proc->dir, STAT_START_TIME_FIELD);
    return 0;
}

void proc_close(struct proc *proc)
{
    close_fd(&proc->dir);
}

bool proc_is_stopped(const struct proc *proc)
{
    return proc->state == 'T' || proc->state == 't';
}

bool proc_has_memory(const struct proc *proc)
{
    char text[8];

    return proc_read_in(proc->dir, "statm", text, sizeof(text)) && text[0] != '0';
}

uint64_t proc_heap_start(const struct proc *proc)
{
    return read_stat_field(proc->dir, STAT_START_BRK_FIELD);
}

uint64_t proc_age_ns(const struct proc *proc)
{
    return saturating_sub(clock_ns(CLOCK_BOOTTIME),
                          proc->start_ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)));
}

bool proc_descends_from(pid_t pid, pid_t ancestor)
{
    for (int step = 0; step < MAX_ANCESTORS; step++) {
        SCOPED_PROC struct proc proc;
        struct error ignored;

        if (proc_open(&proc, pid, &ignored))
            return false;
        if (proc.parent == ancestor)
            return true;
        pid = proc.parent;
    }
    return false;
}

size_t proc_read_words(const struct proc *proc, const char *name, char *text, size_t capacity)
{
    SCOPED_FD int handle = openat(proc->dir, name, O_PATH | O_CLOEXEC);
    ssize_t size = handle < 0 ? 0 : file_reader_read_memory(handle, proc->pid, text, capacity - 1, 0);
    size_t length = size < 0 ? 0 : (size_t)size;

    text[length] = '\0';
    return length;
}

char *proc_command(const struct proc *proc)
{
    char text[MAX_COMMAND_BYTES];
    size_t length = proc_read_words(proc, "cmdline", text, sizeof(text));

    while (length && !text[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return text_from_bytes(text, length);
}

const char *entry_assembly_in(const char *arguments, size_t length)
{
    for_each_word (word, arguments, strcmp(basename(arguments), "dotnet") ? 0 : length)
        if (!strcasecmp(strrchr(word, '.') ?: "", ".dll"))
            return word;
    return NULL;
}

char *proc_name(const struct proc *proc)
{
    char text[MAX_COMMAND_BYTES];
    const char *assembly = entry_assembly_in(text, proc_read_words(proc, "cmdline", text, sizeof(text)));
    const char *name = basename(assembly ?: text);

    return text_from_bytes(name, strlen(name) - (assembly ? strlen(".dll") : 0));
}

char *proc_getenv(const struct proc *proc, const char *name)
{
    char *text = malloc(MAX_ENVIRONMENT_BYTES);
    size_t length = text ? proc_read_words(proc, "environ", text, MAX_ENVIRONMENT_BYTES) : 0;
    char *value = NULL;

    for (size_t at = 0; at < length && !value; at += strlen(text + at) + 1) {
        const char *rest = text_after(text + at, name);

        value = rest && *rest == '=' ? strdup(rest + 1) : NULL;
    }
    free(text);
    return value;
}

static int64_t monotonic_offset_ns(int dir, const char *name)
{
    char text[128];
    char *rest;
    int64_t seconds;

    proc_read_in(dir, name, text, sizeof(text));
    if (!text_after(text, "monotonic"))
        return 0;
    seconds = strtoll(text_after(text, "monotonic"), &rest, 10);
    return seconds * (int64_t)NS_PER_S + strtoll(rest, NULL, 10);
}

int64_t proc_clock_lead_ns(const struct proc *proc)
{
    return monotonic_offset_ns(proc->dir, "timens_offsets") -
           monotonic_offset_ns(AT_FDCWD, "/proc/self/timens_offsets");
}

static struct runtime_threads runtime_threads_in(int dir, const char *tasks_path)
{
    int fd = openat(dir, tasks_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    SCOPED_DIR DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
    struct runtime_threads threads = {0};

    if (!tasks)
        close_fd(&fd);
    for (struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[sizeof(task->d_name) + sizeof("/comm")];
        char name[32];

        if (task->d_name[0] == '.')
            continue;
        snprintf(path, sizeof(path), "%s/comm", task->d_name);
        proc_read_in(fd, path, name, sizeof(name));
        threads.finalizer |= !strcmp(name, ".NET Finalizer\n");
        threads.server_gc += !strcmp(name, ".NET Server GC\n");
    }
    return threads;
}

struct runtime_threads proc_runtime_threads(const struct proc *proc)
{
    return runtime_threads_in(proc->dir, "task");
}

int proc_open_path(const struct proc *proc, const char *path, int flags)
{
    struct open_how how = {.flags = (uint64_t)flags | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    SCOPED_FD int root = openat(proc->dir, *path == '/' ? "root" : "cwd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    long fd = root < 0 ? -1 : syscall(SYS_openat2, root, path, &how, sizeof(how));

    return fd < 0 ? -errno : (int)fd;
}

int proc_each_mapping(const struct proc *proc, bool (*visit)(void *context, const struct mapping *mapping),
                      void *context)
{
    SCOPED_FILE FILE *maps = proc_open_in(proc->dir, "maps");
    SCOPED_MEMORY char *line = NULL;
    size_t capacity = 0;

    if (!maps)
        return -errno;
    while (getline(&line, &capacity, maps) > 0) {
        struct mapping mapping;
        char *rest;

        /* start-end rwxp offset major:minor inode path */
        line[strcspn(line, "\n")] = '\0';
        mapping.start = strtoull(line, &rest, 16);
        mapping.end = strtoull(rest + 1, &rest, 16);
        mapping.readable = rest[1] == 'r';
        mapping.writable = rest[2] == 'w';
        mapping.executable = rest[3] == 'x';
        mapping.offset = strtoull(rest + strlen(" rwxp"), &rest, 16);
        mapping.file_id.device = strtoull(rest, &rest, 16) << 32;
        mapping.file_id.device |= strtoull(rest + 1, &rest, 16);
        mapping.file_id.inode = strtoull(rest, &rest, 10);
        mapping.path = rest + strspn(rest, " ");
        if (visit(context, &mapping))
            break;
    }
    return 0;
}

int proc_find_mapping(const struct proc *proc, uint64_t start, uint64_t end)
{
    char path[64];
    int handle;

    snprintf(path, sizeof(path), "map_files/%" PRIx64 "-%" PRIx64, start, end);
    handle = openat(proc->dir, path, O_PATH | O_CLOEXEC);
    return handle < 0 ? -errno : handle;
}

int proc_open_mapping(const struct proc *proc, uint64_t start, uint64_t end)
{
    SCOPED_FD int handle = proc_find_mapping(proc, start, end);

    return handle < 0 ? handle : file_reader_open(handle);
}

static void each_process(bool only_runtimes, void (*visit)(void *context, pid_t pid), void *context)
{
    SCOPED_DIR DIR *all = opendir("/proc");

    for (struct dirent *entry; all && (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char tasks_path[32];

        snprintf(tasks_path, sizeof(tasks_path), "%d/task", pid);
        if (pid > 0 && (!only_runtimes || runtime_threads_in(dirfd(all), tasks_path).finalizer))
            visit(context, pid);
    }
}

void proc_each(void (*visit)(void *context, pid_t pid), void *context)
{
    each_process(false, visit, context);
}

void proc_each_runtime(void (*visit)(void *context, pid_t pid), void *context)
{
    each_process(true, visit, context);
}
