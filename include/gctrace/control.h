/* SPDX-License-Identifier: MIT */
/* The control protocol between a loader and the probe library. It is private: both ends are of one version,
 * or do not talk. Only the marker in /proc/PID/maps and the first two words of CONTROL_CONNECT stay as they
 * are. */
#pragma once

#include "gctrace/batch.h"
#include "gctrace/gc_figures.h"
#include "gctrace/providers.h"

/* Raise it in each release that changes this file, batch.h or native.h. */
#define CONTROL_VERSION 5

/* The library is loaded as two profilers, whose class ids differ in the last byte: the instance's number. */
enum instance {
    INSTANCE_BASE,
    INSTANCE_EXTRA,
    INSTANCE_COUNT,
};
#define PROBE_CLSID_TEXT "{67637472-6163-4565-8070-726F6265000%d}"
#define PROBE_CLSID(instance)                                                                                \
    {                                                                                                        \
        0x72, 0x74, 0x63, 0x67, 0x63, 0x61, 0x65, 0x45, 0x80, 0x70, 0x72, 0x6f, 0x62, 0x65, 0x00, (instance) \
    }
#define HRESULT_ALREADY_LOADED 0x80131375U /* CORPROF_E_PROFILER_CANCEL_ACTIVATION */

/* The library shows itself in /proc/PID/maps as an empty memfd of this name, whatever became of its own
 * file's name: protocol version, the control socket's descriptor, and an address inside the library. */
#define MARKER_PREFIX "gctrace-probe:"
#define MARKER_FORMAT MARKER_PREFIX "v%u:fd%d:%lx"

/* Names the trace that launched a process, in hexadecimal. The process waits for that trace at start-up. */
#define TOKEN_VARIABLE "GCTRACE_TOKEN"

#define MAX_CONSUMERS 16

enum control_type {
    /* To the control socket, with the library's end of the new control channel attached. */
    CONTROL_CONNECT = 1,
    /* From a loader. */
    CONTROL_STATE = 2,
    CONTROL_FLUSH = 3,
    CONTROL_CREDIT = 4, /* the answer to CONTROL_WAITING, once the rings hold nothing of this process */
    CONTROL_NAME = 5,   /* addresses follow, whose methods the library is to find */
    CONTROL_MARK = 6,   /* the loader holds an event of its own until the next mark */
    CONTROL_ASK_GC = 7, /* for its figures; not before the finalizer thread shows that the GC has started */
    CONTROL_ASK_SETTINGS = 8, /* likewise */
    /* From the library. */
    CONTROL_HELLO = 64,
    CONTROL_FULL = 65,    /* there are MAX_CONSUMERS already */
    CONTROL_APPLIED = 66, /* the runtime has the state with this serial, or refused it with this HRESULT */
    CONTROL_FLUSHED = 67,
    CONTROL_GAP = 68,     /* the extra session was restarted, and nobody saw its events for this long */
    CONTROL_WAITING = 69, /* a window of events that must not be lost has been sent */
    CONTROL_RUNDOWN_ENDED = 70,
    CONTROL_METHOD = 71, /* in answer to CONTROL_NAME; a struct method_answer follows */
    CONTROL_NAMED = 72,  /* the end of that answer */
    CONTROL_FORCING =
        73, /* the GC with this number is the one that was asked for; none of its events has been sent */
    CONTROL_FORCING_ENDED = 74,
    CONTROL_DEFERRED = 75, /* the state waits for the end of a no-GC region; said again at each try */
    CONTROL_GC_FIGURES = 76,
    CONTROL_GC_SETTINGS = 77,
};

#define STATE_STACKS 0x1     /* walk the stack for the events that have a caller worth knowing */
#define STATE_BOUNDARIES 0x2 /* send BATCH_BOUNDARY */
#define STATE_COLLECT 0x4    /* force one full GC, once the state is in force */
#define STATE_WALK 0x8       /* and send its walk of the heap to this loader alone, at its pace */
/* Random sampling silences ticks for every tool. With these, its keyword only lets the samples through. */
#define STATE_FOLLOW_RANDOM 0x10 /* sample at random while another tool does */
#define STATE_BREAK_CYCLES 0x20  /* and once ticks repeat, while nobody else may want them */
#define STATE_NATIVE 0x40        /* sample native allocations */

/* How much more memory the process can take. */
struct room {
    __u64 bytes;
    __u64 known; /* if not, there may be any less */
};

struct gc_setting_values {
    __u64 known; /* a bit for each */
    __u64 values[GC_SETTING_COUNT];
};

struct control_message {
    __u32 type;
    __u32 version;
    union {
        struct {
            __u64 token;
        } request;
        struct {
            __u32 serial;
            __u32 flags;
            struct provider_state providers[PROVIDER_COUNT];
            __u32 window_bytes; /* what may be sent on one credit */
            struct room room;   /* for a rundown */
        } state;
        struct {
            struct staging_counts counts;
            __u16 runtime_version[3];
        } hello;
        struct {
            __u32 serial;
            __u32 hresult;
            __u64 time_ns; /* on the target's clock, like a gap's end */
        } applied;
        struct {
            __u64 duration_ns;
            __u64 end_ns;
        } gap;
        struct {
            __u32 outcome;
        } ended;
        struct {
            __u32 number;
        } forcing;
        struct gc_figures figures;
        struct gc_setting_values settings;
    };
};

#define MAX_NAMED_ADDRESSES 64

/* The two messages that something follows. It starts right after `version`. */
struct control_addresses {
    __u32 type;
    __u32 version;
    __u64 addresses[MAX_NAMED_ADDRESSES]; /* 0 where unused */
    __u64 alive_ns;                       /* on the target's clock: the code ran after this */
};

struct control_method {
    __u32 type;
    __u32 version;
    __u8 payload[4096]; /* as much of it as fits */
};

/* What a CONTROL_METHOD says of one body of JIT-compiled code. The name follows, with its owner's, to the end
 * of the message. It is empty if there is none to be had. */
struct method_answer {
    __u64 address;
    __u32 size;
    __u16 lasting; /* the code is never unloaded */
    __u16 utf16;   /* else the name is UTF-8 */
    __u8 prologue[32];
    __u64 frame_bytes; /* which the prologue does not always tell */
};

/* The largest comes first, so that an initialiser zeroes all of it. */
union control_any {
    struct control_method method;
    struct control_addresses addresses;
    struct control_message message;
};

/* The part of one provider's state that the extra session must give. The base session gives the runtime
 * provider's GC_STATE, and is never restarted while anyone wants it. */
static inline struct provider_state extra_session_share(const struct provider_state providers[PROVIDER_COUNT],
                                                        enum provider provider)
{
    struct provider_state share = providers[provider];

    if (provider == PROVIDER_RUNTIME && gives_gc_events(providers) &&
        provider_level(&share) == LEVEL_INFORMATIONAL) {
        share.keywords &= ~KEYWORD_GC;
        share.enabled = share.keywords != 0;
    }
    /* The runtime sends no rundown to a profiler's session. */
    if (provider == PROVIDER_RUNDOWN)
        share.enabled = 0;
    return share;
}

static inline bool needs_extra_session(const struct provider_state providers[PROVIDER_COUNT])
{
    bool needed = false;

    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        needed |= extra_session_share(providers, provider).enabled != 0;
    return needed;
}
