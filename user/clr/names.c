#include "clr/names.h"

NAMES(gc_reason_names, "AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
      "OutOfSpaceLOH", "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting",
      "LowMemoryHost", "PMFullGC", "LowMemoryHostBlocking", "BgcTuningSOH", "BgcTuningLOH", "BgcStepping",
      "InducedAggressive");
NAMES(gc_type_names, "NonConcurrentGC", "BackgroundGC", "ForegroundGC");
NAMES(gc_kind_names, "blocking", "background", "foreground");
NAMES(suspend_reason_names, "SuspendOther", "SuspendForGC", "SuspendForAppDomainShutdown",
      "SuspendForCodePitching", "SuspendForShutdown", "SuspendForDebugger", "SuspendForGCPrep",
      "SuspendForDebuggerSweep");
NAMES(mark_root_names, "Stack", "FinalizeQueue", "Handles", "Older", "SizedRef", "Overflow",
      "DependentHandles", "NewFinalizeQueue", "Steal", "BackgroundRoots");
NAMES(pause_mode_names, "Batch", "Interactive", "LowLatency", "SustainedLowLatency", "NoGC");
NAMES(allocation_kind_names, "Small", "Large", "Pinned");
NAMES(handle_kind_names, "WeakShort", "WeakLong", "Strong", "Pinned", "Variable", "RefCounted", "Dependent",
      "AsyncPinned", "SizedRef", "WeakNativeCom", "WeakInteriorPointer");
NAMES(generation_names, "gen0", "gen1", "gen2", "loh", "poh");
NAMES(gc_mode_names, "unknown", "workstation", "server");
NAMES(job_outcome_names, "complete", "incomplete", "refused", "in-no-gc-region", "no-room");
NAMES(heap_names, "small", "large", "pinned");
NAMES(tail_names, "complete", "killed", "unanswered", "cut");
NAMES(evidence_names, "boundaries", "scheduler", "throttling", "reclaim", "signals");
NAMES(pause_phase_names, "suspending", "collecting", "restarting");
NAMES(thread_state_names, "sleeping", "blocked", "running", "waiting", "faulting", "reclaiming", "throttled");
