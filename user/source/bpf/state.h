/* Provider state in a trace's BPF map, which is its one source, and what the maps say of each target. */
#pragma once

#include "source/bpf/pins.h"

/* The whole state map at one moment. */
struct state_snapshot {
    uint32_t count;
    struct state_key keys[STATE_ENTRIES];
    struct provider_state values[STATE_ENTRIES];
};

bool state_read(const struct trace_maps *maps, struct state_snapshot *snapshot);

/* What holds for a target: its own entries, or else the defaults, which are those of pid 0. */
void state_of_target(const struct state_snapshot *snapshot, uint32_t pid,
                     struct provider_state providers[PROVIDER_COUNT]);

/* Replaces a provider's state for one target, or with pid 0 for all targets, present and future. */
int state_write(const struct trace_maps *maps, uint32_t pid, enum provider provider,
                const struct provider_state *state, struct error *error);

/* Removes the entries of a target that has gone, before its pid is reused. */
void state_forget(const struct trace_maps *maps, uint32_t pid);

/* Stores the pids of the trace's targets, in order, and returns how many there are. */
size_t state_list_targets(const struct trace_maps *maps, uint32_t pids[MAX_TARGETS]);

/* False if the process is no target of this trace. */
bool state_read_slot(const struct trace_maps *maps, uint32_t pid, struct target_slot *slot);
