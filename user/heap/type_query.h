/* Finds the type that someone means: by the runtime's name or C#'s, with or without namespaces, in any letter
 * case. A star stands for any text or any type, unless it fits as a pointer's. */
#pragma once

#include "base/error.h"
#include "heap/snapshot.h"

/* Sets `selected` in what fits best, and returns how many types that is. 0, with a message, if none fits, or
 * without a star several fit equally well. */
size_t type_query(struct snapshot *snapshot, const char *text, struct error *error);

/* How well one name fits: 0 if not at all, and the more the better. */
unsigned type_query_fit(const char *text, const char *name);
