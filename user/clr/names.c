#include "clr/names.h"

#include "base/util.h"

#define NAMES(set, ...)                                    \
    static const char *const set##_list[] = {__VA_ARGS__}; \
    const struct names set##_names = {set##_list, ARRAY_SIZE(set##_list)}

NAMES(gc_reason, "AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
      "OutOfSpaceLOH", "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting",
      "LowMemoryHost", "PMFullGC", "LowMemoryHostBlocking", "BgcTuningSOH", "BgcTuningLOH", "BgcStepping",
      "InducedAggressive");
NAMES(gc_type, "NonConcurrentGC", "BackgroundGC", "ForegroundGC");
NAMES(gc_kind, "blocking", "background", "foreground");
NAMES(suspend_reason, "SuspendOther", "SuspendForGC", "SuspendForAppDomainShutdown", "SuspendForCodePitching",
      "SuspendForShutdown", "SuspendForDebugger", "SuspendForGCPrep", "SuspendForDebuggerSweep");
NAMES(mark_root, "Stack", "FinalizeQueue", "Handles", "Older", "SizedRef", "Overflow", "DependentHandles",
      "NewFinalizeQueue", "Steal", "BackgroundRoots");
NAMES(pause_mode, "Batch", "Interactive", "LowLatency", "SustainedLowLatency", "NoGC");
NAMES(allocation_kind, "Small", "Large", "Pinned");
NAMES(handle_kind, "WeakShort", "WeakLong", "Strong", "Pinned", "Variable", "RefCounted", "Dependent",
      "AsyncPinned", "SizedRef", "WeakNativeCom", "WeakInteriorPointer");
NAMES(generation, "gen0", "gen1", "gen2", "loh", "poh");
NAMES(gc_mode, "unknown", "workstation", "server");
NAMES(rundown_outcome, "complete", "incomplete", "refused");
NAMES(heap, "small", "large", "pinned");
NAMES(tail, "complete", "killed", "unanswered", "cut");
