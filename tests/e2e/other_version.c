/* Takes the place of probe/consumers.c in a probe library that claims to be of the first version. */
#include "gctrace/control.h"

#undef CONTROL_VERSION
#define CONTROL_VERSION 1

#include "probe/consumers.c" /* NOLINT(bugprone-suspicious-include) */
