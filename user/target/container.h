/* Which container a process is in. The id comes from its cgroups, and the names from the files of the
 * container engine or the kubelet. Only until the kubelet has linked a container's log is its name, but not
 * its pod's, read from the process's mounts. */
#pragma once

#include "target/proc.h"

#define FULL_ID_DIGITS 64

/* Each is empty if unknown, and otherwise made of ASCII letters, digits and "_.+-". */
struct container {
    char id[256];
    char name[256];
    char pod[256];
    char namespace[256];
};

/* The machine is what process 1 sees: a container that holds that process too does not count. Of nested ones
 * it is the outermost, because a container can name the cgroups below its own as it likes. */
void container_of(const struct proc *proc, struct container *container);

/* Calls `visit` once for each container that has a process. */
void container_each(void (*visit)(void *context, const struct container *container), void *context);
