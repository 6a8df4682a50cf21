#include "target/cgroup_levels.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/util.h"
#include "target/cgroup.h"
#include "target/cgroup_mounts.h"

struct search {
    const struct proc *proc;
    const char *controller;
    bool (*visit)(void *context, const struct cgroup_level *level);
    void *context;
    bool reached_top;
};

static bool is_listed(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && !memcmp(list, name, length))
            return true;
    }
    return false;
}

static bool climb(const struct search *search, int cgroup, const char *path, unsigned depth,
                  bool is_version_2)
{
    SCOPED_FD int dir = cgroup;

    for (unsigned height = 0; dir >= 0; height++) {
        int parent;

        if (!search->visit(search->context,
                           &(struct cgroup_level){dir, height, path, is_version_2, height == depth}))
            return false;
        if (height == depth)
            return true;
        parent = openat(dir, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        close_fd(&dir);
        dir = parent;
    }
    return false;
}

/* The kernel lists version 2 last, and it has a controller only if version 1 has not. Where gctrace's own
 * mounts do not show the whole hierarchy, those of process 1 do if that is the machine's. The process's own
 * show at least its container. */
static bool try_hierarchy(void *context, const char *controllers, const char *path)
{
    struct search *search = context;
    const pid_t viewers[] = {getpid(), 1, search->proc->pid};

    if (*controllers && !is_listed(controllers, search->controller))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(viewers) && !search->reached_top; i++) {
        SCOPED_PROC struct proc viewer;
        unsigned depth = 0;
        int cgroup = proc_open(&viewer, viewers[i], &(struct error){0})
                         ? -1
                         : cgroup_mounts_open(&viewer, search->proc, controllers, path, &depth);

        search->reached_top = climb(search, cgroup, path, depth, !*controllers);
    }
    return true;
}

bool cgroup_levels_visit(const struct proc *proc, const char *controller,
                         bool (*visit)(void *context, const struct cgroup_level *level), void *context)
{
    struct search search = {proc, controller, visit, context, false};

    cgroup_each(proc, try_hierarchy, &search);
    return search.reached_top;
}
