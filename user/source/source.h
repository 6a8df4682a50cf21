/* Where events come from. A source sends each process's events to a sink, in order of time, and nothing after
 * that knows which source it was. A live source never blocks for long, and no source prints. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"
#include "clr/event.h"
#include "target/selection.h"

#define DEFAULT_RING_BYTES (8U * 1024 * 1024)
/* For a trace that turns on no events. A large ring takes time to make. */
#define SMALL_RING_BYTES (128U * 1024)
/* With KEYWORD_MOVEMENT, one GC of a fragmented heap tells of millions of ranges at once. */
#define MOVEMENT_RING_BYTES (64U * 1024 * 1024)

/* Each sample of a native allocation comes with a copy of its stack. */
#define NATIVE_RING_BYTES (64U * 1024 * 1024)

/* What a trace can want of each process, besides its providers' events. */
enum {
    WANT_STACKS = 0x1,
    WANT_FORCED_GC = 0x2, /* one full GC, once the providers are on */
    WANT_HEAP_WALK = 0x4, /* in that GC */
    /* Random sampling silences ticks for every tool. With these, its keyword only lets the samples through.
     */
    WANT_RANDOM_WITH_OTHERS = 0x8, /* sample at random while another tool does */
    WANT_RANDOM_ON_CYCLES = 0x10,  /* and once ticks repeat, while nobody else may want them */
    WANT_NO_EVENTS = 0x20, /* none will be turned on, so no probe is attached, which takes long to undo */
    WANT_NATIVE = 0x40,    /* samples of native allocations, which need WANT_STACKS too */
};

enum follow {
    FOLLOW_NONE,     /* only the processes that are added */
    FOLLOW_CHILDREN, /* also this process's descendants, and whatever starts with the source's token */
    FOLLOW_SELECTED, /* also every .NET process that the selection takes, present and future */
};

/* How each process's memory is sampled. Growth brings samples in between. */
struct memory_sampling {
    uint64_t interval_ns; /* 0 for no samples */
    /* The interval grows so that the samples of all processes take no more than one part in this many of a
     * core. */
    uint32_t cpu_divisor;
    bool at_end;     /* take one more when the trace ends */
    bool is_the_aim; /* so a process that cannot take the probe library is sampled without it */
};

#define USUAL_MEMORY_SAMPLING \
    ((struct memory_sampling){.interval_ns = 5 * NS_PER_S, .cpu_divisor = 100, .at_end = true})

struct source_options {
    struct event_sink sink;

    /* For a file. Both stay the caller's. */
    int fd;
    const char *name; /* for messages */

    /* For running processes. */
    const char *library;
    uid_t
        trusted_uid; /* a library in a target may be this user's, root's, or that of the owner of `library` */
    struct provider_state providers[PROVIDER_COUNT];
    uint32_t wants;
    bool takes_unlinked; /* the events of a diagnostics socket will do, where the library cannot be loaded */
    bool causes;         /* gather the kernel's evidence on each pause */
    uint64_t late_stack_ns; /* and the stack of a thread that is this late to stop, if it is late at all */
    struct memory_sampling memory;
    uint32_t ring_bytes;
    uint64_t tick_ns; /* how often the rings and the state map are looked at; 0 for the default */
    enum follow follow;
    struct selection selection; /* stays the caller's */
    /* Told of each process that cannot be traced, or with pid 0 of a trouble that the trace survives. */
    void (*complain)(void *context, pid_t pid, int result, const struct error *error);
    void *complain_context;
};

struct source_counts {
    size_t targets; /* that are traced, about to be, or ending */
    size_t traced;
    size_t starting;
    /* Of the processes that the source has found by itself. */
    size_t refused;
    size_t opted_out;
    uint64_t missed; /* in all: they ended before they could be traced, or their start went unnoticed */
};

/* What `drain` returns, if not a negative errno. The last two come with a message. */
enum source_progress {
    SOURCE_GOES_ON,
    SOURCE_ENDED,
    SOURCE_CUT,     /* it stopped early */
    SOURCE_DAMAGED, /* it stopped at bytes that cannot be right */
};

/* Each kind of source has this as its first member. */
struct source {
    const struct source_type *type;
    uint64_t token; /* for the environment of a command that is launched */
};

struct source_type {
    int (*open)(struct source **opened, const struct source_options *options, struct error *error);
    /* To poll for reading. */
    int (*descriptor)(const struct source *source);
    /* Sends on the events that are ready, and does whatever else is due. */
    int (*drain)(struct source *source, struct error *error);
    /* A process whose events have not ended gets no last event. */
    void (*close)(struct source *source);

    /* Only a source of running processes has the rest. */

    /* Replaces a provider's state for one target, or with pid 0 for all. -ESRCH if there is no such target.
     */
    int (*set_provider)(struct source *source, pid_t pid, enum provider provider,
                        const struct provider_state *state, struct error *error);
    /* Begins to trace a process. The outcome comes later: as its first event, or as a complaint. */
    void (*add_process)(struct source *source, pid_t pid);
    struct source_counts (*count)(const struct source *source);
    /* Collects what the targets still hold, waiting half a second at most, and ends each one's events. */
    int (*finish)(struct source *source, struct error *error);
};

/* Opens a source that blocks and ends by itself, drains it and closes it. Returns what the last `drain` did.
 */
int source_read_all(const struct source_type *type, const struct source_options *options,
                    struct error *error);

/* For a failure of the sink, which has no message of its own. */
int source_stopped(int result, struct error *error);

/* Less than this is taken for an error of measurement. */
#define CLOCK_STEP_NS NS_PER_MS

/* What turns the monotonic clock into the wall clock, modulo 2^64. Slewing moves both alike. */
uint64_t wall_offset_ns(void);
