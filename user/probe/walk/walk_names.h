/* Adds to a walk of the heap the names that it lacks: of types, of fields, of statics with their classes, and
 * of the threads and methods that hold roots. */
#pragma once

#include "base/map.h"
#include "probe/runtime/unloads.h"
#include "probe/walk/stack_roots.h"

#define RECENT_TYPES 1024

struct walked_runtime {
    struct com_object *info;
    unsigned major;
    struct unloads *unloads;
    struct threads *threads;
};

/* Set the runtime and the sender, and leave the rest zeroed. */
struct walk_names {
    struct walked_runtime runtime;
    struct walk_sender sender;

    struct map types; /* -> struct reference_slots */
    struct map modules;
    struct {
        uint64_t type;
        const struct reference_slots *slots;
    } recent[RECENT_TYPES];
    uint32_t edges; /* of the objects so far */
    uint64_t domain;
    struct stack_roots roots;
};

/* For just before the GC: lists the modules and threads. It waits while the process is paused. */
void walk_names_prepare(struct walk_names *names);

/* For each event of the walk. */
void walk_names_note(struct walk_names *names, uint32_t key, struct payload payload);

/* For the GC's end, before its pause ends: each type then has a living object, so none can be unloaded. */
void walk_names_send(struct walk_names *names);

void walk_names_clear(struct walk_names *names);
