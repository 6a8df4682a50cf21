/* From what loaders say on real sockets to what the runtime is to produce. */
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

#include "probe/gc/tick_cycle.h"
#include "probe/sessions.h"
#include "source/usdt/control_socket.h"

#define KEYWORD_BITS 6

static struct provider_state any_state(uint64_t *seed)
{
    return (struct provider_state){random_below(seed, 1 << KEYWORD_BITS), (uint32_t)random_below(seed, 7),
                                   random_below(seed, 3) != 0};
}

static bool plan_gives(const struct plan *plan, enum provider provider, uint64_t keywords, uint32_t level)
{
    return provider_passes(&plan->extra[provider], keywords, level) ||
           (plan->base && provider == PROVIDER_RUNTIME && provider_passes(&GC_STATE, keywords, level));
}

TEST(the_sessions_give_each_event_that_is_wanted_and_no_keyword_that_is_not)
{
    uint64_t seed = 3;

    for (int round = 0; round < 20000; round++) {
        enum provider provider = round % 2 ? PROVIDER_RUNTIME : PROVIDER_PRIVATE;
        uint64_t keyword = 1ULL << random_below(&seed, KEYWORD_BITS);
        uint32_t level = 1 + (uint32_t)random_below(&seed, LEVEL_VERBOSE);
        bool is_wanted = false;
        bool keyword_is_wanted = false;
        struct plan plan = {0};

        for (uint64_t count = random_below(&seed, 4); count--;) {
            struct consumer consumer = {0};

            consumer.providers[provider] = any_state(&seed);
            is_wanted |= provider_passes(&consumer.providers[provider], keyword, level);
            keyword_is_wanted |= provider_passes(&consumer.providers[provider], keyword, 0);
            plan_include_consumer(&plan, &consumer);
        }
        assert_true(plan_gives(&plan, provider, keyword, level) ? keyword_is_wanted : !is_wanted);
    }
}

TEST(gc_lines_need_only_the_session_that_is_never_restarted)
{
    struct consumer consumer = {.providers[PROVIDER_RUNTIME] = GC_STATE};
    struct plan plan = {0};

    plan_include_consumer(&plan, &consumer);
    assert_true(plan.base && !needs_extra_session(plan.extra));
    assert_int_equal(plan_result_for(&consumer, (hresult[]){S_OK, E_FAIL}), S_OK);
    assert_int_equal(plan_result_for(&consumer, (hresult[]){E_FAIL, S_OK}), E_FAIL);
}

TEST(the_keyword_that_forces_a_gc_is_given_once_for_each_asking)
{
    static const bool asks[] = {true, true, false, true};
    static const bool given[] = {true, false, false, true};
    struct consumer consumer = {.providers[PROVIDER_RUNTIME] = GC_STATE};

    for (size_t i = 0; i < ARRAY_SIZE(asks); i++) {
        struct plan plan = {0};

        consumer.providers[PROVIDER_RUNTIME].keywords = KEYWORD_GC | (asks[i] ? KEYWORD_HEAP_COLLECT : 0);
        plan_include_consumer(&plan, &consumer);
        assert_int_equal(plan_gives(&plan, PROVIDER_RUNTIME, KEYWORD_HEAP_COLLECT, LEVEL_INFORMATIONAL),
                         given[i]);
    }
}

TEST(only_the_sessions_of_other_tools_are_counted)
{
    struct sessions sessions = {.thread = pthread_self()};

    assert_true(sessions_note_change(&sessions, true) && sessions_note_change(&sessions, true));
    sessions.is_changing = true;
    assert_false(sessions_note_change(&sessions, false) || sessions_note_change(&sessions, false));
    sessions.is_changing = false;
    assert_true(sessions_note_change(&sessions, false));
    assert_int_equal(atomic_load(&sessions.others), 1);
}

static enum random_sampling random_sampling_beside(uint32_t other_flags, struct provider_state other)
{
    struct consumer consumers[] = {
        {.flags = other_flags, .providers[PROVIDER_RUNTIME] = other},
        {.flags = STATE_FOLLOW_RANDOM | STATE_BREAK_CYCLES,
         .providers[PROVIDER_RUNTIME] = {KEYWORD_GC | KEYWORD_ALLOCATION_SAMPLING, LEVEL_VERBOSE, 1}}};
    struct plan plan = {.ticks_repeat = true};

    for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
        plan_include_consumer(&plan, &consumers[i]);
    return plan_random_sampling(&plan);
}

