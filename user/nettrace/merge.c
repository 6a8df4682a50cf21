#include "nettrace/merge.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "clr/own_events.h"

struct held_block {
    struct held_event *events;
    struct held_event *end;
    void *memory;
    size_t size;
    size_t runs;
};

struct file_process {
    uint32_t pid;
    uint64_t last_ns;
    /* A capture's own last word, which is held back until it is known whether the file is whole. */
    struct clr_End end;
};

static void drop_reference(struct merge *merge, struct held_block *block)
{
    if (--block->runs)
        return;
    merge->held_bytes -= block->size;
    free(block->events);
    free(block->memory);
    free(block);
}

/* Sets `latest`. A process that the file does not describe first gets an empty description at the trace's
 * start. */
static int meet_process(struct merge *merge, uint32_t pid, bool describes_itself)
{
    struct file_process *process = map_find(&merge->processes, pid);
    struct event_origin at_start = {merge->sink, pid, merge->start_ns, 0};

    if (process) {
        merge->latest = process;
        return 0;
    }
    if (map_count(&merge->processes) == MAX_FILE_PROCESSES)
        return -E2BIG;
    process = merge->latest = map_get(&merge->processes, pid, sizeof(*process));
    if (!process)
        return -ENOMEM;
    *process = (struct file_process){.pid = pid, .last_ns = merge->start_ns};
    if (describes_itself)
        return 0;
    return emit_process(at_start,
                        &(struct description){.command = "", .runtime_version = "", .cpus = merge->cpus})
               ?: (merge->lost_by_any ? emit_lost(at_start, merge->lost_by_any) : 0);
}

static int lose_in_each(struct merge *merge, uint64_t count)
{
    const struct file_process *process;
    int result = 0;

    merge->lost_by_any += count;
    map_for_each (&merge->processes, process)
        if (!result)
            result = emit_lost((struct event_origin){merge->sink, process->pid, process->last_ns, 0}, count);
    return result;
}

int merge_lost(struct merge *merge, uint32_t pid, uint64_t count)
{
    if (!pid)
        return lose_in_each(merge, count);
    return meet_process(merge, pid, false)
               ?: emit_lost((struct event_origin){merge->sink, pid, merge->latest->last_ns, 0}, count);
}

static int send_on(struct merge *merge, const struct held_event *held)
{
    uint32_t key = held->type->key;
    struct event event = {
        .type = held->type,
        .pid = held->pid,
        .tid = held->tid,
        .time_ns = held->time_ns,
        .payload = {cursor_over(held->payload, held->payload_size), merge->pointer_size},
        .stack = held->stack ? *held->stack : (struct cursor){0},
    };
    int result = 0;

    if (!merge->latest || merge->latest->pid != held->pid)
        result = meet_process(merge, held->pid, key == EVENT_Process);
    if (result)
        return result;
    merge->latest->last_ns = max_u64(merge->latest->last_ns, held->time_ns);
    /* A capture has a gap in the numbers for other readers' sake, and then the count itself. */
    if (held->lost_before && key != EVENT_Lost)
        result = merge_lost(merge, held->lost_by_any ? 0 : held->pid, held->lost_before);
    if (key == EVENT_End) {
        merge->latest->end = clr_read_End(&event.payload);
        return result;
    }
    return result ? result : merge->sink->take(merge->sink->context, &event);
}

static int release_oldest(struct merge *merge)
{
    struct timed *run = &merge->runs.entries[0];
    const struct held_event *held = run->item;
    struct held_block *block = run->owner;
    int result = send_on(merge, held);

    if (held + 1 == block->end || held[1].time_ns < held->time_ns) {
        time_heap_pop(&merge->runs);
        drop_reference(merge, block);
    } else {
        run->item = held + 1;
        run->time = held[1].time_ns;
        /* Mostly a thread's run goes on. */
        if ((merge->runs.count > 1 && run->time >= run[1].time) ||
            (merge->runs.count > 2 && run->time >= run[2].time))
            time_heap_settle(&merge->runs);
    }
    return result;
}

int merge_add(struct merge *merge, struct held_event *events, size_t count, void *memory, size_t size)
{
    struct held_block *block = malloc(sizeof(*block));
    int result = 0;

    if (!block) {
        free(events);
        free(memory);
        return -ENOMEM;
    }
    *block = (struct held_block){events, events + count, memory,
                                 sizeof(*block) + size + count * sizeof(*events), 1};
    merge->held_bytes += block->size;
    for (size_t i = 0; i < count && !result; i++) {
        if (i && events[i].time_ns >= events[i - 1].time_ns)
            continue;
        if (time_heap_push(&merge->runs, events[i].time_ns, &events[i], block))
            block->runs++;
        else
            result = -ENOMEM;
    }
    drop_reference(merge, block);
    while (!result && merge->held_bytes + merge->runs.count * sizeof(struct timed) > MERGE_MAX_HELD_BYTES)
        result = release_oldest(merge);
    return result;
}

int merge_release(struct merge *merge, uint64_t until_ns)
{
    int result = 0;

    while (!result && merge->runs.count && merge->runs.entries[0].time <= until_ns)
        result = release_oldest(merge);
    return result;
}

int merge_finish(struct merge *merge, bool whole)
{
    int result = merge_release(merge, UINT64_MAX);
    const struct file_process *process;

    map_for_each (&merge->processes, process)
        if (!result)
            result = emit_end((struct event_origin){merge->sink, process->pid, process->last_ns, 0},
                              process->end.Filtered, whole ? process->end.Tail : TAIL_CUT,
                              process->end.OutOfMemory);
    return result;
}

void merge_free(struct merge *merge)
{
    while (merge->runs.count)
        drop_reference(merge, time_heap_pop(&merge->runs).owner);
    free(merge->runs.entries);
    map_clear(&merge->processes, NULL);
}

int merge_meet(struct merge *merge, uint32_t pid)
{
    return meet_process(merge, pid, false);
}
