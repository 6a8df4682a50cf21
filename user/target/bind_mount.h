/* Shows the host's probe library to a process that cannot reach it by its path, as a read-only bind mount in
 * the process's temp folder. The inode stays the host's, so one attachment still serves every process. This
 * changes the caller's mount namespace on the way, so it is for a child process only. */
#pragma once

#include "target/ipc.h"

struct bind_mount {
    char name[64]; /* in the temp folder */
    int tree;
    int own_descriptors; /* /proc/self/fd, which the other namespace may lack */
    int own_namespace;
    int their_namespace;
};

int bind_mount_begin(struct bind_mount *bind_mount, const struct proc *proc, const struct temp_folder *folder,
                     const char *library, struct error *error);

/* Leaves no file or mount behind. What the process has mapped stays mapped. */
void bind_mount_end(struct bind_mount *bind_mount, const struct proc *proc, const struct temp_folder *folder);
