/* Which container a process is in. The id comes from its cgroups, and the names from the files of the
 * container engine or the kubelet, so that the process has no say in either. */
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
