/* Finds the type that someone means: by the runtime's name or C#'s, with or without namespaces, in any letter
 * case. */
#pragma once

#include "base/error.h"
#include "heap/snapshot.h"

/* NULL, with a message, if no type fits, or several fit equally well. */
const struct heap_type *type_query(const struct snapshot *snapshot, const char *query, struct error *error);
