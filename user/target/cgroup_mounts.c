#include "target/cgroup_mounts.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/scope.h"
#include "base/text.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Takes each "/.." off the front, and the slash of a root. Returns how many there were. */
static unsigned take_ascent(const char **path)
{
    unsigned steps = 0;

    for (; text_after(*path, "/../") || !strcmp(*path, "/.."); steps++)
        *path += strlen("/..");
    *path += !strcmp(*path, "/");
    return steps;
}

static bool lists(int dir, pid_t pid)
{
    SCOPED_FILE FILE *members = proc_open_in(dir, "cgroup.procs");
    char line[32];

    while (members && fgets(line, sizeof(line), members))
        if (strtol(line, NULL, 10) == pid)
            return true;
    return false;
}

/* The path starts `unnamed` folders down, and which those are shows only by where the process is listed. */
// NOLINTNEXTLINE(misc-no-recursion): only as deep as gctrace's own cgroup
static int open_below(int dir, unsigned unnamed, const char *path, pid_t pid)
{
    SCOPED_FD int start = openat(dir, unnamed || !*path ? "." : path + 1, FOLDER);
    SCOPED_DIR DIR *children = NULL;
    int found = -1;

    if (!unnamed || start < 0)
        return start >= 0 && lists(start, pid) ? take_fd(&start) : -1;
    children = fdopendir(start);
    if (children)
        take_fd(&start);
    for (const struct dirent *entry; children && found < 0 && (entry = readdir(children));) {
        bool is_child =
            entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
        SCOPED_FD int child = is_child ? openat(dir, entry->d_name, FOLDER) : -1;

        if (child >= 0)
            found = open_below(child, unnamed - 1, path, pid);
    }
    return found;
}

/* The kernel writes a space or a backslash in a path as a backslash and three octal digits. */
static char *unescaped(char *field)
{
    char *out = field;

    for (const char *in = field; *in; out++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;

        *out = (char)(is_escape ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += is_escape ? 4 : 1;
    }
    *out = '\0';
    return field;
}

/* Whether a line of mountinfo is a mount of that hierarchy; if so, of which of its cgroups, and where. */
static bool parse_mount(char *line, const char *controllers, const char **root, const char **point)
{
    const char *system = strstr(line, *controllers ? " - cgroup " : " - cgroup2 ");

    if (!system || !strstr(strrchr(system, ' '), controllers))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    *root = line ? unescaped(strsep(&line, " ")) : NULL;
    *point = line ? unescaped(strsep(&line, " ")) : NULL;
    return *point != NULL;
}

/* Something else may have been mounted over it. */
static bool is_hierarchy(int dir)
{
    struct statfs system;

    return !fstatfs(dir, &system) &&
           (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC);
}

static int open_in_mount(const struct proc *viewer, const char *root, const char *point, const char *path,
                         pid_t pid, unsigned *depth)
{
    unsigned root_ascent = take_ascent(&root);
    unsigned ascent = take_ascent(&path);
    const char *below = text_after(path, root);
    SCOPED_FD int mount = -1;

    if (!below || (*below && *below != '/') || root_ascent < ascent || (root_ascent > ascent && *root))
        return -1;
    *depth = root_ascent - ascent;
    for (const char *at = below; *at; at++)
        *depth += *at == '/';
    mount = proc_open_path(viewer, point, O_PATH | O_DIRECTORY);
    return mount >= 0 && is_hierarchy(mount) ? open_below(mount, root_ascent - ascent, below, pid) : -1;
}

int cgroup_mounts_open(const struct proc *viewer, const struct proc *member, const char *controllers,
                       const char *path, unsigned *depth)
{
    SCOPED_FILE FILE *mounts = proc_open_in(viewer->dir, "mountinfo");
    SCOPED_MEMORY char *line = NULL;
    size_t capacity = 0;
    int found = -1;

    while (mounts && found < 0 && getline(&line, &capacity, mounts) > 0) {
        const char *root;
        const char *point;

        if (parse_mount(line, controllers, &root, &point))
            found = open_in_mount(viewer, root, point, path, member->pid, depth);
    }
    return found;
}
