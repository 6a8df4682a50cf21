#include "probe/watcher.h"

#include <poll.h>

#include "base/util.h"
#include "probe/native/native_sampling.h"
#include "probe/steering.h"

#define TICK_NS (100 * NS_PER_MS)

static void tell_gc_figures(struct probe *probe, const struct consumer *consumer)
{
    struct gc_figures figures = gc_heap_figures(&probe->gc_heap, probe->sessions.info[INSTANCE_BASE],
                                                probe->consumers.runtime_version[0]);

    consumer_send(&consumer->channel,
                  (struct control_message){.type = CONTROL_GC_FIGURES, .figures = figures});
}

static void tell_gc_settings(struct probe *probe, const struct consumer *consumer)
{
    struct gc_setting_values settings = gc_heap_settings(&probe->gc_heap, probe->sessions.info[INSTANCE_BASE],
                                                         probe->consumers.runtime_version[0]);

    consumer_send(&consumer->channel,
                  (struct control_message){.type = CONTROL_GC_SETTINGS, .settings = settings});
}

static void serve(struct probe *probe, struct consumer *consumer)
{
    switch (consumers_receive(&probe->consumers, consumer)) {
    case CONTROL_STATE:
    case CONTROL_NAME:
        steering_request(probe);
        break;
    case CONTROL_FLUSH:
        if (staging_flush_all(&probe->staging, FLUSH_PATIENCE_MS))
            consumer_send(&consumer->channel, (struct control_message){.type = CONTROL_FLUSHED});
        break;
    case CONTROL_MARK:
        staging_flush(&probe->staging, MARK_ASKED);
        break;
    case CONTROL_ASK_GC:
        tell_gc_figures(probe, consumer);
        break;
    case CONTROL_ASK_SETTINGS:
        tell_gc_settings(probe, consumer);
        break;
    default:
        break;
    }
}

void *watcher_thread(void *context)
{
    struct probe *probe = context;
    struct consumer *list = probe->consumers.list; /* only this thread connects and forgets them */
    struct pollfd fds[MAX_CONSUMERS + 1];
    struct pollfd *control_socket = &fds[MAX_CONSUMERS];
    uint64_t tick_ns = 0;
    uint32_t attached = 0;

    *control_socket = (struct pollfd){.fd = probe->consumers.control_socket.fd, .events = POLLIN};
    for (;;) {
        bool ticks;

        for (int i = 0; i < MAX_CONSUMERS; i++)
            fds[i] = (struct pollfd){.fd = list[i].connected ? list[i].channel.fd : -1, .events = POLLIN};
        control_socket->revents = 0;
        if (poll(fds, ARRAY_SIZE(fds), ms_until(tick_ns)) < 0)
            sleep_ms(TICK_NS / NS_PER_MS);
        ticks = monotonic_ns() >= tick_ns;
        /* A descriptor that the application has taken over may never be readable. */
        for (int i = 0; i < MAX_CONSUMERS; i++)
            if (fds[i].revents || (ticks && list[i].connected))
                serve(probe, &list[i]);
        if (control_socket->revents && !consumers_admit(&probe->consumers, staging_counts(&probe->staging)))
            control_socket->fd = -1;
        if (ticks) {
            uint32_t was_attached = attached;

            tick_ns = monotonic_ns() + TICK_NS;
            native_sampling_tick();
            attached = usdt_probes_attached();
            if (attached != was_attached || atomic_load(&probe->is_deferred))
                steering_request(probe);
            if (atomic_load(&probe->has_loaders))
                staging_flush(&probe->staging, 0);
            out_of_memory_tick(&probe->out_of_memory, probe->sessions.info[INSTANCE_BASE],
                               atomic_load(&probe->has_loaders) && atomic_load(&probe->paused));
        }
    }
    return NULL;
}
