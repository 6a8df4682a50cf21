/* Finding the probe library in a process, and opening a control channel to it. */
#pragma once

#include "target/proc.h"

struct control_socket {
    unsigned version;       /* of the library's protocol */
    int fd;                 /* a descriptor of the target's */
    uint64_t library_start; /* a mapping of the library's file */
    uint64_t library_end;
};

/* False if the library is not in the process. */
bool control_socket_find(struct control_socket *control_socket, const struct proc *proc);

/* Fails if the library is of another version of gctrace. */
int control_socket_check_version(const struct control_socket *control_socket, const struct proc *proc,
                                 struct error *error);

/* Returns the loader's end of a new control channel, which does not block, or -errno. */
int control_socket_connect(const struct control_socket *control_socket, const struct proc *proc,
                           uint64_t token, struct error *error);
