/* The leaks that have a name, how each is known, and its remedy. */
#pragma once

#include "heap/heap_types.h"

struct suspect;

/* Set the first three, and leave the rest zeroed. */
struct leak_signs {
    const struct suspect *suspect;
    const struct heap_graph *graph;
    bool grew;

    int64_t timers;
    int64_t registrations;
};

struct known_leak {
    const char *name;
    const char *title;
    const char *remedy;
    bool (*fits)(const struct leak_signs *signs);
};

/* For each type that the suspect holds. */
void known_leaks_note(struct leak_signs *signs, const struct heap_type *type, int64_t count);

/* NULL if it is none, or if no root leads to it. */
const struct known_leak *known_leak_of(const struct leak_signs *signs);

/* For a leak into a list of the framework's, the user's class that is in it: for the caller to free, or NULL.
 */
char *known_leak_owner(const struct leak_signs *signs, const struct known_leak *leak);
