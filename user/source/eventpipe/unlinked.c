#include "source/eventpipe/unlinked.h"

#include <sys/pidfd.h>

#include "base/scope.h"
#include "base/text.h"
#include "source/describe.h"
#include "target/inspect.h"

/* A stream gives the time of its start in whole milliseconds. */
#define STREAM_CLOCK_ERROR_NS (2 * NS_PER_MS)

int unlinked_open(struct unlinked *unlinked, struct proc *proc, const struct source_options *options,
                  struct target_slot *slot, struct samplers *samplers, int epoll)
{
    *unlinked = (struct unlinked){
        .options = options, .slot = slot, .proc = *proc, .clock_shift_ns = wall_offset_ns()};
    proc->dir = -1;
    if (slot)
        *slot = (struct target_slot){.is_unlinked = true};
    sampler_open(&unlinked->sampler, samplers, &unlinked->proc, false);
    unlinked->fd = pidfd_open(unlinked->proc.pid, 0);
    if (unlinked->fd < 0)
        return -errno;
    if (epoll >= 0 && !(options->wants & WANT_NO_EVENTS))
        session_start(&unlinked->session, unlinked->proc.pid, options, epoll);
    return 0;
}

void unlinked_free(struct unlinked *unlinked)
{
    session_free(&unlinked->session);
    sampler_close(&unlinked->sampler);
    close_fd(&unlinked->fd);
    proc_close(&unlinked->proc);
}

static bool has_events(const struct unlinked *unlinked)
{
    return unlinked->session.stage >= SESSION_STREAMING;
}

static uint64_t now_of(const struct unlinked *unlinked)
{
    return max_u64(monotonic_ns() + unlinked->clock_shift_ns, unlinked->session.last_ns);
}

/* While older events of the runtime's may still come, gctrace's own stand at the time of the last. */
static struct event_origin origin_now(const struct unlinked *unlinked)
{
    return (struct event_origin){
        &unlinked->options->sink, (uint32_t)unlinked->proc.pid,
        unlinked->session.stage == SESSION_STREAMING ? unlinked->session.last_ns : now_of(unlinked), 0};
}

static bool note_version(void *version, const struct mapping *mapping)
{
    const char *folder =
        strstr(mapping->path, "/libcoreclr.so") ? shared_runtime_folder(mapping->path) : NULL;

    return folder && (*(char **)version = text_from_bytes(folder, strcspn(folder, "/")));
}

static int describe(struct unlinked *unlinked)
{
    const struct proc *proc = &unlinked->proc;
    SCOPED_MEMORY char *command = proc_command(proc);
    SCOPED_MEMORY char *name = proc_name(proc);
    SCOPED_MEMORY char *version = NULL;
    struct container container;
    struct description description;

    container_of(proc, &container);
    proc_each_mapping(proc, note_version, &version);
    description = describe_process(proc, &container, proc_runtime_threads(proc));
    description.command = command ?: "";
    description.name = name;
    description.runtime_version = has_events(unlinked) ? unlinked->session.verdict.runtime_version : version ?: "";
    unlinked->described = true;
    if (has_events(unlinked))
        unlinked->session.last_ns =
            unlinked->session.verdict.asked_ns + unlinked->clock_shift_ns - STREAM_CLOCK_ERROR_NS;
    return emit_process(origin_now(unlinked), &description)
               ?: emit_runtime_state(origin_now(unlinked),
                                     has_events(unlinked) ? &unlinked->options->providers[PROVIDER_RUNTIME]
                                                          : &(struct provider_state){0});
}

static void tell(const struct unlinked *unlinked, const struct error *error)
{
    unlinked->options->complain(unlinked->options->complain_context, 0, -ENOTSUP, error);
}

static void tell_what_is_missing(const struct unlinked *unlinked)
{
    const char *why = has_events(unlinked) && unlinked->session.verdict.is_native_aot
                          ? "it is a NativeAOT program"
                          : unlinked->why_error.text;
    struct error error;

    if (has_events(unlinked))
        error_format(&error,
                     "process %d is traced through its diagnostics socket, without causes of pauses, stacks, "
                     "settings or the split of its heap%s%.800s",
                     unlinked->proc.pid, *why ? ": " : "", why);
    else
        error_format(&error, "the GC of process %d cannot be asked, so its heap is not split%s%.900s",
                     unlinked->proc.pid, *why ? ": " : "", why);
    tell(unlinked, &error);
}

int unlinked_advance(struct unlinked *unlinked)
{
    struct session *session = &unlinked->session;
    int result = session_advance(session);
    struct event_origin origin;

    if (session->stage == SESSION_REFUSED && !unlinked->described) {
        unlinked->why = session->verdict.result;
        unlinked->why_error = session->verdict.error;
    }
    unlinked->is_refused =
        session->stage == SESSION_REFUSED && !unlinked->described &&
        (!unlinked->options->memory.is_the_aim || !proc_runtime_threads(&unlinked->proc).finalizer);
    if (result || session->stage == SESSION_STARTING || unlinked->is_refused)
        return result;
    if (!unlinked->described) {
        tell_what_is_missing(unlinked);
        result = describe(unlinked);
    }
    if (unlinked->slot && has_events(unlinked)) {
        memcpy(unlinked->slot->applied, unlinked->options->providers, sizeof(unlinked->slot->applied));
        unlinked->slot->passed = session->passed;
        unlinked->slot->lost_elsewhere = session->lost;
    }
    origin = origin_now(unlinked);
    return result ?: sampler_advance(&unlinked->sampler, origin, now_of(unlinked) - origin.time_ns);
}

int unlinked_refusal(struct unlinked *unlinked)
{
    return unlinked->is_refused ? unlinked->why : exited_too_soon(unlinked->proc.pid, &unlinked->why_error);
}

bool unlinked_drain(struct unlinked *unlinked)
{
    struct session *session = &unlinked->session;

    if (!unlinked->described)
        return true;
    session_stop(session);
    return session_advance(session) || session->stage != SESSION_STREAMING;
}

static enum tail tail_of(const struct unlinked *unlinked)
{
    struct error error;

    if (!unlinked_is_cut_off(unlinked))
        return TAIL_COMPLETE;
    if (!proc_has_memory(&unlinked->proc))
        return TAIL_KILLED;
    error_format(
        &error, "the events of process %d stop early: it does not answer, or gctrace fell %d MiB behind them",
        unlinked->proc.pid, MAX_BACKLOG_MIB);
    tell(unlinked, &error);
    return TAIL_UNANSWERED;
}

int unlinked_finish(struct unlinked *unlinked)
{
    bool was_killed = unlinked->slot && slot_was_oom_killed(unlinked->slot);
    int result;

    if (!unlinked->described)
        return 0;
    result = unlinked->session.failure ?: sampler_finish(&unlinked->sampler, origin_now(unlinked));
    if (!result && was_killed)
        result = sampler_emit_kill(&unlinked->sampler, origin_now(unlinked),
                                   slot_kill_limit_bytes(unlinked->slot));
    return result
               ?: emit_end(origin_now(unlinked), 0, was_killed ? TAIL_KILLED : tail_of(unlinked), was_killed);
}
