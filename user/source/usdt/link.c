#include "source/usdt/link.h"

#include <sys/socket.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/own_events.h"
#include "source/describe.h"
#include "source/usdt/native_records.h"
#include "target/headroom.h"

/* A runtime that is caught at start-up shows its GC's mode only a little later. This is the longest wait. */
#define DESCRIBE_WAIT_NS (2 * NS_PER_S)
#define NO_GC_REGION_WAIT_NS NS_PER_S
#define MESSAGES_PER_TURN 64
/* Two windows leave room in the ring for the events that do not wait. */
#define WINDOWS_PER_RING 8
#define MAX_WINDOW_BYTES (4U * 1024 * 1024)

#define SHARED(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

static int attach_to_its_library(struct link *link, const struct control_socket *control_socket,
                                 struct error *error)
{
    SCOPED_FD int file =
        proc_open_mapping(&link->proc, control_socket->library_start, control_socket->library_end);
    struct error reason;
    int result = file < 0 ? fail(&reason, -file, "cannot open its probe library: %s", strerror(-file))
                          : attachments_get(&link->kernel->attachments, file, &link->attachment, &reason);

    return result ? fail(error, -result, "process %d: %.900s", link->proc.pid, reason.text) : 0;
}

int link_open(struct link *link, struct proc *proc, const struct control_socket *control_socket,
              const struct link_options *options, struct error *error)
{
    uint64_t lead_ns = (uint64_t)proc_clock_lead_ns(proc);
    uint64_t now_ns = monotonic_ns();
    int result;

    *link = (struct link){
        .kernel = options->kernel,
        .proc = *proc,
        .fd = -1,
        .slot = &options->kernel->slots[options->slot],
        .order = {.sink = options->sink,
                  .pid = (uint32_t)proc->pid,
                  .clock_shift_ns = wall_offset_ns() - lead_ns,
                  .start_ns = now_ns + lead_ns,
                  .released_ns = now_ns + lead_ns,
                  .more_bytes = options->flags & STATE_NATIVE ? options->kernel->options.ring_bytes : 0},
        .pauses.stacks.readers = options->readers,
        .command = proc_command(proc),
        .name = proc_name(proc),
        .flags = options->flags,
        .is_silent = options->is_silent,
        .opened_ns = now_ns,
        .awaits_forcing = options->flags & STATE_COLLECT,
    };
    proc->dir = -1;
    *link->slot = (struct target_slot){0};
    container_of(&link->proc, &link->container);
    sampler_open(&link->sampler, options->samplers, &link->proc, true);
    if (!link->command)
        return fail(error, ENOMEM, "out of memory");
    result = control_socket_check_version(control_socket, &link->proc, error);
    if (!result && !link->is_silent)
        result = attach_to_its_library(link, control_socket, error);
    if (!result && (link->flags & STATE_NATIVE))
        mapping_probes_attach(&link->mapping_probes, link->kernel->mapping_programs, &link->proc);
    if (!result)
        result = kernel_add_target(link->kernel, link->order.pid, options->slot, error);
    if (!result)
        result = link->fd =
            control_socket_connect(control_socket, &link->proc, link->kernel->maps.owner.token, error);
    return result < 0 ? result : 0;
}

void link_free(struct link *link)
{
    close_fd(&link->fd);
    attachment_put(link->attachment);
    mapping_probes_detach(&link->mapping_probes);
    sampler_close(&link->sampler);
    proc_close(&link->proc);
    order_free(&link->order);
    pause_records_free(&link->pauses);
    free(link->command);
    free(link->name);
}

static bool send_message(const struct link *link, struct control_message *message)
{
    message->version = CONTROL_VERSION;
    return send(link->fd, message, sizeof(*message), MSG_NOSIGNAL) > 0;
}

