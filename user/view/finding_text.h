/* A finding's evidence in words. */
#pragma once

#include "analysis/advice/findings.h"

/* Its sentence with its figures in it, for the caller to free; or NULL without memory. It can hold text from
 * the target. */
char *finding_text(const struct finding *finding);
