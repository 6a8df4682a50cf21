/* The processes that --container and --cgroup stand for, now and later. */
#pragma once

#include "base/buffer.h"
#include "target/proc.h"

#define OPT_OUT_VARIABLE "GCTRACE_OPT_OUT"

enum selector_kind {
    SELECT_CONTAINER,
    SELECT_CGROUP,
};

struct selector {
    enum selector_kind kind;
    char *text;
};

/* A process is selected if any selector fits it. A zeroed selection has none, and takes every process. */
struct selection {
    GROWING(struct selector, selectors);
    bool resolved;
};

/* Takes the text in the forms that docker, kubectl, systemctl and the cgroup file system show. Containers may
 * come as a list. */
int selection_add(struct selection *selection, enum selector_kind kind, const char *text,
                  struct error *error);
/* Turns each short id into the one container's that it begins, or fails with -EINVAL if there are several.
 * Then fails with -ENOENT if a container or cgroup is not there now; the selection is usable all the same. */
int selection_resolve(struct selection *selection, struct error *error);
bool selection_takes(const struct selection *selection, const struct proc *proc);
void selection_free(struct selection *selection);

/* Fails with -ECANCELED if the process asks to be traced only by someone who gives its id. */
int selection_check_consent(const struct proc *proc, struct error *error);
