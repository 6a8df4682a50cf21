/* What a trace has seen of one process's memory: the last sample in full, the parts over time, and what
 * happened when it ran out. */
#pragma once

#include "analysis/memory/account.h"

#define MEMORY_POINTS 512
#define FEW_MEMORY_POINTS 32
#define MAX_LARGE_MAPPINGS (AREA_COUNT * LARGEST_OF_AN_AREA)

/* What can grow: each part, and then each of the container's charges. */
#define GROWER_COUNT (PART_COUNT + CHARGE_COUNT)
#define GROWER_OF(charge) (PART_COUNT + (charge))
#define NO_GROWER GROWER_COUNT

struct memory_point {
    uint64_t time_ns;
    uint64_t limit_bytes;
    uint64_t held_bytes; /* what counts against that, or without a limit against the machine's memory */
    uint64_t bytes[GROWER_COUNT];
    uint64_t swapped_bytes[PART_COUNT];
};

/* What had grown most when memory ran out. */
struct culprit {
    uint32_t grower; /* NO_GROWER if the samples do not tell */
    uint64_t grown_bytes;
    uint64_t span_ns;
    uint64_t unseen_bytes; /* that came after the last sample */
};

struct oom_kill {
    bool is_known;
    uint64_t time_ns;
    uint64_t limit_bytes; /* 0 if the machine was full */
    struct culprit culprit;
};

struct oom_exceptions {
    uint64_t count;
    /* Of the last. */
    uint64_t time_ns;
    struct gc_figures gc;
    struct account before; /* which knows no part if there was no sample */
    uint64_t before_ns;
    struct culprit culprit;
};

struct large_mappings {
    GROWING(struct large_mapping, list);
};

/* A zeroed one is empty. */
struct memory_log {
    uint64_t samples;
    struct memory_sample sample;
    struct account account;
    struct {
        uint64_t spare_bytes;
        uint64_t waiting_for_finalizer;
    } earlier;    /* of the sample before the last, or of the only one */
    char *cgroup; /* these two are NULL if there is none */
    char *allocator;
    struct large_mappings largest;
    struct large_mappings coming; /* for the next sample */
    uint64_t peak_resident_bytes;
    GROWING(struct memory_point, points);
    struct oom_kill kill;
    struct oom_exceptions exceptions;
};

/* For each event. It keeps no more than `max_points`. Returns 0 or -ENOMEM. */
int memory_log_take(struct memory_log *log, const struct event *event, size_t max_points);
void memory_log_free(struct memory_log *log);

const char *grower_name(uint32_t grower);
