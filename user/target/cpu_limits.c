#include "target/cpu_limits.h"

#include <sched.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup_levels.h"

#define MAX_CPUS 8192

uint32_t cpus_allowed(const struct proc *proc)
{
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];

    return sched_getaffinity(proc->pid, sizeof(sets), sets) ? 0 : (uint32_t)CPU_COUNT_S(sizeof(sets), sets);
}

/* The first or second word of a file. "max" and -1, which stand for no quota, give 0. */
static uint64_t microseconds_in(int dir, const char *name, bool second)
{
    SCOPED_FILE FILE *file = proc_open_in(dir, name);
    char line[64];
    const char *word = file ? fgets(line, sizeof(line), file) : NULL;
    long long number = word && (!second || (word = strchr(word, ' '))) ? strtoll(word, NULL, 10) : 0;

    return number > 0 ? (uint64_t)number : 0;
}

static bool tighten(void *context, const struct cgroup_level *level)
{
    uint32_t *millicores = context;
    uint64_t quota_us =
        microseconds_in(level->dir, level->is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    uint64_t period_us =
        quota_us ? microseconds_in(level->dir, level->is_version_2 ? "cpu.max" : "cpu.cfs_period_us",
                                   level->is_version_2)
                 : 0;

    if (period_us)
        *millicores = (uint32_t)min_u64(*millicores ?: UINT32_MAX, quota_us * 1000 / period_us);
    return true;
}

uint32_t cpu_limit_millicores(const struct proc *proc)
{
    uint32_t millicores = 0;

    cgroup_levels_visit(proc, "cpu", tighten, &millicores);
    return millicores;
}
