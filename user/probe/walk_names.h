/* Adds to a walk of the heap the names of its types, and its static fields with their classes. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "clr/payloads.h"
#include "probe/pacing.h"
#include "probe/runtime/unloads.h"

#define RECENT_TYPES 1024

struct walked_runtime {
    struct com_object *info;
    unsigned major;
    struct unloads *unloads;
};

/* A zeroed struct is ready. */
struct walk_names {
    struct map types;
    struct map modules;
    uint64_t recent_types[RECENT_TYPES];
    uint64_t domain;
    GROWING(uintptr_t, threads);
};

/* For just before the GC: lists the modules and threads. It waits while the process is paused. */
void walk_names_prepare(struct walk_names *names, const struct walked_runtime *runtime);

/* For each event of the walk. */
void walk_names_note(struct walk_names *names, uint32_t key, struct payload payload);

/* For the GC's end, before its pause ends: each type then has a living object, so none can be unloaded. */
void walk_names_send(struct walk_names *names, const struct walked_runtime *runtime, struct pacing *pacing,
                     uint32_t tid);

void walk_names_clear(struct walk_names *names);
