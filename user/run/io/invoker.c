#include "run/io/invoker.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/scope.h"

struct invoker {
    uid_t uid;
    gid_t gid;
    const struct passwd *account; /* NULL for a user that has none */
};

static bool find_invoker(struct invoker *invoker)
{
    const char *uid = getenv("SUDO_UID");
    const char *gid = getenv("SUDO_GID");

    if (geteuid() || !uid || !gid)
        return false;
    invoker->uid = (uid_t)strtoul(uid, NULL, 10);
    invoker->gid = (gid_t)strtoul(gid, NULL, 10);
    invoker->account = getpwuid(invoker->uid);
    return invoker->uid != 0;
}

uid_t invoker_uid(void)
{
    struct invoker invoker;

    return find_invoker(&invoker) ? invoker.uid : geteuid();
}

static int take_groups(const struct invoker *invoker)
{
    return invoker->account ? initgroups(invoker->account->pw_name, invoker->gid) : setgroups(0, NULL);
}

int invoker_become(struct error *error)
{
    struct invoker invoker;

    if (!find_invoker(&invoker))
        return 0;
    if (take_groups(&invoker) || setgid(invoker.gid) || setuid(invoker.uid))
        return fail(error, errno, "cannot become user %u, who ran sudo: %m", invoker.uid);
    if (invoker.account) {
        setenv("HOME", invoker.account->pw_dir, 1);
        setenv("USER", invoker.account->pw_name, 1);
        setenv("LOGNAME", invoker.account->pw_name, 1);
    }
    return 0;
}

int invoker_call(int (*operation)(void *context), void *context)
{
    static gid_t groups[NGROUPS_MAX];
    struct invoker invoker;
    int group_count;
    int result;
    int saved;

    if (!find_invoker(&invoker))
        return operation(context);
    group_count = getgroups(NGROUPS_MAX, groups);
    if (group_count < 0 || take_groups(&invoker))
        return -1;
    setfsgid(invoker.gid);
    setfsuid(invoker.uid);
    result = operation(context);
    saved = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    setgroups((size_t)group_count, groups);
    errno = saved;
    return result;
}

struct opening {
    const char *path;
    int flags;
};

static int open_file(void *context)
{
    const struct opening *opening = context;

    return open(opening->path, opening->flags | O_CLOEXEC, 0666);
}

static int make_folders(void *context)
{
    const char *path = context;
    char above[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(above, sizeof(above), "%.*s", (int)(slash - path), path);
        mkdir(above, 0777);
    }
    return mkdir(path, 0750);
}

int invoker_open(const char *path, int flags)
{
    return invoker_call(open_file, &(struct opening){path, flags});
}

bool invoker_may_write_in(const char *folder)
{
    SCOPED_FD int trial = invoker_open(folder, O_WRONLY | O_TMPFILE);

    return trial >= 0 || errno == EOPNOTSUPP || errno == ENOSPC || errno == EDQUOT;
}

void invoker_make_folder(const char *path)
{
    invoker_call(make_folders, (char *)path);
}
