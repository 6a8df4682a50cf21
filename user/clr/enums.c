#include "clr/enums.h"

ENUM_NAMES(gc_reason_names, "AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
           "OutOfSpaceLOH", "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting",
           "LowMemoryHost", "PMFullGC", "LowMemoryHostBlocking", "BgcTuningSOH", "BgcTuningLOH",
           "BgcStepping", "InducedAggressive");
ENUM_NAMES(gc_type_names, "NonConcurrentGC", "BackgroundGC", "ForegroundGC");
ENUM_NAMES(gc_kind_names, "blocking", "background", "foreground");
ENUM_NAMES(suspend_reason_names, "SuspendOther", "SuspendForGC", "SuspendForAppDomainShutdown",
           "SuspendForCodePitching", "SuspendForShutdown", "SuspendForDebugger", "SuspendForGCPrep",
           "SuspendForDebuggerSweep");
ENUM_NAMES(mark_root_names, "Stack", "FinalizeQueue", "Handles", "Older", "SizedRef", "Overflow",
           "DependentHandles", "NewFinalizeQueue", "Steal", "BackgroundRoots");
ENUM_NAMES(pause_mode_names, "Batch", "Interactive", "LowLatency", "SustainedLowLatency", "NoGC");
ENUM_NAMES(allocation_kind_names, "Small", "Large", "Pinned");
ENUM_NAMES(handle_kind_names, "WeakShort", "WeakLong", "Strong", "Pinned", "Variable", "RefCounted",
           "Dependent", "AsyncPinned", "SizedRef", "WeakNativeCom", "WeakInteriorPointer");
ENUM_NAMES(generation_names, "gen0", "gen1", "gen2", "loh", "poh");
ENUM_NAMES(gc_mode_names, "unknown", "workstation", "server");
ENUM_NAMES(setting_source_names, "absent", "unknown", "default", "environment", "runtimeconfig", "container");
ENUM_NAMES(job_outcome_names, "complete", "incomplete", "refused", "in-no-gc-region", "no-room");
ENUM_NAMES(heap_names, "small", "large", "pinned", "native");
ENUM_NAMES(native_function_names, "malloc", "calloc", "realloc", "reallocarray", "posix_memalign",
           "aligned_alloc", "memalign", "valloc", "pvalloc", "strdup", "strndup", "new", "mmap");
ENUM_NAMES(tail_names, "complete", "killed", "unanswered", "cut");
ENUM_NAMES(evidence_names, "boundaries", "scheduler", "throttling", "reclaim", "signals");
ENUM_NAMES(pause_phase_names, "suspending", "collecting", "restarting");
ENUM_NAMES(thread_state_names, "sleeping", "blocked", "running", "waiting", "faulting", "reclaiming",
           "throttled");