void link_steer(struct link *link, const struct provider_state providers[PROVIDER_COUNT])
{
    struct control_message message = {.type = CONTROL_STATE,
                                      .state = {.serial = link->serial + 1, .flags = link->flags}};

    if (link->serial && !memcmp(link->sent, providers, sizeof(link->sent)))
        return;
    if (!provider_same(&link->sent[PROVIDER_RUNDOWN], &providers[PROVIDER_RUNDOWN]))
        link->rundown.lost_before = link->lost_reported;
    message.state.window_bytes =
        (uint32_t)min_u64(link->kernel->options.ring_bytes / WINDOWS_PER_RING, MAX_WINDOW_BYTES);
    if (providers[PROVIDER_RUNDOWN].enabled) {
        struct headroom headroom = headroom_of(&link->proc);

        message.state.room = (struct room){headroom.bytes, headroom.known};
    }
    memcpy(message.state.providers, providers, sizeof(link->sent));
    if (send_message(link, &message)) {
        link->serial++;
        memcpy(link->sent, providers, sizeof(link->sent));
    }
}

void link_request_flush(struct link *link)
{
    link->flushed = false;
    sampler_request_last(&link->sampler);
    send_message(link, &(struct control_message){.type = CONTROL_FLUSH});
}

static struct event_origin origin_now(const struct link *link)
{
    return (struct event_origin){link->order.sink, link->order.pid,
                                 link->order.released_ns + link->order.clock_shift_ns, 0};
}

/* What turns the loader's monotonic clock into the target's, modulo 2^64. */
static uint64_t target_lead_ns(const struct link *link)
{
    return link->order.start_ns - link->opened_ns;
}

static uint64_t target_now_ns(const struct link *link)
{
    return monotonic_ns() + target_lead_ns(link);
}

static void take_verdict(struct link *link, uint32_t serial, uint32_t hresult, uint64_t time_ns)
{
    link->refusal = hresult;
    link->refused_ns = monotonic_ns();
    link->confirmed |= !hresult;
    if (hresult || serial != link->serial)
        return;
    memcpy(link->slot->applied, link->sent, sizeof(link->sent));
    link->applied_ns = time_ns;
}

static struct found_method read_method(const struct control_method *message)
{
    struct cursor bytes = cursor_over(message->payload, sizeof(message->payload));
    struct method_answer answer;
    struct found_method method;
    struct cursor name;

    _Static_assert(sizeof(answer.prologue) == sizeof(method.prologue), "an answer has a whole prologue");
    cursor_copy(&bytes, &answer, sizeof(answer));
    method = (struct found_method){.address = answer.address, .size = answer.size, .lasting = answer.lasting};
    method.frame_bytes = (uint32_t)answer.frame_bytes;
    memcpy(method.prologue, answer.prologue, sizeof(method.prologue));
    if (answer.utf16) {
        method.name = text_from_utf16(cursor_utf16(&bytes));
    } else {
        name = cursor_string(&bytes);
        method.name = text_from_bytes(name.at, name.left);
    }
    return method;
}

static int take_message(struct link *link, const union control_any *any, struct error *error)
{
    const struct control_message *message = &any->message;

    switch (message->type) {
    case CONTROL_HELLO:
        link->greeted = true;
        link->baseline = message->hello.counts;
        memcpy(link->runtime_version, message->hello.runtime_version, sizeof(link->runtime_version));
        break;
    case CONTROL_FULL:
        return fail(error, EBUSY, "process %d already has %d traces, which is the limit: end one of them",
                    link->proc.pid, MAX_CONSUMERS);
    case CONTROL_APPLIED:
        take_verdict(link, message->applied.serial, message->applied.hresult, message->applied.time_ns);
        break;
    case CONTROL_DEFERRED:
        if (!link->confirmed && monotonic_ns() > link->opened_ns + NO_GC_REGION_WAIT_NS)
            return fail(error, EBUSY,
                        "process %d is in a no-GC region, which turning on its events could end: try again "
                        "when it has "
                        "left it, or launch it with `gctrace run --`",
                        link->proc.pid);
        break;
    case CONTROL_GAP:
        if (needs_extra_session(link->slot->applied) && needs_extra_session(link->sent)) {
            link->gaps++;
            link->gaps_ns += message->gap.duration_ns;
            link->gap_end_ns = message->gap.end_ns;
        }
        break;
    case CONTROL_WAITING:
        link->owes_credit = true;
        break;
    case CONTROL_RUNDOWN_ENDED:
        link->rundown.ended = true;
        link->rundown.outcome = message->ended.outcome;
        break;
    case CONTROL_FORCING:
        link->forced_number = message->forcing.number;
        link->awaits_forcing = false;
        break;
    case CONTROL_FORCING_ENDED:
        link->forcing.ended = true;
        link->forcing.outcome = message->ended.outcome;
        link->awaits_forcing = false;
        break;
    case CONTROL_METHOD:
        late_stacks_take_method(&link->pauses.stacks, read_method(&any->method));
        break;
    case CONTROL_NAMED:
        late_stacks_end_answers(&link->pauses.stacks);
        break;
    case CONTROL_GC_FIGURES:
        sampler_take_figures(&link->sampler, &message->figures);
        break;
    case CONTROL_GC_SETTINGS:
        settings_take_answer(&link->settings, &message->settings);
        break;
    case CONTROL_FLUSHED:
        link->flushed = true;
        break;
    default:
        break;
    }
    return 0;
}

