/* The flight recorder's folder. A thread of its own writes there, so that a slow disk holds up nothing else,
 * and removes the oldest captures to keep within a limit. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPTURE_PREFIX "gctrace-"
#define CAPTURE_SUFFIX ".nettrace"

/* A whole capture in a file in memory; or with `make`, one that is still to be written. */
struct pending_capture {
    char name[NAME_MAX + 1]; /* with the prefix and the suffix; those of later captures sort later */
    int fd;
    uint64_t size;
    /* Called on the archive's thread in place of copying `fd`, which is then -1. Returns 0 or -errno. */
    int (*make)(const struct pending_capture *capture, int file, uint64_t max_bytes);
    int kind; /* the sender's, like the next */
    uint32_t pid;
    struct pending_capture *prev, *next;
};

struct archive {
    /* Set by the caller, who also gives the lock and the condition their initialisers. */
    uint64_t max_bytes;
    /* Returns a descriptor or -errno. It is called for each capture, since someone may replace the folder. */
    int (*open_folder)(const char *folder);
    const char *folder;
    /* Called on the archive's thread with 0 or a negative errno, which is -EFBIG past `max_bytes`. */
    void (*done)(void *context, const struct pending_capture *capture, int result);
    void *context;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread;
    bool closing;
    struct pending_capture *queue;
    size_t queued;
    uint64_t queued_bytes;
};

/* Whether so much waits that a capture which can be made later should be. */
bool archive_is_busy(struct archive *archive);
/* Takes over the capture's descriptor. Returns 0, or -ENOBUFS if far too much waits, or another -errno. */
int archive_send(struct archive *archive, const struct pending_capture *capture);
/* Waits some seconds for what is queued. Returns how many captures were not written by then; the thread then
 * still uses the archive. */
size_t archive_close(struct archive *archive);
