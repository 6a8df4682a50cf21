/* A trace's link to the probe library in one process: the control channel, the counters that BPF keeps for
 * the process, and its records on their way to the sink. */
#pragma once

#include "clr/enums.h"
#include "gctrace/control.h"
#include "source/bpf/kernel.h"
#include "source/evidence/pause_records.h"
#include "source/memory/sampler.h"
#include "source/usdt/control_socket.h"
#include "source/usdt/order.h"
#include "source/usdt/settings.h"
#include "target/container.h"

/* Something that the library does for this trace, and that is of little use with a hole. */
struct job {
    uint64_t lost_before;
    uint32_t outcome;
    bool ended; /* and the sink has not been told yet */
};

struct link {
    struct kernel *kernel;
    struct attachment *attachment;
    struct mapping_probes mapping_probes;
    struct proc proc;
    struct container container;
    int fd;
    struct target_slot *slot;
    struct order order;
    struct pause_records pauses;
    struct sampler sampler;
    struct settings_question settings;
    char *command;
    char *name;

    uint32_t flags;
    uint32_t serial; /* of the state that was sent last */
    struct provider_state sent[PROVIDER_COUNT];
    uint16_t runtime_version[3];
    struct provider_state told;     /* the runtime provider's, as the sink knows it */
    struct staging_counts baseline; /* the library's counts when it said hello */
    uint64_t received[RING_COUNT];  /* batches */
    uint64_t lost_reported;
    uint64_t gaps; /* not reported yet */
    uint64_t gaps_ns;
    uint64_t gap_end_ns; /* on the target's clock, like the next */
    uint64_t applied_ns;
    uint64_t wall_lead_ns; /* of the wall clock over the events' times, as the sink knows it */
    uint64_t opened_ns;
    uint32_t refusal; /* the HRESULT with which the runtime would not start a session, or 0 */
    uint64_t refused_ns;

    struct job rundown;
    struct job forcing;
    uint32_t forced_number; /* that the sink has not been told of yet */
    bool awaits_forcing;    /* no event goes on before the sink knows which GC is the forced one */
    bool owes_credit;
    bool needs_mark; /* for records that did not come through the library's staging */

    bool is_silent; /* so no mark comes, and none is waited for */
    bool greeted;
    bool confirmed; /* the runtime has had a state of ours */
    bool described; /* the sink has been told of the process; no event goes before that */
    bool flushed;
    bool hung_up;
};

struct link_options {
    struct kernel *kernel;
    const struct event_sink *sink;
    struct code_readers *readers;
    struct samplers *samplers;
    uint32_t slot;
    uint32_t flags; /* STATE_* */
    bool is_silent; /* as under WANT_NO_EVENTS */
};

/* Takes over `proc`. After a failure too, call link_free. */
int link_open(struct link *link, struct proc *proc, const struct control_socket *control_socket,
              const struct link_options *options, struct error *error);
void link_free(struct link *link);

/* Sends the state to the library, if it is news. */
void link_steer(struct link *link, const struct provider_state providers[PROVIDER_COUNT]);

/* Asks for what is staged; `flushed` is set once all of it is in the rings. */
void link_request_flush(struct link *link);

/* Reads the control channel. Fails, with a message, if the library refuses the trace. */
int link_receive(struct link *link, struct error *error);

/* Whether every batch that BPF has put in the rings so far has been taken. */
bool link_has_all_batches(const struct link *link);

/* The rest return what the sink does. */

int link_take_record(struct link *link, enum ring_id ring, const struct ring_header *header,
                     struct cursor bytes);

/* Sends on what has become ready: the description of the process, ordered events, and counts of loss. */
int link_advance(struct link *link);

/* For when BPF has let go of the process and the rings are drained: sends on all that is left, and the end.
 */
int link_finish(struct link *link);
