#include "target/headroom.h"

#include <fcntl.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/memory_cgroup.h"

struct headroom headroom_of(const struct proc *proc)
{
    uint64_t available_bytes =
        proc_number_in(AT_FDCWD, "/proc/meminfo", "MemAvailable:", UINT64_MAX / KIB) * KIB;
    struct memory_cgroup cgroup;

    memory_cgroup_find(&cgroup, proc);
    close_fd(&cgroup.dir);
    return (struct headroom){min_u64(available_bytes, cgroup.room_bytes), cgroup.saw_all,
                             cgroup.least_limit_bytes};
}

uint64_t anonymous_bytes(const struct proc *proc)
{
    return proc_number_in(proc->dir, "status", "RssAnon:", 0) * KIB;
}
