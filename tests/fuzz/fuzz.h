/* What the fuzz targets share. Each file fuzz_NAME.c is one target, and seeds.py gives it real input to start
 * from. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "analysis/analysis.h"
#include "source/usdt/link.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define EXPECT(condition)                                             \
    do {                                                              \
        if (!(condition)) {                                           \
            fprintf(stderr, "expected, but false: " #condition "\n"); \
            abort();                                                  \
        }                                                             \
    } while (0)

/* A file with just those bytes, open at its start. The caller closes it. */
int file_of(const void *bytes, size_t size);
/* Takes text, and checks that it is UTF-8 with no control character but the line feed. */
FILE *checked_output(void);

/* Runs a source into the analysis, with every output that a command can have. */
void through_every_output(bool live_allocations, void (*source)(const struct event_sink *sink, void *context),
                          void *context);

/* A link to a process that has said hello, without a kernel behind it. */
struct lone_link {
    struct link link;
    struct kernel kernel;
    struct target_slot slot;
    struct code_readers readers;
};

void lone_link_open(struct lone_link *lone, const struct event_sink *sink, int channel);

struct snapshot;
struct process_result;

/* For a snapshot as its loader has left it. */
void through_every_heap_output(struct snapshot *snapshot, const struct process_result *process);
