/* The difference between two snapshots, by type and by root. Both are matched by name, so the two must
 * have the same `lacks`. */
#pragma once

#include "heap/snapshot.h"

/* Stands for the unknown types together with those that they may be in the other snapshot. Its retained size
 * is not known. */
#define UNMATCHED_TYPES "[types that a snapshot does not name]"

struct change {
    const char *type_name; /* NULL in the change of a root, over all types */
    /* In the change of a type: the root under which it grew most, and by how much. */
    enum root_kind root_kind;
    const char *root_name;
    int64_t root_bytes;
    int64_t count;
    int64_t bytes;
    int64_t retained_bytes;
    int64_t id_count; /* of the types of that name */
    bool is_unknown;
};

/* A zeroed struct is ready. */
struct growth {
    struct map by_type;
    struct map by_root;
    struct map by_both;
    bool older_has_unknown;
    bool newer_has_unknown;
    /* From growth_finish on: those that have changed, the most grown first. */
    const struct change **types;
    size_t type_count;
    const struct change **roots;
    size_t root_count;
};

/* `sign` is -1 for the older of two complete snapshots, and 1 for the newer. Both return 0 or -ENOMEM. */
int growth_add(struct growth *growth, const struct snapshot *snapshot, int sign);
int growth_finish(struct growth *growth);
void growth_free(struct growth *growth);
