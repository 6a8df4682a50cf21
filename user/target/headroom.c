#include "target/headroom.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup.h"
#include "target/cgroup_mounts.h"

#define KIB 1024
/* Version 1 writes "no limit" as the largest multiple of a page that a signed number holds. */
#define LEAST_UNLIMITED (1ULL << 62)

/* The kernel lists version 2 last, and it has the memory controller only if version 1 has not. */
static const struct interface {
    const char *controller;
    const char *limit;
    const char *usage;
    const char *cached[2];
} interfaces[] = {
    {"memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
    {"", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
};

/* The number after the label that starts a line, or `absent`. */
static uint64_t number_in(int dir, const char *name, const char *label, uint64_t absent)
{
    SCOPED_FILE FILE *file = proc_open_in(dir, name);
    char line[256];

    while (file && fgets(line, sizeof(line), file)) {
        char *end;
        uint64_t number;

        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        number = strtoull(line + strlen(label), &end, 10);
        return end == line + strlen(label) ? absent : number;
    }
    return absent;
}

/* Whether the top of a mount has no limit above it. Version 1 gives the least limit of all ancestors, and in
 * version 2 only the true root has no type. */
static bool hides_no_limit(const struct interface *interface, int top)
{
    if (!*interface->controller)
        return faccessat(top, "cgroup.type", F_OK, 0) && errno == ENOENT;
    return !faccessat(top, "release_agent", F_OK, 0) ||
           number_in(top, "memory.stat", "hierarchical_memory_limit ", 0) >=
               min_u64(number_in(top, interface->limit, "", UINT64_MAX), LEAST_UNLIMITED);
}

/* Narrows the room by a cgroup and `depth` above it. Returns whether those are all the limits. */
static bool narrow(const struct interface *interface, int cgroup, unsigned depth, uint64_t *room_bytes)
{
    SCOPED_FD int dir = cgroup;

    for (; dir >= 0; depth--) {
        uint64_t used = saturating_sub(number_in(dir, interface->usage, "", 0),
                                       number_in(dir, "memory.stat", interface->cached[0], 0) +
                                           number_in(dir, "memory.stat", interface->cached[1], 0));
        int parent;

        /* A cgroup without the controller has no such file. */
        if (faccessat(dir, interface->limit, R_OK, AT_EACCESS) && errno != ENOENT)
            return false;
        *room_bytes =
            min_u64(*room_bytes, saturating_sub(number_in(dir, interface->limit, "", UINT64_MAX), used));
        if (!depth)
            return hides_no_limit(interface, dir);
        parent = openat(dir, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        close_fd(&dir);
        dir = parent;
    }
    return false;
}

struct search {
    const struct proc *proc;
    struct headroom headroom;
};

/* Where gctrace's own mounts do not show the whole hierarchy, those of process 1 do if that is the machine's.
 * The process's own show at least its container. */
static bool read_limits(void *context, const char *controllers, const char *path)
{
    struct search *search = context;
    const pid_t viewers[] = {getpid(), 1, search->proc->pid};
    const struct interface *interface = &interfaces[!*controllers];

    if (!strstr(controllers, interface->controller))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(viewers) && !search->headroom.known; i++) {
        SCOPED_PROC struct proc viewer;
        unsigned depth = 0;
        int cgroup = proc_open(&viewer, viewers[i], &(struct error){0})
                         ? -1
                         : cgroup_mounts_open(&viewer, search->proc, controllers, path, &depth);

        search->headroom.known = narrow(interface, cgroup, depth, &search->headroom.bytes);
    }
    return true;
}

struct headroom headroom_of(const struct proc *proc)
{
    struct search search = {
        proc, {.bytes = number_in(AT_FDCWD, "/proc/meminfo", "MemAvailable:", UINT64_MAX / KIB) * KIB}};

    cgroup_each(proc, read_limits, &search);
    return search.headroom;
}

uint64_t anonymous_bytes(const struct proc *proc)
{
    return number_in(proc->dir, "status", "RssAnon:", 0) * KIB;
}