TEST(a_cycle_of_ticks_is_broken_only_if_no_other_trace_wants_them)
{
    struct provider_state both = {KEYWORD_GC | KEYWORD_ALLOCATION_SAMPLING, LEVEL_VERBOSE, 1};

    assert_int_equal(random_sampling_beside(0, GC_STATE), RANDOM_ALSO_ALONE);
    assert_int_equal(random_sampling_beside(STATE_FOLLOW_RANDOM | STATE_BREAK_CYCLES, both),
                     RANDOM_ALSO_ALONE);
    assert_int_equal(random_sampling_beside(STATE_FOLLOW_RANDOM, both), RANDOM_WITH_OTHERS);
    assert_int_equal(random_sampling_beside(0, (struct provider_state){KEYWORD_GC, LEVEL_VERBOSE, 1}),
                     RANDOM_WITH_OTHERS);
    assert_int_equal(random_sampling_beside(0, both), RANDOM_NEVER);
}

/* Returns the number of the tick with which a cycle was found, or 0. */
static int ticks_to_find_cycle(uint64_t kinds, bool in_turn, uint64_t object_size)
{
    struct tick_cycle cycle = {0};
    uint64_t seed = 5;

    for (int i = 1; i < 100000; i++) {
        struct clr_GCAllocationTick tick = {.TypeID =
                                                in_turn ? (uint64_t)i % kinds : random_below(&seed, kinds),
                                            .ObjectSize = object_size,
                                            .AllocationAmount64 = 106600};

        if (tick_cycle_note(&cycle, &tick))
            return i;
    }
    return 0;
}

TEST(ticks_that_repeat_are_noticed_within_ten_megabytes)
{
    for (uint64_t kinds = 1; kinds <= RECENT_TICKS; kinds++)
        assert_in_range(ticks_to_find_cycle(kinds, true, 40), 1, 10000000 / 106600);
    assert_int_equal(ticks_to_find_cycle(500, false, 40), 0);
    assert_int_equal(ticks_to_find_cycle(1, true, 106560), 0);
}

/* Connects to this process's own control socket, as a loader does. Returns the channel, and stores the
 * answer's type. */
static int request(struct consumers *consumers, uint32_t *answer)
{
    SCOPED_PROC struct proc proc;
    struct control_message message = {0};
    struct error error;
    struct control_socket control_socket;
    int channel;

    assert_int_equal(proc_open(&proc, getpid(), &error), 0);
    assert_true(control_socket_find(&control_socket, &proc));
    assert_int_equal(control_socket_check_version(&control_socket, &proc, &error), 0);
    channel = control_socket_connect(&control_socket, &proc, 7, &error);
    assert_true(channel >= 0 && consumers_admit(consumers, (struct staging_counts){0}));
    assert_int_equal(recv(channel, &message, sizeof(message), 0), sizeof(message));
    *answer = message.type;
    return channel;
}

TEST(a_loader_is_served_until_it_hangs_up_and_one_too_many_is_told_so)
{
    struct consumers consumers = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct control_message wish = {CONTROL_STATE, CONTROL_VERSION,
                                   .state = {.serial = 1, .providers[PROVIDER_RUNTIME] = GC_STATE}};
    struct consumer *first = &consumers.list[0];
    int channels[MAX_CONSUMERS + 1];
    uint32_t answer;

    assert_true(consumers_open_socket(&consumers));
    for (int i = 0; i <= MAX_CONSUMERS; i++) {
        channels[i] = request(&consumers, &answer);
        assert_int_equal(answer, i < MAX_CONSUMERS ? CONTROL_HELLO : CONTROL_FULL);
    }
    assert_int_equal(send(channels[0], &wish, sizeof(wish), 0), sizeof(wish));
    assert_int_equal(consumers_receive(&consumers, first), CONTROL_STATE);
    assert_true(gives_gc_events(first->providers));
    close(channels[0]);
    assert_int_equal(consumers_receive(&consumers, first), CONTROL_STATE);
    assert_false(first->connected || gives_gc_events(first->providers));
    request(&consumers, &answer);
    assert_int_equal(answer, CONTROL_HELLO);
}

RUN_TESTS(CASE(the_sessions_give_each_event_that_is_wanted_and_no_keyword_that_is_not),
          CASE(gc_lines_need_only_the_session_that_is_never_restarted),
          CASE(the_keyword_that_forces_a_gc_is_given_once_for_each_asking),
          CASE(only_the_sessions_of_other_tools_are_counted),
          CASE(a_cycle_of_ticks_is_broken_only_if_no_other_trace_wants_them),
          CASE(ticks_that_repeat_are_noticed_within_ten_megabytes),
          CASE(a_loader_is_served_until_it_hangs_up_and_one_too_many_is_told_so))
