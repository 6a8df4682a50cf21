/* The runtime's diagnostics socket, reached through the target's own root. */
#pragma once

#include "base/cursor.h"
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

/* Stores the version that the runtime gives, for the caller to free, or NULL if it gives none. */
int ipc_runtime_version(const struct proc *proc, const struct temp_folder *folder, uint64_t deadline_ns,
                        char **version, struct error *error);
/* The same from the bytes of its reply. */
char *ipc_read_runtime_version(struct cursor reply);
