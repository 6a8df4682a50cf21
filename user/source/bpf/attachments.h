/* A trace's attachments to copies of the probe library. Each serves every process that maps that file, by
 * whatever path, and a second one would deliver each event twice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Each takes two of the 256 probe specifications that libbpf has room for. */
#define MAX_LIBRARY_FILES 100

struct attachment {
    int fd;                 /* a handle for the file reader */
    struct bpf_link *batch; /* NULL for an entry that is free */
    struct bpf_link *announce;
    unsigned users;
    uint64_t used_ns;
};

struct attachments {
    struct bpf_program *on_batch;
    struct bpf_program *on_announce; /* NULL if processes that start are of no interest */
    uid_t trusted_uids[2];           /* besides root, the owners of files that may be attached to */
    struct attachment list[MAX_LIBRARY_FILES];
};

/* Attaches to the file unless that has been done, and counts one more user. */
int attachments_get(struct attachments *attachments, int fd, struct attachment **got, struct error *error);
/* NULL is allowed. */
void attachment_put(struct attachment *attachment);
/* Detaches from one file that has long been without a user, if there is any. That takes a quarter of a
 * second. */
void attachments_sweep(struct attachments *attachments);
void attachments_close(struct attachments *attachments);
