#include "source/usdt/unlinked.h"

#include <sys/pidfd.h>

#include "base/scope.h"
#include "base/text.h"
#include "source/usdt/describe.h"
#include "source/usdt/link.h"

int unlinked_open(struct unlinked *unlinked, struct proc *proc, const struct event_sink *sink,
                  struct target_slot *slot, struct samplers *samplers)
{
    *unlinked =
        (struct unlinked){.sink = sink, .slot = slot, .proc = *proc, .clock_shift_ns = link_wall_offset_ns()};
    proc->dir = -1;
    *slot = (struct target_slot){0};
    sampler_open(&unlinked->sampler, samplers, &unlinked->proc, false);
    unlinked->fd = pidfd_open(unlinked->proc.pid, 0);
    return unlinked->fd < 0 ? -errno : 0;
}

void unlinked_free(struct unlinked *unlinked)
{
    sampler_close(&unlinked->sampler);
    close_fd(&unlinked->fd);
    proc_close(&unlinked->proc);
}

static struct event_origin origin_now(const struct unlinked *unlinked)
{
    return (struct event_origin){unlinked->sink, (uint32_t)unlinked->proc.pid,
                                 monotonic_ns() + unlinked->clock_shift_ns, 0};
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
    description.runtime_version = version ?: "";
    unlinked->described = true;
    return emit_process(origin_now(unlinked), &description)
               ?: emit_runtime_state(origin_now(unlinked), &(struct provider_state){0});
}

int unlinked_advance(struct unlinked *unlinked)
{
    return (unlinked->described ? 0 : describe(unlinked))
               ?: sampler_advance(&unlinked->sampler, origin_now(unlinked), 0);
}

int unlinked_finish(struct unlinked *unlinked)
{
    bool was_killed = slot_was_oom_killed(unlinked->slot);
    int result;

    if (!unlinked->described)
        return 0;
    result = sampler_finish(&unlinked->sampler, origin_now(unlinked));
    if (!result && was_killed)
        result = sampler_emit_kill(&unlinked->sampler, origin_now(unlinked),
                                   slot_kill_limit_bytes(unlinked->slot));
    return result ?: emit_end(origin_now(unlinked), 0, was_killed ? TAIL_KILLED : TAIL_COMPLETE, was_killed);
}
