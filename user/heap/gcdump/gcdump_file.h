/* The parts of a .gcdump file, where they lie in it. */
#pragma once

#include "heap/gcdump/gcdump.h"

struct dumped_type {
    struct cursor name;
    struct cursor module;
    uint32_t bytes; /* of those of its nodes that do not say */
};

struct gcdump_file {
    uint32_t root;
    GROWING(struct dumped_type, types);
    uint32_t node_count;
    struct cursor offsets; /* of each node in `nodes` */
    struct cursor nodes;
    struct cursor addresses;
    float multiplier;          /* of a sample: how many objects a node stands for */
    struct cursor multipliers; /* or for each type */
};

/* It also gives the graph its ranges. Returns 0 or -errno. After that too, free the types. */
int gcdump_file_read(struct gcdump_file *dump, struct cursor file, struct heap_graph *graph,
                     struct gcdump_process *process, struct error *error);
