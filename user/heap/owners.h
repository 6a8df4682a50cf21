/* Whose the objects at the end of a path are: the nearest class of the user's own, with the field that leads
 * on. */
#pragma once

#include "heap/holders.h"

/* With no more objects than this, a type or a step stands for those objects and not for a crowd. */
#define FEW_OBJECTS 3

struct owned_path {
    const struct root_group *root;
    /* They are those of two paths if the owner is not on the objects' own. */
    const struct path_step *steps[2 * MAX_PATH_STEPS + 1];
    const char *fields[2 * MAX_PATH_STEPS + 1]; /* by which each step is reached */
    size_t count;
    size_t owned;  /* the first step after the owner; 0 if that is the root */
    bool is_users; /* else the owner is the nearest of the framework's classes that is no collection */
};

/* Fills in the steps' referrers. The types must have their counts. */
void owners_note_referrers(const struct holders *holders, const struct heap_graph *graph,
                           const struct heap_types *types);

/* For the path to `end`. The owner is `place`, which is a step of that path, or lies before it. */
void owners_find(struct owned_path *path, const struct path_step *place, const struct path_step *end);

/* Class.field, or the root's name, which can be empty. The caller frees it. NULL without memory. */
char *owner_name(const struct owned_path *path);
