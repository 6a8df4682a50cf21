#include "source/refusals.h"

#include <errno.h>

#include "base/util.h"
#include "target/proc.h"

#define FIRST_WAIT_NS NS_PER_S
#define LONGEST_WAIT_NS (60 * NS_PER_S)

struct refusal {
    pid_t pid;
    int result;
    uint64_t start_ticks; /* tells it from a later process with its id */
    uint64_t wait_ns;
    uint64_t due_ns;
};

/* 0 if there is no such process. */
static uint64_t start_ticks_of(pid_t pid)
{
    SCOPED_PROC struct proc proc;

    return proc_open(&proc, pid, &(struct error){0}) ? 0 : proc.start_ticks;
}

bool refusals_add(struct refusals *refusals, pid_t pid, int result)
{
    uint64_t start_ticks = start_ticks_of(pid);
    bool lasts = result == -ENOTSUP || result == -EPERM || result == -ECANCELED;
    struct refusal *refusal = start_ticks ? map_get(&refusals->by_pid, pid, sizeof(*refusal)) : NULL;
    bool news;

    if (!refusal) {
        refusals->missed += result != -ECANCELED && !map_find(&refusals->by_pid, pid);
        return true;
    }
    news = refusal->start_ticks != start_ticks;
    refusal->pid = pid;
    refusal->result = result;
    refusal->start_ticks = start_ticks;
    refusal->wait_ns = news ? FIRST_WAIT_NS : min_u64(2 * refusal->wait_ns, LONGEST_WAIT_NS);
    refusal->due_ns = lasts ? UINT64_MAX : monotonic_ns() + refusal->wait_ns;
    return news;
}

void refusals_remove(struct refusals *refusals, pid_t pid)
{
    struct refusal *refusal = map_find(&refusals->by_pid, pid);

    if (refusal)
        map_remove(&refusals->by_pid, refusal);
}

/* For want of descriptors, say, it may not be known. */
static bool has_gone(const struct refusal *refusal)
{
    SCOPED_PROC struct proc proc;
    int result = proc_open(&proc, refusal->pid, &(struct error){0});

    return result ? result == -ESRCH || result == -EINVAL : proc.start_ticks != refusal->start_ticks;
}

void refusals_review(struct refusals *refusals, void (*retry)(void *context, pid_t pid), void *context)
{
    for (struct refusal *next, *refusal = map_first(&refusals->by_pid); refusal; refusal = next) {
        next = map_next(refusal);
        if (has_gone(refusal)) {
            refusals->missed += refusal->due_ns != UINT64_MAX && refusal->wait_ns == FIRST_WAIT_NS;
            map_remove(&refusals->by_pid, refusal);
        } else if (monotonic_ns() >= refusal->due_ns) {
            retry(context, refusal->pid);
        }
    }
}

size_t refusals_opted_out(const struct refusals *refusals)
{
    const struct refusal *refusal;
    size_t count = 0;

    map_for_each (&refusals->by_pid, refusal)
        count += refusal->result == -ECANCELED;
    return count;
}

void refusals_free(struct refusals *refusals)
{
    map_clear(&refusals->by_pid, NULL);
}
