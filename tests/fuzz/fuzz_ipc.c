/* What comes from a diagnostics socket: a reply, and the stream of a rundown as the probe library reads it.
 */
#include "base/scope.h"
#include "fuzz.h"
#include "probe/runtime/rundown_stream.h"
#include "probe/runtime/self_session.h"
#include "probe/usdt.h"
#include "probe/usdt_probes.h"
#include "target/ipc.h"

extern volatile unsigned short SEMAPHORE(dotnet, method_rundown), SEMAPHORE(dotnet, method_load),
    SEMAPHORE(dotnet, module_load), SEMAPHORE(dotnet, alloc);

static struct cursor input;

/* In the place of the socket. */
bool self_session_open(struct self_session *session, struct rundown_request wanted)
{
    (void)wanted;
    session->stream = file_of(input.at, input.left);
    return true;
}

void self_session_close(struct self_session *session)
{
    close(session->stream);
}

/* As a rundown event, and as the runtime's of the same id. */
static void describe(void *context, const struct rundown_event *event)
{
    struct payload payload = {cursor_over(event->row->payload, event->row->payload_size), sizeof(void *)};

    (void)context;
    usdt_probes_fire_event(EVENT_KEY(PROVIDER_RUNDOWN, event->id), &payload);
    usdt_probes_fire_event(EVENT_KEY(PROVIDER_RUNTIME, event->id), &payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SEMAPHORE(dotnet, method_rundown) = SEMAPHORE(dotnet, method_load) = 1;
    SEMAPHORE(dotnet, module_load) = SEMAPHORE(dotnet, alloc) = 1;
    input = cursor_over(bytes, size);
    free(ipc_read_runtime_version(input));
    rundown_stream_read((struct rundown_request){RUNDOWN_KEYWORDS, 10, 1}, describe, NULL);
    return 0;
}
