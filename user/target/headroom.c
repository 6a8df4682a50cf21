#include "target/headroom.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup.h"

#define KIB 1024

static const struct interface {
    const char *controllers;
    const char *root;
    const char *limit;
    const char *usage;
    const char *cached[2];
} interfaces[] = {
    {"memory",
     CGROUP_ROOT "/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
    {"", CGROUP_ROOT, "memory.max", "memory.current", {"active_file ", "inactive_file "}},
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

static uint64_t least_room_above(const struct interface *interface, const char *cgroup)
{
    uint64_t room = UINT64_MAX;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s%s", interface->root, cgroup);
    for (; strlen(path) >= strlen(interface->root); *strrchr(path, '/') = '\0') {
        SCOPED_FD int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        uint64_t used = excess(number_in(dir, interface->usage, "", 0),
                               number_in(dir, "memory.stat", interface->cached[0], 0) +
                                   number_in(dir, "memory.stat", interface->cached[1], 0));

        room = min_u64(room, excess(number_in(dir, interface->limit, "", UINT64_MAX), used));
    }
    return room;
}

static bool narrow_room(void *context, const char *controllers, const char *path)
{
    uint64_t *room = context;

    for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
        if (!strcmp(controllers, interfaces[i].controllers))
            *room = min_u64(*room, least_room_above(&interfaces[i], path));
    return false;
}

uint64_t headroom_bytes(const struct proc *proc)
{
    uint64_t room = number_in(AT_FDCWD, "/proc/meminfo", "MemAvailable:", UINT64_MAX / KIB) * KIB;

    cgroup_each(proc, narrow_room, &room);
    return room;
}

uint64_t anonymous_bytes(const struct proc *proc)
{
    return number_in(proc->dir, "status", "RssAnon:", 0) * KIB;
}
