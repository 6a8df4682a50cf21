/* Gathers records into batches, so that one trap into the kernel carries many events. Any thread may add or
 * flush at any time, and none ever waits for another: the last one to leave a sealed buffer sends it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "gctrace/batch.h"

#define STAGING_BUFFERS 64
/* More than a thread waits for its turn under the usual CPU quota. */
#define FLUSH_PATIENCE_MS 250

/* What the records of a batch have in common. */
struct staging_key {
    uint64_t keywords;
    uint64_t consumer; /* 0 for all */
    uint8_t provider;
    uint8_t level;
};

struct staging_buffer {
    _Alignas(64) _Atomic uint64_t state;
    _Atomic uint64_t keywords;
    _Atomic uint64_t consumer;
    _Atomic uint32_t provider_and_level;
    _Atomic uint64_t opened_ns; /* no record in it is older */
};

struct staging {
    struct staging_buffer buffers[STAGING_BUFFERS];
    _Atomic uint32_t buffers_used; /* those from here on have never been taken */
    uint8_t *memory;
    void (*send)(const void *batch);
    _Atomic uint64_t sent;
    _Atomic uint64_t dropped;
    _Atomic uint64_t settled; /* sent plus dropped, as of the last mark that left nothing staged */
    _Atomic uint32_t filled;
    _Atomic uint64_t held_ns; /* while it is not 0, no watermark passes it */
};

/* Pages are touched only as buffers fill. `send` is given each batch and each mark. */
bool staging_init(struct staging *staging, void (*send)(const void *batch));

/* Stamps the record with the time, and stages it with its frames and payload, or counts it as dropped. */
void staging_add(struct staging *staging, struct staging_key key, struct record *record,
                 const uint64_t *frames, const void *payload);

/* Sends what is staged, then a mark with these flags; or nothing, if there is no news and no flag. */
void staging_flush(struct staging *staging, uint8_t mark_flags);

/* Flushes until all that was staged before the call has been sent, which waits for any thread that is in the
 * middle of a record. False if that takes too long. */
bool staging_flush_all(struct staging *staging, unsigned patience_ms);

struct staging_counts staging_counts(struct staging *staging);

/* Gives the pages of idle buffers back to the system. */
void staging_trim(struct staging *staging);
