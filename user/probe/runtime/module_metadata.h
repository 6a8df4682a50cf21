/* A module's metadata, read where its image lies in memory. The runtime's own interface to it would convert
 * it to a larger and slower form for good. */
#pragma once

#include "probe/runtime/code_info.h"
#include "symbols/ecma.h"

/* False for a module without an image, as Reflection.Emit makes. The result lasts as long as the module. */
bool module_metadata_open(struct com_object *info, uintptr_t module, struct ecma *ecma);
