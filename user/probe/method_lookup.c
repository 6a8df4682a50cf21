#include "probe/method_lookup.h"

#include "base/util.h"
#include "probe/runtime/method_names.h"
#include "probe/stacks/machine_code.h"

#define STACK_BYTES ((size_t)256 * 1024)

struct question {
    struct probe *probe;
    const struct consumer *consumer;
    uint64_t token;
    uint64_t alive_ns;
    uint64_t addresses[MAX_NAMED_ADDRESSES];
};

/* Of a function's later bodies the runtime only confirms a start, so the candidates are tried in turn, going
 * back. */
static bool code_around(struct com_object *info, uintptr_t function, uintptr_t address,
                        struct address_range *code)
{
    if (get_function_code(info, function, code) && address_range_contains(*code, address))
        return true;
    for (uintptr_t start = address - address % CODE_ALIGNMENT; get_code_from(info, start, code);
         start -= CODE_ALIGNMENT)
        if (code->start == start)
            return address_range_contains(*code, address);
    return false;
}

/* Returns the size of the payload, or 0. */
static size_t describe(struct com_object *info, uintptr_t address, struct control_method *message)
{
    struct method_answer answer = {0};
    struct method_name name;
    struct address_range code;
    uintptr_t function;

    _Static_assert(sizeof(answer) + sizeof(name.text) <= sizeof(message->payload), "any name fits");
    if (!get_function_at(info, address, &function) || !code_around(info, function, address, &code))
        return 0;
    method_name_of(info, function, &name);
    answer.address = code.start;
    answer.size = (uint32_t)(code.end - code.start);
    answer.frame_bytes = machine_code_frame_shape(code.start, answer.size).bytes;
    answer.lasting = name.lasting;
    answer.utf16 = name.utf16;
    memcpy(answer.prologue, (const void *)code.start, min_u64(answer.size, sizeof(answer.prologue)));
    memcpy(message->payload, &answer, sizeof(answer));
    memcpy(message->payload + sizeof(answer), &name.text, name.bytes);
    return sizeof(answer) + name.bytes;
}

static void *send_answers(void *context)
{
    const struct question *question = context;
    struct probe *probe = question->probe;
    struct control_method message = {CONTROL_METHOD, CONTROL_VERSION, {0}};

    for (int i = 0; i < MAX_NAMED_ADDRESSES && question->addresses[i] && !atomic_load(&probe->exiting); i++) {
        size_t size;

        if (!unloads_hold(&probe->unloads, question->addresses[i], question->alive_ns))
            continue;
        size = describe(probe->sessions.info[INSTANCE_BASE], question->addresses[i], &message);
        unloads_allow(&probe->unloads);
        if (size)
            consumers_tell_bytes(&probe->consumers, question->consumer, question->token, &message,
                                 offsetof(struct control_method, payload) + size);
    }
    return NULL;
}

/* The steering thread has run managed code, and the runtime refuses these calls from such a thread. A thread
 * that it does not know also never waits for a GC, which could be waiting for the unload that is being held.
 */
static void answer_on_new_thread(struct question *question)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (!pthread_create(&thread, &attributes, send_answers, question))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

void method_lookup_serve(struct probe *probe, struct consumer *consumer)
{
    struct question question = {.probe = probe, .consumer = consumer};

    pthread_mutex_lock(&probe->consumers.lock);
    question.token = consumer->token;
    question.alive_ns = consumer->unnamed_alive_ns;
    memcpy(question.addresses, consumer->unnamed, sizeof(question.addresses));
    consumer->unnamed[0] = 0;
    pthread_mutex_unlock(&probe->consumers.lock);
    if (!question.addresses[0])
        return;
    answer_on_new_thread(&question);
    consumers_tell(&probe->consumers, consumer, question.token,
                   (struct control_message){.type = CONTROL_NAMED});
}
