#include "target/headroom.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup_levels.h"

#define KIB 1024
/* Version 1 writes "no limit" as the largest multiple of a page that a signed number holds. */
#define LEAST_UNLIMITED (1ULL << 62)

/* Versions 1 and 2. */
static const struct interface {
    const char *limit;
    const char *usage;
    const char *cached[2];
} interfaces[] = {
    {"memory.limit_in_bytes", "memory.usage_in_bytes", {"total_active_file ", "total_inactive_file "}},
    {"memory.max", "memory.current", {"active_file ", "inactive_file "}},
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
    if (interface != interfaces)
        return faccessat(top, "cgroup.type", F_OK, 0) && errno == ENOENT;
    return !faccessat(top, "release_agent", F_OK, 0) ||
           number_in(top, "memory.stat", "hierarchical_memory_limit ", 0) >=
               min_u64(number_in(top, interface->limit, "", UINT64_MAX), LEAST_UNLIMITED);
}

static bool narrow(void *context, const struct cgroup_level *level)
{
    const struct interface *interface = &interfaces[level->is_version_2];
    struct headroom *headroom = context;
    uint64_t limit_bytes = number_in(level->dir, interface->limit, "", UINT64_MAX);
    uint64_t used_bytes = saturating_sub(number_in(level->dir, interface->usage, "", 0),
                                         number_in(level->dir, "memory.stat", interface->cached[0], 0) +
                                             number_in(level->dir, "memory.stat", interface->cached[1], 0));

    /* A cgroup without the controller has no such file. */
    if (faccessat(level->dir, interface->limit, R_OK, AT_EACCESS) && errno != ENOENT)
        return false;
    headroom->bytes = min_u64(headroom->bytes, saturating_sub(limit_bytes, used_bytes));
    if (limit_bytes < (headroom->limit_bytes ?: LEAST_UNLIMITED))
        headroom->limit_bytes = limit_bytes;
    return !level->is_top || hides_no_limit(interface, level->dir);
}

struct headroom headroom_of(const struct proc *proc)
{
    struct headroom headroom = {
        .bytes = number_in(AT_FDCWD, "/proc/meminfo", "MemAvailable:", UINT64_MAX / KIB) * KIB};

    headroom.known = cgroup_levels_visit(proc, "memory", narrow, &headroom);
    return headroom;
}

uint64_t anonymous_bytes(const struct proc *proc)
{
    return number_in(proc->dir, "status", "RssAnon:", 0) * KIB;
}
