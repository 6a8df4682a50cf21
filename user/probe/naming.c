#include "probe/naming.h"

#include "base/util.h"
#include "probe/rundown_stream.h"

struct naming {
    struct consumers *consumers;
    const struct consumer *consumer;
    uint64_t token;
    uint64_t addresses[MAX_NAMED_ADDRESSES];
};

static void answer_if_asked(void *context, const struct rundown_event *event)
{
    struct naming *naming = context;
    struct payload payload = {cursor_over(event->row->payload, event->row->payload_size), sizeof(void *)};
    struct clr_Method method = clr_read_Method(&payload);
    struct control_method answer;
    size_t size = min_u64(event->row->payload_size, sizeof(answer.payload));
    bool asked = false;

    if (EVENT_KEY(PROVIDER_RUNDOWN, event->id) != EVENT_MethodDCEndVerbose)
        return;
    for (int i = 0; i < MAX_NAMED_ADDRESSES && naming->addresses[i]; i++)
        asked |= naming->addresses[i] - method.MethodStartAddress < method.MethodSize;
    if (!asked)
        return;
    answer.type = CONTROL_METHOD;
    answer.version = CONTROL_VERSION;
    memcpy(answer.payload, event->row->payload, size);
    consumers_tell_bytes(naming->consumers, naming->consumer, naming->token, &answer,
                         offsetof(struct control_method, payload) + size);
}

void naming_serve(struct probe *probe, struct consumer *consumer)
{
    struct naming naming = {.consumers = &probe->consumers, .consumer = consumer};

    pthread_mutex_lock(&probe->consumers.lock);
    naming.token = consumer->token;
    memcpy(naming.addresses, consumer->unnamed, sizeof(naming.addresses));
    consumer->unnamed[0] = 0;
    pthread_mutex_unlock(&probe->consumers.lock);
    if (!naming.addresses[0] || atomic_load(&probe->exiting))
        return;
    rundown_stream_read(KEYWORD_JIT | KEYWORD_END_RUNDOWN, probe->consumers.runtime_version[0],
                        answer_if_asked, &naming);
    consumers_tell(&probe->consumers, consumer, naming.token,
                   (struct control_message){.type = CONTROL_NAMED});
}
