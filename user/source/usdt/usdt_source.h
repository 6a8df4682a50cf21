/* The source that traces running processes through the probe library's USDT probes and BPF. */
#pragma once

#include "source/source.h"

extern const struct source_type usdt_source_type;
