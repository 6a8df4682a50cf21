/* Provider specifications, `Name[:Keywords[:Level]]` separated by commas, as dotnet-trace takes them and with
 * short names for providers, keywords and levels besides. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "gctrace/providers.h"

/* Merges what the text names into `providers`. Keywords that are left out mean the provider's GC events, or
 * the usual rundown; a level that is left out means informational. */
int spec_parse(const char *text, struct provider_state providers[PROVIDER_COUNT], struct error *error);

/* Parses a comma-separated list of provider names alone. */
int spec_parse_names(const char *text, bool named[PROVIDER_COUNT], struct error *error);

const char *spec_short_name(enum provider provider);

/* Writes an enabled state as a specification that parses back to it. */
void spec_print(FILE *out, enum provider provider, const struct provider_state *state);

/* A list of the GC's heaps, such as "large, poh", as a bit for each `enum heap`. It cuts up the text. */
int spec_parse_heaps(char *text, uint32_t *heaps, struct error *error);