int link_receive(struct link *link, struct error *error)
{
    int result = 0;

    for (int i = 0; i < MESSAGES_PER_TURN && !result; i++) {
        union control_any message = {0};
        ssize_t size = recv(link->fd, &message, sizeof(message), 0);

        /* The reset comes first when the library leaves a message of ours unread; its own may still wait. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size <= 0) {
            link->hung_up = size == 0 || errno != EAGAIN;
            break;
        }
        result = take_message(link, &message, error);
    }
    return result;
}

/* The greeting is the first message. It is sent before any record, but a ring can be read sooner. */
static void take_greeting(struct link *link)
{
    union control_any any = {0};
    struct error ignored;

    if (!link->greeted && recv(link->fd, &any, sizeof(any), MSG_PEEK) > 0 &&
        any.message.type == CONTROL_HELLO)
        take_message(link, &any, &ignored);
}

static int describe(struct link *link, bool at_once)
{
    char version[24];
    struct description description;
    struct runtime_threads threads;

    if (link->described || !(link->confirmed || at_once))
        return 0;
    take_greeting(link);
    threads = proc_runtime_threads(&link->proc);
    if (!threads.finalizer && !at_once && monotonic_ns() < link->opened_ns + DESCRIBE_WAIT_NS)
        return 0;
    description = describe_process(&link->proc, &link->container, threads);
    description.command = link->command;
    description.name = link->name;
    description.runtime_version = version;
    snprintf(version, sizeof(version), "%u.%u.%u", link->runtime_version[0], link->runtime_version[1],
             link->runtime_version[2]);
    if (link->kernel->options.evidence) {
        description.evidence_kinds = link->kernel->evidence_kinds;
        description.missing_evidence = ALL_EVIDENCE & ~description.evidence_kinds;
    }
    link->described = true;
    link->told = link->sent[PROVIDER_RUNTIME];
    return emit_process(origin_now(link), &description) ?: emit_runtime_state(origin_now(link), &link->told);
}

/* BPF applies a narrower state at once, but a wider one has effect only when the runtime has it. */
static struct provider_state runtime_state_in_force(const struct link *link)
{
    const struct provider_state *wanted = &link->sent[PROVIDER_RUNTIME];
    const struct provider_state *applied =
        link->applied_ns ? &link->slot->applied[PROVIDER_RUNTIME] : &link->told;

    return (struct provider_state){wanted->keywords & applied->keywords,
                                   (uint32_t)min_u64(provider_level(wanted), provider_level(applied)),
                                   wanted->enabled && applied->enabled};
}

/* Puts among the events, each at its time, what has changed their meaning. */
static int note_changes(struct link *link)
{
    struct event_sink sink = order_own_sink(&link->order);
    struct event_origin now = {&sink, link->order.pid, target_now_ns(link), 0};
    struct provider_state state = runtime_state_in_force(link);
    uint64_t lead_ns = wall_offset_ns() - target_lead_ns(link) - link->order.clock_shift_ns;
    int result = 0;

    if (link->gaps)
        result =
            emit_gaps((struct event_origin){&sink, now.pid, link->gap_end_ns, 0}, link->gaps, link->gaps_ns);
    link->gaps = link->gaps_ns = 0;
    if (!result && lead_ns - link->wall_lead_ns + CLOCK_STEP_NS > 2 * CLOCK_STEP_NS)
        result = emit_clock_step(now, link->wall_lead_ns = lead_ns);
    if (result || provider_same(&state, &link->told))
        return result;
    link->told = state;
    if (provider_same(&state, &link->slot->applied[PROVIDER_RUNTIME]))
        now.time_ns = min_u64(now.time_ns, link->applied_ns);
    return emit_runtime_state(now, &state);
}

static int sample_memory(struct link *link, bool at_end)
{
    struct event_sink sink = order_own_sink(&link->order);
    struct event_origin now = {&sink, link->order.pid, target_now_ns(link), 0};
    int result = at_end ? sampler_finish(&link->sampler, now)
                        : sampler_advance(&link->sampler, now, link->order.clock_shift_ns);

    if (link->sampler.must_ask)
        send_message(link, &(struct control_message){.type = CONTROL_ASK_GC});
    link->sampler.must_ask = false;
    return result;
}

static int report_forcing(struct link *link)
{
    uint32_t number = link->forced_number;

    link->forced_number = 0;
    return number ? emit_number(origin_now(link), EVENT_Forcing, number) : 0;
}

static bool ask_for_methods(void *link, const uint64_t *addresses, size_t count, uint64_t alive_ns)
{
    struct control_addresses question = {CONTROL_NAME, CONTROL_VERSION, {0}, alive_ns};

    _Static_assert(MAX_LATE_FRAMES <= MAX_NAMED_ADDRESSES, "one question has room for a stack");
    memcpy(question.addresses, addresses, count * sizeof(*addresses));
    return send(((struct link *)link)->fd, &question, sizeof(question), MSG_NOSIGNAL) > 0;
}

static int release_events(void *link, uint64_t watermark_ns)
{
    return order_release(&((struct link *)link)->order, watermark_ns);
}

static struct event_origin position(const void *link)
{
    return origin_now(link);
}

static struct host_stream stream_of(struct link *link, bool can_answer)
{
    return (struct host_stream){release_events,
                                position,
                                link,
                                link->order.clock_shift_ns,
                                {can_answer ? ask_for_methods : NULL, link}};
}

static int release(struct link *link, uint64_t watermark_ns)
{
    struct host_stream stream = stream_of(link, link->fd >= 0);
    int result = report_forcing(link);

    if (result || link->awaits_forcing)
        return result;
    return pause_records_release(&link->pauses, &stream, watermark_ns);
}

static int take_native(struct link *link, struct cursor bytes)
{
    struct event_sink sink = order_own_sink(&link->order);

    link->needs_mark = true;
    return native_record_emit((struct event_origin){&sink, link->order.pid, target_lead_ns(link), 0}, bytes,
                              mapping_probes_are_on(&link->mapping_probes));
}

int link_take_record(struct link *link, enum ring_id ring, const struct ring_header *header,
                     struct cursor bytes)
{
    struct host_stream stream = stream_of(link, false);
    /* The uprobes on mmap are in place before the trace begins. */
    bool is_early = header->kind == RING_NATIVE && !link->confirmed && native_record_is_of_mapping(bytes);
    int result = is_early ? 0 : describe(link, true);

    link->received[ring]++;
    __atomic_store_n(&link->slot->consumed_bytes[ring], link->slot->consumed_bytes[ring] + header->size,
                     __ATOMIC_RELEASE);
    if (result || is_early)
        return result;
    if (header->kind == RING_STACK)
        late_stacks_add(&link->pauses.stacks, link->proc.pid, (const struct stack_record *)bytes.at);
    else if (header->kind == RING_PAUSE)
        result = pause_records_add(&link->pauses, &stream, bytes);
    else if (header->kind == RING_NATIVE)
        result = take_native(link, bytes);
    else
        result = order_add(&link->order, bytes);
    link->slot->held_bytes = link->order.held_bytes;
    if (!result && link->received[!ring] >= header->other_batches)
        result = release(link, header->watermark_ns);
    return result;
}

static int report_loss(struct link *link)
{
    struct target_slot *slot = link->slot;
    /* In this order: the library counts a batch as sent only after BPF has counted it. */
    uint64_t sent = saturating_sub(SHARED(slot->staging.sent), link->baseline.sent);
    uint64_t ring_lost = SHARED(slot->lost);
    uint64_t seen = SHARED(slot->passed) + SHARED(slot->filtered) + SHARED(slot->for_others) + ring_lost;
    uint64_t dropped = saturating_sub(SHARED(slot->staging.dropped), link->baseline.dropped);
    uint64_t news;

    if (link->greeted)
        slot->lost_elsewhere =
            max_u64(slot->lost_elsewhere,
                    saturating_sub(sent, seen) + dropped + link->order.unusable + SHARED(slot->native_lost));
    news = saturating_sub(ring_lost + slot->lost_elsewhere, link->lost_reported);
    link->lost_reported += news;
    return news ? emit_lost(origin_now(link), news) : 0;
}

static int report_job(struct link *link, struct job *job, enum event_key key)
{
    bool lossy = job->outcome == JOB_COMPLETE && link->lost_reported != job->lost_before;

    if (!job->ended)
        return 0;
    job->ended = false;
    job->lost_before = link->lost_reported;
    return emit_number(origin_now(link), key, lossy ? JOB_INCOMPLETE : job->outcome);
}

/* Call this when all that the library sent before it spoke has gone on. */
static int report_jobs(struct link *link)
{
    int result = report_job(link, &link->rundown, EVENT_Rundown);

    return result ? result : report_job(link, &link->forcing, EVENT_ForcingEnded);
}

bool link_has_all_batches(const struct link *link)
{
    return link->received[RING_GC] >= SHARED(link->slot->batches[RING_GC]) &&
           link->received[RING_BULK] >= SHARED(link->slot->batches[RING_BULK]);
}

int link_advance(struct link *link)
{
    /* In this order too: the counts that are read then cover the watermark. */
    uint64_t watermark_ns = SHARED(link->slot->watermark_ns);
    bool arrived = link_has_all_batches(link);
    int result = describe(link, false);
    size_t held_before;

    if (result || !link->described)
        return result;
    held_before = link->order.heap.count;
    if (settings_must_ask(&link->settings, &link->proc))
        send_message(link, &(struct control_message){.type = CONTROL_ASK_SETTINGS});
    result = settings_report(&link->settings, origin_now(link)) ?: note_changes(link) ?: sample_memory(link, false);
    /* An idle process sends no mark by itself. */
    if (link->order.heap.count > held_before || link->needs_mark)
        send_message(link, &(struct control_message){.type = CONTROL_MARK});
    link->needs_mark = false;
    if (arrived && !result)
        result = release(link, link->is_silent ? target_now_ns(link) : watermark_ns);
    link->slot->held_bytes = link->order.held_bytes;
    if (arrived && link->owes_credit)
        link->owes_credit = !send_message(link, &(struct control_message){.type = CONTROL_CREDIT});
    if (!result)
        result = report_loss(link);
    return result || !arrived || link->pauses.awaiting_names ? result : report_jobs(link);
}

int link_finish(struct link *link)
{
    struct host_stream stream = stream_of(link, false);
    struct event_origin last;
    enum tail tail = link->hung_up ? TAIL_KILLED : TAIL_UNANSWERED;
    int result = describe(link, true);
    bool was_killed;

    if (!result)
        result = settings_report(&link->settings, origin_now(link)) ?: note_changes(link) ?: sample_memory(link, true) ?: report_forcing(link);
    if (!result)
        result = pause_records_release(&link->pauses, &stream, UINT64_MAX);
    if (!result)
        result = report_loss(link);
    if (!result)
        result = report_jobs(link);
    if (result)
        return result;
    if (link->flushed || (SHARED(link->slot->mark_flags) & MARK_EXITING))
        tail = TAIL_COMPLETE;
    last = origin_now(link);
    last.time_ns = max_u64(last.time_ns, target_now_ns(link) + link->order.clock_shift_ns);
    was_killed = tail == TAIL_KILLED && slot_was_oom_killed(link->slot);
    result = was_killed ? sampler_emit_kill(&link->sampler, last, slot_kill_limit_bytes(link->slot)) : 0;
    return result ?: emit_end(last, SHARED(link->slot->filtered) + link->order.too_early, tail, was_killed);
}
