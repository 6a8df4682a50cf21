#include "target/memory_cgroup.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup_levels.h"

/* Version 1 writes "no limit" as the largest multiple of a page that a signed number holds. */
#define LEAST_UNLIMITED (1ULL << 62)

enum statistic_name {
    ACTIVE_FILE,
    INACTIVE_FILE,
    ANONYMOUS,
    ALL_FILES, /* with those of tmpfs */
    SHARED,
    VERSION_1_STATISTICS,
    SOCKETS = VERSION_1_STATISTICS,
    KERNEL, /* since Linux 5.18; before that, the sum of the rest */
    SLAB,
    KERNEL_STACKS,
    PAGE_TABLES,
    PER_CPU,
    STATISTICS,
};

/* Versions 1 and 2. */
static const struct interface {
    const char *limit;
    const char *usage;
    const char *statistics[STATISTICS];
} interfaces[] = {
    {"memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file ", "total_rss ", "total_cache ", "total_shmem "}},
    {"memory.max",
     "memory.current",
     {"active_file ", "inactive_file ", "anon ", "file ", "shmem ", "sock ", "kernel ", "slab ",
      "kernel_stack ", "pagetables ", "percpu "}},
};

/* Whether the top of a mount has no limit above it. Version 1 gives the least limit of all ancestors, and in
 * version 2 only the true root has no type. */
static bool hides_no_limit(const struct interface *interface, int top)
{
    if (interface != interfaces)
        return faccessat(top, "cgroup.type", F_OK, 0) && errno == ENOENT;
    return !faccessat(top, "release_agent", F_OK, 0) ||
           proc_number_in(top, "memory.stat", "hierarchical_memory_limit ", 0) >=
               min_u64(proc_number_in(top, interface->limit, "", UINT64_MAX), LEAST_UNLIMITED);
}

static uint64_t room_under(const struct interface *interface, int dir, uint64_t limit_bytes)
{
    uint64_t cached[2] = {0};

    proc_numbers_in(dir, "memory.stat", interface->statistics, cached, ARRAY_SIZE(cached));
    return saturating_sub(limit_bytes, saturating_sub(proc_number_in(dir, interface->usage, "", 0),
                                                      cached[ACTIVE_FILE] + cached[INACTIVE_FILE]));
}

static void choose(struct memory_cgroup *cgroup, const struct cgroup_level *level)
{
    size_t length = strlen(level->path);

    for (unsigned step = 0; step < level->height && length; step++)
        while (length && level->path[--length] != '/')
            ;
    snprintf(cgroup->path, sizeof(cgroup->path), "%.*s", (int)max_u64(length, 1), level->path);
    close_fd(&cgroup->dir);
    cgroup->dir = fcntl(level->dir, F_DUPFD_CLOEXEC, 0);
    cgroup->is_version_2 = level->is_version_2;
}

static bool narrow(void *context, const struct cgroup_level *level)
{
    const struct interface *interface = &interfaces[level->is_version_2];
    struct memory_cgroup *cgroup = context;
    uint64_t limit_bytes;
    uint64_t room_bytes;

    /* A cgroup without the controller has no such file. */
    if (faccessat(level->dir, interface->limit, R_OK, AT_EACCESS))
        return errno == ENOENT && (!level->is_top || hides_no_limit(interface, level->dir));
    limit_bytes = proc_number_in(level->dir, interface->limit, "", UINT64_MAX);
    room_bytes = limit_bytes < LEAST_UNLIMITED ? room_under(interface, level->dir, limit_bytes) : UINT64_MAX;
    if (cgroup->dir < 0 || room_bytes < cgroup->room_bytes) {
        choose(cgroup, level);
        cgroup->limit_bytes = limit_bytes < LEAST_UNLIMITED ? limit_bytes : 0;
        cgroup->room_bytes = room_bytes;
    }
    if (limit_bytes < (cgroup->least_limit_bytes ?: LEAST_UNLIMITED))
        cgroup->least_limit_bytes = limit_bytes;
    return !level->is_top || hides_no_limit(interface, level->dir);
}

void memory_cgroup_find(struct memory_cgroup *cgroup, const struct proc *proc)
{
    *cgroup = (struct memory_cgroup){.dir = -1, .room_bytes = UINT64_MAX};
    cgroup->saw_all = cgroup_levels_visit(proc, "memory", narrow, cgroup);
}

static void read_statistics(const struct memory_cgroup *cgroup, uint64_t statistics[STATISTICS])
{
    proc_numbers_in(cgroup->dir, "memory.stat", interfaces[cgroup->is_version_2].statistics, statistics,
                    cgroup->is_version_2 ? STATISTICS : VERSION_1_STATISTICS);
    if (!cgroup->is_version_2) {
        statistics[KERNEL] = proc_number_in(cgroup->dir, "memory.kmem.usage_in_bytes", "", 0);
        statistics[SOCKETS] = proc_number_in(cgroup->dir, "memory.kmem.tcp.usage_in_bytes", "", 0);
    } else if (!statistics[KERNEL]) {
        statistics[KERNEL] =
            statistics[SLAB] + statistics[KERNEL_STACKS] + statistics[PAGE_TABLES] + statistics[PER_CPU];
    }
}

struct container_memory memory_cgroup_read(const struct memory_cgroup *cgroup, const struct proc *proc)
{
    struct container_memory container = {.limit_bytes = cgroup->limit_bytes};
    uint64_t *charged = container.charged_bytes;
    uint64_t statistics[STATISTICS] = {0};
    uint64_t own_kib[2] = {0};

    if (cgroup->dir < 0)
        return container;
    read_statistics(cgroup, statistics);
    if (proc)
        proc_numbers_in(proc->dir, "status", (const char *[]){"RssAnon:", "RssShmem:"}, own_kib, 2);
    container.usage_bytes = proc_number_in(cgroup->dir, interfaces[cgroup->is_version_2].usage, "", 0);
    container.working_set_bytes = saturating_sub(container.usage_bytes, statistics[INACTIVE_FILE]);
    /* Pages stay charged to the cgroup in which they were first touched, which may be another. */
    charged[CHARGE_OTHERS] = saturating_sub(statistics[ANONYMOUS], own_kib[0] * KIB);
    charged[CHARGE_TMPFS] = saturating_sub(statistics[SHARED], own_kib[1] * KIB);
    charged[CHARGE_OWN] =
        statistics[ANONYMOUS] + statistics[SHARED] - charged[CHARGE_OTHERS] - charged[CHARGE_TMPFS];
    charged[CHARGE_KERNEL] = statistics[KERNEL];
    charged[CHARGE_SOCKETS] = statistics[SOCKETS];
    charged[CHARGE_PAGE_CACHE] = saturating_sub(statistics[ALL_FILES], statistics[SHARED]);
    return container;
}

int memory_cgroup_open_usage(const struct memory_cgroup *cgroup)
{
    return openat(cgroup->dir, interfaces[cgroup->is_version_2].usage, O_RDONLY | O_CLOEXEC);
}
