#include "source/eventpipe/session.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "clr/pairing.h"

/* The runtime writes all that it has ten times a second, so a shorter silence can be within one such write.
 */
#define QUIET_NS (150 * NS_PER_MS)
#define STOP_SILENCE_NS NS_PER_S
#define STOP_WAIT_NS (5 * NS_PER_S)
#define PIECE_BYTES (64 * 1024)
#define PIECES_PER_TURN 16

/* Says which GC is the forced one before it starts, as the library would. */
static int note_forcing(struct session *session, const struct event *event)
{
    struct clr_GCStart start =
        event->type->key == EVENT_GCStart ? FIELDS_OF(GCStart, event) : (struct clr_GCStart){0};

    if (!session->awaits_walk || start.Depth != GEN2 || start.Type == GC_BACKGROUND ||
        !reason_is_induced(start.Reason))
        return 0;
    session->awaits_walk = false;
    session->forced_number = start.Count;
    return emit_number((struct event_origin){session->sink, event->pid, event->time_ns, 0}, EVENT_Forcing,
                       start.Count);
}

static int note_forcing_end(struct session *session, const struct event *event)
{
    if (!session->forced_number || event->type->key != EVENT_GCRestartEEEnd)
        return 0;
    session->forced_number = 0;
    return emit_number((struct event_origin){session->sink, event->pid, event->time_ns, 0},
                       EVENT_ForcingEnded, session->lost ? JOB_INCOMPLETE : JOB_COMPLETE);
}

/* With the events that the library would have added around it. */
static int pass_on(struct session *session, const struct event *event)
{
    int result =
        session->verdict.is_native_aot ? aot_types_describe(&session->types, session->sink, event) : 0;

    result = result ?: note_forcing(session, event);
    result = result ?: session->sink->take(session->sink->context, event);
    return result ?: note_forcing_end(session, event);
}

/* The stream has the id that the process has in its own namespace, and stacks that nothing would name. */
static int take_event(void *context, const struct event *event)
{
    struct session *session = context;
    struct event own = *event;

    if (event_provider(event->type) >= PROVIDER_COUNT && event->type->key != EVENT_Lost)
        return 0;
    /* These have no names, and would replace those that come from the program's symbols. */
    if (event->type->key == EVENT_BulkType && session->verdict.is_native_aot)
        return 0;
    if (event->type->key == EVENT_Lost)
        session->lost += FIELDS_OF(Lost, event).Count;
    else
        session->passed++;
    own.pid = (uint32_t)session->pid;
    own.stack = (struct cursor){0};
    own.time_ns = session->last_ns = max_u64(session->last_ns, event->time_ns);
    return session->failure = pass_on(session, &own);
}

/* A relay that has given no verdict may be stuck in the target's file system, and is not waited for. */
static void end_relay(struct session *session, bool may_be_stuck)
{
    if (session->relay <= 0)
        return;
    epoll_ctl(session->epoll, EPOLL_CTL_DEL, session->fd, NULL);
    close_fd(&session->fd);
    kill(session->relay, SIGKILL);
    waitpid(session->relay, NULL, may_be_stuck ? WNOHANG : 0);
    session->relay = 0;
}

void session_start(struct session *session, pid_t pid, const struct source_options *options, int epoll)
{
    *session = (struct session){.stage = SESSION_STARTING,
                                .pid = pid,
                                .awaits_walk = options->wants & WANT_HEAP_WALK,
                                .epoll = epoll,
                                .sink = &options->sink,
                                .from_reader = {take_event, session},
                                .heard_ns = monotonic_ns()};
    session->reader = reader_new(&session->from_reader);
    session->fd = session->reader ? relay_start(pid, options, &session->relay) : -ENOMEM;
    if (session->fd >= 0) {
        epoll_ctl(epoll, EPOLL_CTL_ADD, session->fd, &(struct epoll_event){.events = EPOLLIN});
        return;
    }
    session->stage = SESSION_REFUSED;
    session->verdict.result = fail(&session->verdict.error, -session->fd,
                                   "cannot fork to reach process %d: %s", pid, strerror(-session->fd));
}

static void take_verdict(struct session *session)
{
    struct relay_verdict *verdict = &session->verdict;
    ssize_t size = read(session->fd, verdict, sizeof(*verdict));

    if (size < 0 && monotonic_ns() < session->heard_ns + RELAY_START_NS)
        return;
    if (size != sizeof(*verdict))
        verdict->result =
            fail(&verdict->error, ETIMEDOUT,
                 "process %d cannot be reached: check that its file system answers", session->pid);
    session->stage = verdict->result ? SESSION_REFUSED : SESSION_STREAMING;
    if (verdict->result)
        end_relay(session, size < 0);
}

/* Returns whether the stream goes on. */
static bool read_stream(struct session *session)
{
    uint8_t piece[PIECE_BYTES];

    for (int i = 0; i < PIECES_PER_TURN; i++) {
        ssize_t size = read(session->fd, piece, sizeof(piece));
        uint64_t quiet_ns = monotonic_ns() - session->heard_ns;

        if (size < 0 && errno == EAGAIN)
            return (quiet_ns < QUIET_NS || reader_release(session->reader)) &&
                   !(session->stop_ns &&
                     (quiet_ns > STOP_SILENCE_NS || monotonic_ns() > session->stop_ns + STOP_WAIT_NS));
        session->heard_ns = monotonic_ns();
        if (size <= 0 || !reader_take(session->reader, cursor_over(piece, (size_t)size)))
            return false;
    }
    return true;
}

int session_advance(struct session *session)
{
    if (session->stage == SESSION_STARTING) {
        take_verdict(session);
    } else if (session->stage == SESSION_STREAMING && !read_stream(session)) {
        session->is_whole = reader_finish(session->reader, "the stream", &(struct error){0}) == READ_WHOLE;
        session->stage = SESSION_ENDED;
        end_relay(session, false);
    }
    return session->failure;
}

void session_stop(struct session *session)
{
    if (session->stage != SESSION_STREAMING || session->stop_ns)
        return;
    shutdown(session->fd, SHUT_WR);
    session->stop_ns = session->heard_ns = monotonic_ns();
}

void session_free(struct session *session)
{
    end_relay(session, session->stage == SESSION_STARTING);
    if (session->reader)
        reader_free(session->reader);
    aot_types_free(&session->types);
    *session = (struct session){0};
}
