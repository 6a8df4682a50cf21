#include "target/cgroup.h"

#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/scope.h"
#include "base/text.h"

/* Under version 1 each hierarchy has a folder of its own below the root. */
static bool has_many_hierarchies(void)
{
    struct statfs system;

    return !statfs(CGROUP_ROOT, &system) && system.f_type != CGROUP2_SUPER_MAGIC;
}

/* Takes off the root's folder, and that of a hierarchy. */
static char *below_root(char *path)
{
    char *rest = (char *)text_after(path, CGROUP_ROOT);
    char hierarchy[PATH_MAX];
    size_t length;

    if (!rest || (*rest && *rest != '/'))
        return path;
    rest += strspn(rest, "/");
    length = strcspn(rest, "/");
    snprintf(hierarchy, sizeof(hierarchy), CGROUP_ROOT "/%.*s", (int)length, rest);
    return has_many_hierarchies() && !access(hierarchy, F_OK) ? rest + length : rest;
}

/* A path with a dot first is a folder's. */
char *cgroup_path_from(char *text)
{
    SCOPED_MEMORY char *real = *text == '.' ? realpath(text, NULL) : NULL;
    char *rest = below_root(real ?: (strstr(text, ":/") ? strstr(text, ":/") + 1 : text));
    char *clean = calloc(1, strlen(rest) + 2);

    for (char *step; clean && (step = strsep(&rest, "/"));) {
        char *last = strrchr(clean, '/');

        if (!strcmp(step, "..") && last && strcmp(last, "/..") != 0)
            *last = '\0';
        else if (*step && strcmp(step, ".") != 0)
            stpcpy(stpcpy(clean + strlen(clean), "/"), step);
    }
    return clean;
}

bool cgroup_exists(const char *path)
{
    glob_t roots = {0};
    bool found = false;

    glob(has_many_hierarchies() ? CGROUP_ROOT "/*" : CGROUP_ROOT, GLOB_NOSORT, NULL, &roots);
    for (size_t i = 0; i < roots.gl_pathc && !found; i++) {
        char members[PATH_MAX];

        snprintf(members, sizeof(members), "%s%s/cgroup.procs", roots.gl_pathv[i], path);
        found = !access(members, F_OK);
    }
    globfree(&roots);
    return found;
}

void cgroup_each(const struct proc *proc,
                 bool (*visit)(void *context, const char *controllers, const char *path), void *context)
{
    SCOPED_FILE FILE *cgroups = proc_open_in(proc->dir, "cgroup");
    SCOPED_MEMORY char *line = NULL;
    size_t capacity = 0;

    while (cgroups && getline(&line, &capacity, cgroups) > 0) {
        char *rest = line;
        const char *controllers = strsep(&rest, ":") ? strsep(&rest, ":") : NULL;

        if (rest && visit(context, controllers, strsep(&rest, "\n")))
            break;
    }
}

struct membership {
    const char *cgroup;
    bool found;
};

static bool note_membership(void *context, const char *controllers, const char *path)
{
    struct membership *membership = context;
    const char *below = text_after(path, membership->cgroup);

    (void)controllers;
    return membership->found = below && (!*below || *below == '/');
}

bool cgroup_holds(const char *path, const struct proc *proc)
{
    struct membership membership = {path, false};

    cgroup_each(proc, note_membership, &membership);
    return membership.found;
}
