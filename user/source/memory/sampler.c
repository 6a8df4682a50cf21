#include "source/memory/sampler.h"
#include "base/util.h"

#include <fcntl.h>

#include "base/scope.h"
#include "base/text.h"

/* Between two looks at any processes of the trace, but for those that are growing. */
#define LOOK_SPACING_NS (5 * NS_PER_MS)
#define ROUTINE_STARTS_PER_TURN 2
/* What a sample costs besides its scan. */
#define OVERHEAD_NS (200 * NS_PER_US)
#define ANSWER_WAIT_NS (250 * NS_PER_MS)
#define FRESH_NS (100 * NS_PER_MS)
/* A process that would fill its room in less than this is looked at in every hurried turn. */
#define HURRY_NS (2 * NS_PER_S)
/* How many times its cost a sample lies behind the one before: when room runs out, and at a new high. */
#define URGENT_SPACING 3
#define GROWTH_SPACING 30

void sampler_open(struct sampler *sampler, struct samplers *all, const struct proc *proc, bool asks)
{
    if (!all->options.interval_ns)
        return;
    *sampler = (struct sampler){.all = all, .proc = proc, .asks = asks, .cgroup.dir = -1, .usage = -1};
    sampler->statm = openat(proc->dir, "statm", O_RDONLY | O_CLOEXEC);
    all->count++;
}

void sampler_close(struct sampler *sampler)
{
    if (!sampler->all)
        return;
    scan_job_free(sampler->job);
    close_fd(&sampler->statm);
    close_fd(&sampler->usage);
    close_fd(&sampler->cgroup.dir);
    sampler->all->count--;
    *sampler = (struct sampler){0};
}

void sampler_take_figures(struct sampler *sampler, const struct gc_figures *figures)
{
    sampler->figures = *figures;
    sampler->figures_ns = monotonic_ns();
    sampler->awaits_answer = false;
}

static uint64_t number_in(int fd, int place)
{
    char text[128] = {0};
    char *at = text;

    if (fd < 0 || pread(fd, text, sizeof(text) - 1, 0) <= 0)
        return 0;
    while (place--)
        strtoull(at, &at, 10);
    return strtoull(at, NULL, 10);
}

static uint64_t growth_between(struct totals before, struct totals after)
{
    return max_u64(saturating_sub(after.resident_bytes, before.resident_bytes),
                   before.usage_bytes ? saturating_sub(after.usage_bytes, before.usage_bytes) : 0);
}

static void look(struct sampler *sampler, uint64_t now_ns)
{
    struct totals totals = {number_in(sampler->statm, 1) * (uint64_t)getpagesize(),
                            number_in(sampler->usage, 0)};
    uint64_t grown_bytes = growth_between(sampler->looked, totals);

    if (!totals.resident_bytes)
        return;
    sampler->is_growing =
        sampler->looked_ns && grown_bytes > MIB / 4 &&
        (double)grown_bytes * HURRY_NS > (double)sampler->room_bytes * (double)(now_ns - sampler->looked_ns);
    sampler->looked = totals;
    sampler->looked_ns = now_ns;
}

/* The room is under the tightest of the container's limit, the machine's memory and the GC's own limit. */
static uint64_t room_of(const struct memory_sample *sample, const struct memory_cgroup *cgroup)
{
    uint64_t room_bytes = min_u64(cgroup->room_bytes, sample->machine_available_bytes);

    if (memory_sample_gc_limit(sample))
        room_bytes = min_u64(room_bytes,
                             saturating_sub(memory_sample_gc_limit(sample),
                                            memory_sample_sum(sample, 0, AREA_GC_SPARE - 1).resident_bytes));
    return room_bytes;
}

static int emit_scan(struct sampler *sampler, struct scan *scan, struct event_origin now)
{
    SCOPED_MEMORY char *path = text_from_bytes(scan->cgroup.path, strlen(scan->cgroup.path));
    struct memory_sample *sample = &scan->sample;
    int result = 0;

    sample->taken_ns = sampler->taken_ns;
    sample->gc = sampler->figures;
    if (sample->gc.number)
        sample->gc.age_ns += saturating_sub(sampler->started_ns, sampler->figures_ns);
    for (int area = 0; area < AREA_COUNT; area++)
        for (int place = 0; place < LARGEST_OF_AN_AREA && scan->largest[area][place].count && !result;
             place++)
            result = emit_memory_mapping(now, &scan->largest[area][place]);
    close_fd(&sampler->cgroup.dir);
    close_fd(&sampler->usage);
    sampler->cgroup = scan->cgroup;
    scan->cgroup.dir = -1;
    if (sampler->cgroup.limit_bytes)
        sampler->usage = memory_cgroup_open_usage(&sampler->cgroup);
    else
        close_fd(&sampler->cgroup.dir);
    sampler->sampled.usage_bytes = sampler->cgroup.limit_bytes ? sample->container.usage_bytes : 0;
    sampler->room_bytes = room_of(sample, &sampler->cgroup);
    sampler->gc_addresses = scan->gc_addresses;
    return result ?: emit_memory(now, sample, path ?: "", scan->allocator);
}

