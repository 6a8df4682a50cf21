/* The runtime's diagnostics socket, reached through the target's own root. */
#pragma once

#include "target/proc.h"

struct temp_folder {
    char *path; /* as the target names it */
    int dir;
};

int temp_folder_open(struct temp_folder *folder, const struct proc *proc, struct error *error);
void temp_folder_close(struct temp_folder *folder);

/* Asks the runtime to load a profiler, and stores its verdict. -EAGAIN means that the socket is not there
 * yet. */
int ipc_attach_profiler(const struct proc *proc, const struct temp_folder *folder, const uint8_t class_id[16],
                        const char *path, uint64_t deadline_ns, uint32_t *hresult, struct error *error);
