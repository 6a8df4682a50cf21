/* The few places where memory piles up, or where it has grown since an older snapshot.
 *
 * On a path from a root, a pile starts where few objects lead to many. So each step's bytes go to the nearest
 * step at or before it that has few objects, or in a comparison has gained few. The piles of one owner's
 * field are one suspect. */
#pragma once

#include "heap/owners.h"
#include "heap/snapshot.h"
#include "heap/suspects/known_leaks.h"

#define MAX_SUSPECTS 5
#define MAX_CONTENTS 3
#define MAX_PIN_STACKS 3

/* In a comparison, the signed numbers are what was gained. */
struct suspect {
    char *owner;
    struct owned_path path; /* it goes on into the pile, along what is largest */
    size_t pile;            /* the index of that step */
    uint64_t retained_bytes;
    uint64_t shared_bytes; /* of those, what is also reached in other ways */
    int64_t bytes;
    int64_t count; /* of the items of the pile */
    int64_t pinned;
    uint64_t gap_bytes; /* that all its pinned objects keep free */
    int64_t weight;     /* its bytes, with the free space that came with them */
    int64_t unloaded;
    bool existed;
    struct content {
        const struct heap_type *type;
        int64_t count;
        int64_t bytes;
    } contents[MAX_CONTENTS];      /* the largest first; those that are unused have no type */
    const struct known_leak *leak; /* NULL if it is none */
    struct pin_stack {
        const char *frames;
        uint64_t count;
    } pin_stacks[MAX_PIN_STACKS]; /* likewise */
};

/* A zeroed struct is empty. */
struct suspects {
    struct suspect items[MAX_SUSPECTS]; /* the largest first */
    size_t count;
    bool are_of_growth;
    struct map type_owners; /* in a comparison: a type's name -> the step at which it grew most */
};

/* Of a complete snapshot. `older` is NULL, or has the same `lacks`. Returns 0 or -ENOMEM. */
int suspects_find(struct suspects *suspects, const struct snapshot *snapshot, const struct snapshot *older);
void suspects_free(struct suspects *suspects);

/* The owner under which a type grew most, for the caller to free; or NULL. */
char *suspects_owner_of_type(const struct suspects *suspects, const char *type_name);

static inline const char *suspect_type_name(const struct suspect *suspect)
{
    return suspect->path.steps[suspect->path.owned]->name;
}
