/* The processes of a trace, each on its way from being named, through the loading of the library, to a link.
 */
#pragma once

#include "source/bpf/state.h"
#include "source/eventpipe/unlinked.h"
#include "source/refusals.h"
#include "source/source.h"
#include "source/usdt/link.h"
#include "source/usdt/load.h"

struct tracee {
    struct tracee *prev, *next;
    /* Until these times it is left alone, in a trace of very many processes. News ends the first. */
    uint64_t advance_ns;
    uint64_t check_ns;
    pid_t pid;
    uint32_t slot;
    bool asked_for;     /* by name, and not merely found */
    bool lacks_library; /* so it is queued for a load, and not for a look at whether it has it */
    enum {
        TRACEE_QUEUED,
        TRACEE_LOADING,
        TRACEE_UNLINKED,
        TRACEE_UNLINKED_LEAVING,
        TRACEE_LINKED,
        TRACEE_LEAVING
    } stage;
    struct child_job job;
    struct link link;
    struct unlinked unlinked;
    bool told_of_sampling; /* that it has failed */
};

struct tracees {
    const struct source_options *options;
    struct kernel *kernel;
    int epoll; /* where their descriptors are watched, each with its struct tracee as data */
    struct state_snapshot state;
    struct tracee *list;
    struct tracee *by_slot[MAX_TARGETS];
    uint32_t next_slot;
    size_t count;
    struct refusals refusals; /* only under FOLLOW_SELECTED */
    struct code_readers readers;
    struct samplers samplers;
    GROWING(struct child_job, unreaped); /* loads that are over, but for their children */
    uint64_t swept_ns;
    uint64_t joining_since_ns; /* in this turn */
    unsigned starting;         /* sessions, as of this turn */
    bool is_out_of_time;
    bool has_backlog; /* some are left for the next turn */
};

static inline struct sampler *tracee_sampler(struct tracee *tracee)
{
    return tracee->stage >= TRACEE_LINKED ? &tracee->link.sampler : &tracee->unlinked.sampler;
}

/* When to look again at one that is linked and quiet. */
uint64_t tracees_next_look_ns(const struct tracees *tracees, const struct tracee *tracee, uint64_t now_ns);

struct tracee *tracees_find(const struct tracees *tracees, pid_t pid);

/* Does nothing for a process that is among them already. */
void tracees_add(struct tracees *tracees, pid_t pid, bool asked_for);

/* Complains of a process that was found, unless that has been done. */
void tracees_refuse(struct tracees *tracees, pid_t pid, int result, const struct error *error);
/* The same for one without the library that leaves before it has been described. */
void tracees_refuse_unlinked(struct tracees *tracees, struct tracee *tracee);
/* For when a tracee's descriptor is readable. */
void tracees_serve(struct tracees *tracees, struct tracee *tracee);

/* Goes on with the backlog. */
void tracees_begin_turn(struct tracees *tracees);

/* Starts queued loads, gives up on those who are overdue, and forwards the provider state. */
void tracees_do_timed_work(struct tracees *tracees);

/* Makes BPF let go of a tracee, or forgets at once one that has no link yet. */
void tracees_dismiss(struct tracees *tracees, struct tracee *tracee);

void tracees_remove(struct tracees *tracees, struct tracee *tracee);
/* For when all have been removed. */
void tracees_free(struct tracees *tracees);
