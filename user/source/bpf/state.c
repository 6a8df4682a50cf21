#include "source/bpf/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Reads up to `*count` entries of a hash map in one call. */
static bool read_all(int fd, void *keys, void *values, uint32_t *count)
{
    uint32_t position;

    if (!bpf_map_lookup_batch(fd, NULL, &position, keys, values, count, NULL) || errno == ENOENT)
        return true;
    *count = 0;
    return false;
}

bool state_read(const struct trace_maps *maps, struct state_snapshot *snapshot)
{
    snapshot->count = STATE_ENTRIES;
    return read_all(maps->fds[MAP_STATE], snapshot->keys, snapshot->values, &snapshot->count);
}

static void overlay(const struct state_snapshot *snapshot, uint32_t pid, struct provider_state *providers)
{
    for (uint32_t i = 0; i < snapshot->count; i++)
        if (snapshot->keys[i].pid == pid && snapshot->keys[i].provider < PROVIDER_COUNT)
            providers[snapshot->keys[i].provider] = snapshot->values[i];
}

void state_of_target(const struct state_snapshot *snapshot, uint32_t pid,
                     struct provider_state providers[PROVIDER_COUNT])
{
    memset(providers, 0, PROVIDER_COUNT * sizeof(*providers));
    overlay(snapshot, 0, providers);
    overlay(snapshot, pid, providers);
}

int state_write(const struct trace_maps *maps, uint32_t pid, enum provider provider,
                const struct provider_state *state, struct error *error)
{
    struct state_key key = {.pid = pid, .provider = provider};
    struct state_snapshot snapshot;

    if (bpf_map_update_elem(maps->fds[MAP_STATE], &key, state, BPF_ANY)) {
        if (errno == E2BIG)
            return fail(
                error, E2BIG,
                "trace %u holds %d provider states, which is the limit: set one for all its targets by "
                "leaving out -p",
                maps->id, STATE_ENTRIES);
        return fail(error, errno, "cannot write the provider state of trace %u: %m", maps->id);
    }
    if (pid || !state_read(maps, &snapshot))
        return 0;
    for (uint32_t i = 0; i < snapshot.count; i++)
        if (snapshot.keys[i].pid && snapshot.keys[i].provider == provider)
            bpf_map_delete_elem(maps->fds[MAP_STATE], &snapshot.keys[i]);
    return 0;
}

void state_forget(const struct trace_maps *maps, uint32_t pid)
{
    for (struct state_key key = {.pid = pid}; key.provider < PROVIDER_COUNT; key.provider++)
        bpf_map_delete_elem(maps->fds[MAP_STATE], &key);
}

static int compare_pids(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

size_t state_list_targets(const struct trace_maps *maps, uint32_t pids[MAX_TARGETS])
{
    uint32_t slots[MAX_TARGETS];
    uint32_t count = MAX_TARGETS;

    read_all(maps->fds[MAP_TARGETS], pids, slots, &count);
    qsort(pids, count, sizeof(*pids), compare_pids);
    return count;
}

bool state_read_slot(const struct trace_maps *maps, uint32_t pid, struct target_slot *slot)
{
    uint32_t index;

    return !bpf_map_lookup_elem(maps->fds[MAP_TARGETS], &pid, &index) &&
           !bpf_map_lookup_elem(maps->fds[MAP_SLOTS], &index, slot);
}
