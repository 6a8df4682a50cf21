/* The maps of a running trace are pinned in /sys/fs/bpf/gctrace/ID, where other commands and bpftool find
 * them. The trace holds a lock on that folder, so one that was killed is known by its lock being free. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "gctrace/maps.h"

#define PINS_ROOT "/sys/fs/bpf/gctrace"

enum pinned_map {
    MAP_STATE,
    MAP_TARGETS,
    MAP_SLOTS,
    MAP_OWNER,
    MAP_COUNT,
};

struct trace_maps {
    uint32_t id; /* the kernel's id of the state map, which no other trace in any namespace has */
    int fds[MAP_COUNT];
    struct trace_owner owner;
};

uint32_t own_pid_namespace(void);

/* Sets the id and pins the maps, mounting the BPF file system if need be. Returns the lock, or -errno. */
int pins_create(struct trace_maps *maps, struct error *error);
void pins_remove(uint32_t id, int lock);

struct trace_list {
    struct trace_maps *traces;
    size_t count;
    size_t capacity;
};

/* Opens the maps of every running trace, oldest first, and removes the pins of the dead ones. */
int pins_list(struct trace_list *list, struct error *error);
void trace_list_free(struct trace_list *list);
