/* The runtime's diagnostics socket, reached through the target's own root. */
#pragma once

#include "base/cursor.h"
#include "base/util.h"
#include "gctrace/providers.h"
#include "target/proc.h"

/* A process that is older and has no diagnostics socket will never have one. */
#define SOCKET_DUE_NS (2 * NS_PER_S)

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
/* Stores the numbers with which a version starts. */
void keep_version(char version[32], const char *text);

/* Starts an EventPipe session without a rundown, and stores its id. Returns the connection on which its
 * nettrace stream comes, or -errno. */
int ipc_start_session(const struct proc *proc, const struct temp_folder *folder,
                      const struct provider_state providers[PROVIDER_COUNT], uint32_t buffer_mib,
                      uint64_t deadline_ns, uint64_t *id, struct error *error);
/* The runtime replies only once the stream has been read to its end, so this does not wait for that. Returns
 * a connection to keep until then, or -errno. */
int ipc_stop_session(const struct proc *proc, const struct temp_folder *folder, uint64_t id,
                     uint64_t deadline_ns);

/* Returns -EIO, with the message for a session that a runtime has refused, whoever asked for it. */
int session_refused(pid_t pid, uint32_t hresult, struct error *error);
