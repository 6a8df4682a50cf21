#include "target/bind_mount.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>

#include "base/scope.h"
#include "base/util.h"

/* Creates or removes it as the target's user, who may be the only one that the folder's file system can name.
 */
static int change_mount_point(const struct proc *proc, int dir, const char *name, bool create)
{
    int own_gid = setfsgid(proc->gid);
    int own_uid = setfsuid(proc->uid);
    int result =
        create ? openat(dir, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400) : unlinkat(dir, name, 0);
    int saved = errno;

    setfsuid((uid_t)own_uid);
    setfsgid((gid_t)own_gid);
    errno = saved;
    return result;
}

static int clone_read_only(const char *library)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
                                    .propagation = MS_PRIVATE};
    SCOPED_FD int tree = open_tree(AT_FDCWD, library, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)))
        return -1;
    return take_fd(&tree);
}

int bind_mount_begin(struct bind_mount *bind_mount, const struct proc *proc, const struct temp_folder *folder,
                     const char *library, struct error *error)
{
    SCOPED_FD int point = -1;
    int result;

    snprintf(bind_mount->name, sizeof(bind_mount->name), "libgctrace-probe.so.%" PRIx64, monotonic_ns());
    if ((bind_mount->own_namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0 &&
        (bind_mount->their_namespace = openat(proc->dir, "ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0 &&
        (bind_mount->own_descriptors = open("/proc/self/fd", O_PATH | O_CLOEXEC)) >= 0 &&
        (bind_mount->tree = clone_read_only(library)) >= 0 &&
        (point = change_mount_point(proc, folder->dir, bind_mount->name, true)) >= 0 &&
        !setns(bind_mount->their_namespace, CLONE_NEWNS) &&
        !move_mount(bind_mount->tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) &&
        !setns(bind_mount->own_namespace, CLONE_NEWNS))
        return 0;
    result = fail(error, errno,
                  "process %d cannot read %s, and mounting it into the process's temp folder failed: %m; run "
                  "gctrace with sudo, or install it where the process can read it",
                  proc->pid, library);
    if (point >= 0)
        bind_mount_end(bind_mount, proc, folder);
    return result;
}

void bind_mount_end(struct bind_mount *bind_mount, const struct proc *proc, const struct temp_folder *folder)
{
    /* Not by its name, which the process can change. */
    if (!setns(bind_mount->their_namespace, CLONE_NEWNS) && !fchdir(bind_mount->own_descriptors))
        umount2(basename(path_of_fd(bind_mount->tree).text), MNT_DETACH);
    change_mount_point(proc, folder->dir, bind_mount->name, false);
    setns(bind_mount->own_namespace, CLONE_NEWNS);
    close_fd(&bind_mount->tree);
    close_fd(&bind_mount->own_descriptors);
    close_fd(&bind_mount->own_namespace);
    close_fd(&bind_mount->their_namespace);
}