int sampler_finish(struct sampler *sampler, struct event_origin now)
{
    struct scan_job *job = sampler->job;
    int result = 0;

    if (!job || !scan_job_is_done(job))
        return 0;
    sampler->cost_ns = job->cpu_ns + OVERHEAD_NS;
    sampler->failure = job->result == -ESRCH ? 0 : job->result;
    if (!job->result)
        result = emit_scan(sampler, &job->scan, now);
    scan_job_free(job);
    sampler->job = NULL;
    return result;
}

/* A heap that swells and shrinks with each GC must not bring a sample each time, so only a new high counts,
 * or a quarter of the room that was left. */
static bool has_grown(const struct sampler *sampler, uint64_t since_ns)
{
    uint64_t step_bytes = max_u64(sampler->high_bytes / 16, 4 * MIB);

    if (growth_between(sampler->sampled, sampler->looked) >= max_u64(sampler->room_bytes / 4, MIB))
        return since_ns >= URGENT_SPACING * sampler->cost_ns;
    return sampler->looked.resident_bytes >= sampler->high_bytes + step_bytes &&
           since_ns >= GROWTH_SPACING * sampler->cost_ns;
}

static bool is_due(const struct sampler *sampler, uint64_t since_ns)
{
    const struct samplers *all = sampler->all;

    return all->started < ROUTINE_STARTS_PER_TURN &&
           (!sampler->started_ns ||
            since_ns >=
                max_u64(all->options.interval_ns, sampler->cost_ns * all->count * all->options.cpu_divisor));
}

static void start(struct sampler *sampler, uint64_t now_ns, bool is_routine)
{
    uint64_t resident_bytes;

    look(sampler, now_ns);
    resident_bytes = sampler->looked.resident_bytes;
    if (is_routine)
        sampler->high_bytes -= saturating_sub(sampler->high_bytes, resident_bytes) / 8;
    sampler->high_bytes = max_u64(sampler->high_bytes, resident_bytes);
    sampler->sampled = sampler->looked;
    sampler->started_ns = now_ns;
    sampler->is_outgrown = false;
    sampler->failure = scan_job_start(&sampler->job, sampler->proc, sampler->gc_addresses);
    sampler->must_ask = sampler->awaits_answer = sampler->asks;
    sampler->all->started++;
}

int sampler_advance(struct sampler *sampler, struct event_origin now, uint64_t lead_ns)
{
    struct samplers *all = sampler->all;
    uint64_t now_ns = all ? monotonic_ns() : 0;
    uint64_t since_ns = now_ns - sampler->started_ns;
    bool is_routine;
    int result = 0;

    if (!all)
        return 0;
    if (!sampler->has_runtime && now_ns >= sampler->looked_ns + FRESH_NS) {
        sampler->has_runtime = proc_runtime_threads(sampler->proc).finalizer;
        sampler->looked_ns = sampler->has_runtime ? 0 : now_ns;
    }
    if (sampler->job && (!sampler->awaits_answer || since_ns > ANSWER_WAIT_NS))
        result = sampler_finish(sampler, now);
    sampler->wants_last &= sampler->has_runtime &&
                           (sampler->job || sampler->is_outgrown || since_ns > FRESH_NS + sampler->cost_ns);
    if (!sampler->has_runtime)
        return result;
    if (sampler->is_growing || now_ns >= sampler->looked_ns + all->count * LOOK_SPACING_NS)
        look(sampler, now_ns);
    is_routine = is_due(sampler, since_ns);
    if (!sampler->job &&
        (is_routine || sampler->wants_last || (sampler->started_ns && has_grown(sampler, since_ns)))) {
        sampler->taken_ns = now.time_ns + lead_ns;
        start(sampler, now_ns, is_routine);
    }
    all->is_hurried |=
        sampler->is_growing || (sampler->job && (sampler->wants_last || all->options.is_the_aim));
    return result;
}

void sampler_request_last(struct sampler *sampler)
{
    sampler->wants_last = sampler->all && sampler->all->options.at_end;
    if (!sampler->wants_last || !sampler->has_runtime)
        return;
    look(sampler, monotonic_ns());
    sampler->is_outgrown = growth_between(sampler->sampled, sampler->looked) >= MIB;
}

/* Files in tmpfs outlive the process, and may have grown since the last sample. */
int sampler_emit_kill(const struct sampler *sampler, struct event_origin origin, uint64_t limit_bytes)
{
    struct clr_OutOfMemoryKill kill = {limit_bytes, sampler->looked.resident_bytes, 0};

    if (sampler->all)
        kill.TmpfsBytes = memory_cgroup_read(&sampler->cgroup, NULL).charged_bytes[CHARGE_TMPFS];
    return emit_oom_kill(origin, &kill);
}

void sampler_describe_failure(const struct sampler *sampler, struct error *error)
{
    error_format(error, "the memory of process %d could not be sampled: %s", sampler->proc->pid,
                 sampler->failure == -ETIMEDOUT ? "that took over a minute" : strerror(-sampler->failure));
}
