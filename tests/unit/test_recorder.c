/* The flight recorder, fed by hand. Its captures are read back from a folder of the test's own. */
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "agent/recorder.h"
#include "base/scope.h"
#include "clr/own_events.h"
#include "source/file/file_source.h"
#include "unit.h"

#define START_NS (1700000000 * NS_PER_S)
#define PATIENCE_MS 60000
#define FILLER_BYTES 1000
#define OLD_CAPTURE "gctrace-20200101T000000.000Z-pause-1-old.nettrace"

struct rig {
    char folder[256];
    struct recorder recorder;
    struct observer observer;
    struct process_result processes[2];
    struct process_result *speaker;
    struct event_sink sink;
    int last_result;
};

/* What a capture holds. Each GC's number is in its GCStart. */
struct contents {
    uint32_t first_gc;
    uint32_t last_gc;
    uint32_t gcs;
    uint32_t descriptions;
    uint32_t names;
    uint32_t states;
    uint32_t level;
    uint32_t clock_steps;
    uint64_t first_ns;
    uint64_t first_gc_ns;
};

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY);
}

static void tell(void *context, const struct pending_capture *capture, int result)
{
    (void)capture;
    ((struct rig *)context)->last_result = result;
}

static int pass_on(void *context, const struct event *event)
{
    struct rig *rig = context;

    rig->speaker->last_ns = event->time_ns;
    return rig->observer.event(rig->observer.context, rig->speaker, event);
}

static struct event_origin at(struct rig *rig, int index, uint64_t time_ms)
{
    rig->speaker = &rig->processes[index];
    return (struct event_origin){&rig->sink, rig->speaker->pid, START_NS + time_ms * NS_PER_MS, 0};
}

static void begin(struct rig *rig)
{
    *rig = (struct rig){
        .recorder = {.over_ns = NS_PER_S,
                     .window_ns = 3600 * NS_PER_S,
                     .interval_ns = 3600 * NS_PER_S,
                     .max_bytes = 32 * MIB,
                     .tell = tell,
                     .context = rig,
                     .archive = {.max_bytes = 32 * MIB,
                                 .open_folder = open_folder,
                                 .folder = rig->folder,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER}},
        .processes = {{.pid = 11, .description.name = "../first"}, {.pid = 22, .description.name = "second"}},
        .sink = {pass_on, rig}};
    snprintf(rig->folder, sizeof(rig->folder), "%s/gctrace-recorder-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(rig->folder));
    rig->observer = recorder_observer(&rig->recorder);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(rig->observer.started(&rig->recorder, &rig->processes[i]), 0);
        assert_int_equal(emit_process(at(rig, i, 0), &(struct description){"app", "10.0.0", .name = "app"}),
                         0);
    }
}

static void add_event(struct event_origin origin, enum event_key key, uint32_t number)
{
    uint32_t bytes[FILLER_BYTES / sizeof(uint32_t)] = {number};
    struct event_type type =
        event_type_of(PROVIDER_RUNTIME, (uint16_t)key, 2, LEVEL_INFORMATIONAL, KEYWORD_GC);
    struct event event = {.type = &type,
                          .pid = origin.pid,
                          .time_ns = origin.time_ns,
                          .payload = {cursor_over(bytes, sizeof(bytes)), sizeof(uint64_t)}};

    assert_int_equal(origin.sink->take(origin.sink->context, &event), 0);
}

/* GC number N begins at N milliseconds. */
static void collect(struct rig *rig, int index, uint32_t first, uint32_t last, uint64_t pause_ms)
{
    for (uint32_t number = first; number <= last; number++) {
        struct event_origin origin = at(rig, index, number);
        struct collection collection = {
            .gc = {.number = number, .time_ns = origin.time_ns, .pause_ns = pause_ms * NS_PER_MS}};

        add_event(origin, EVENT_GCStart, number);
        assert_int_equal(rig->observer.collection(&rig->recorder, rig->speaker, &collection), 0);
    }
}

/* Ending a process makes any capture that is due, and closing waits for the disk. */
static void finish(struct rig *rig)
{
    for (int i = 0; i < 2; i++)
        assert_int_equal(rig->observer.ended(&rig->recorder, &rig->processes[i]), 0);
    assert_int_equal(rig->recorder.bytes, 0);
    assert_int_equal(recorder_close(&rig->recorder), 0);
}

static int note_contents(void *context, const struct event *event)
{
    struct contents *contents = context;
    struct payload payload = event->payload;
    uint32_t key = event->type->key;

    contents->first_ns = contents->first_ns ?: event->time_ns;
    contents->descriptions += key == EVENT_Process;
    contents->names += key == EVENT_MethodLoadVerbose;
    contents->clock_steps += key == EVENT_ClockStep;
    contents->states += key == EVENT_RuntimeState;
    if (key == EVENT_RuntimeState)
        contents->level = clr_read_RuntimeState(&payload).Level;
    if (key == EVENT_GCStart) {
        contents->last_gc = clr_read_GCStart(&payload).Count;
        contents->first_gc = contents->first_gc ?: contents->last_gc;
        contents->first_gc_ns = contents->first_gc_ns ?: event->time_ns;
        contents->gcs++;
    }
    return 0;
}

/* Removes the files that fit, and returns how many there were. With `contents`, it reads the last. */
static size_t take_files(const struct rig *rig, const char *pattern, struct contents *contents)
{
    char path[PATH_MAX];
    glob_t found = {0};
    size_t count;

    snprintf(path, sizeof(path), "%s/%s", rig->folder, pattern);
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SCOPED_FD int fd = open(found.gl_pathv[i], O_RDONLY);

        if (contents) {
            *contents = (struct contents){0};
            assert_int_equal(
                file_source_read(fd, path, &(struct event_sink){note_contents, contents}, &(struct error){0}),
                SOURCE_ENDED);
        }
        unlink(found.gl_pathv[i]);
    }
    count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void take_first_capture(struct rig *rig)
{
    const _Atomic uint64_t *outcomes = rig->recorder.captures[TRIGGER_PAUSE];

    for (int i = 0; i < PATIENCE_MS && !outcomes[CAPTURE_WRITTEN]; i++, sleep_ms(1))
        rig->observer.tick(&rig->recorder);
    assert_int_equal(take_files(rig, "*-pause-*", NULL), 1);
}

static void assert_nothing_else(const struct rig *rig)
{
    assert_int_equal(rmdir(rig->folder), 0);
}

static void plant(const struct rig *rig, const char *name, off_t size)
{
    SCOPED_FD int folder = open_folder(rig->folder);
    SCOPED_FD int fd = openat(folder, name, O_WRONLY | O_CREAT, 0600);

    assert_int_equal(ftruncate(fd, size), 0);
}

TEST(a_long_pause_leaves_the_window_before_it_with_the_names_and_the_state_in_force)
{
    struct rig rig;
    struct contents contents;

    begin(&rig);
    rig.recorder.window_ns = 100 * NS_PER_MS;
    add_event(at(&rig, 0, 0), EVENT_MethodLoadVerbose, 0);
    for (uint32_t level = LEVEL_INFORMATIONAL; level <= LEVEL_VERBOSE; level++) {
        emit_runtime_state(at(&rig, 0, 0), &(struct provider_state){KEYWORD_GC, level, 1});
        emit_clock_step(at(&rig, 0, 0), level);
    }
    collect(&rig, 0, 1, 999, 999);
    collect(&rig, 1, 1, 999, 999);
    collect(&rig, 0, 1000, 1000, 1000);
    finish(&rig);

    assert_int_equal(take_files(&rig, "gctrace-*Z-pause-11-.._first.nettrace", &contents), 1);
    /* Events leave by the chunk, which holds 15 of these. */
    assert_in_range(contents.first_gc, 900 - 15, 900);
    assert_int_equal(contents.last_gc, 1000);
    assert_int_equal(contents.gcs, 1001 - contents.first_gc);
    assert_int_equal(contents.first_ns, contents.first_gc_ns);
    assert_true(contents.descriptions == 1 && contents.names == 1 && contents.clock_steps == 1);
    assert_true(contents.states == 1 && contents.level == LEVEL_VERBOSE);
    assert_nothing_else(&rig);
}

TEST(within_the_interval_only_a_pause_of_twice_the_length_is_captured)
{
    static const uint64_t pauses_ms[] = {2000, 1000, 3999, 4000};
    struct rig rig;

    begin(&rig);
    for (uint32_t i = 0; i < ARRAY_SIZE(pauses_ms); i++) {
        uint64_t skipped = rig.recorder.captures[TRIGGER_PAUSE][CAPTURE_SKIPPED];

        collect(&rig, 0, i + 1, i + 1, pauses_ms[i]);
        assert_int_equal(rig.recorder.captures[TRIGGER_PAUSE][CAPTURE_SKIPPED] - skipped, i != 0 && i != 3);
        if (!i)
            take_first_capture(&rig);
    }
    finish(&rig);

    assert_int_equal(rig.recorder.captures[TRIGGER_PAUSE][CAPTURE_WRITTEN], 2);
    assert_int_equal(take_files(&rig, "gctrace-*Z-pause-11-*", NULL), 1);
    assert_nothing_else(&rig);
}

TEST(a_flood_crowds_out_only_its_own_events)
{
    struct rig rig;
    struct contents contents;

    begin(&rig);
    rig.recorder.max_bytes = MIB;
    collect(&rig, 0, 1, 100, 1);
    collect(&rig, 1, 1, 5000, 1);
    assert_in_range(rig.recorder.bytes, MIB * 9 / 10, MIB);
    assert_true(rig.recorder.crowded_out_bytes >= 5100 * FILLER_BYTES - MIB);
    recorder_request(&rig.recorder);
    finish(&rig);

    assert_int_equal(take_files(&rig, "*-signal-11-*", &contents), 1);
    assert_true(contents.first_gc == 1 && contents.gcs == 100);
    assert_int_equal(take_files(&rig, "*-signal-22-*", &contents), 1);
    assert_true(contents.first_gc > 4000 && contents.gcs == 5001 - contents.first_gc);
    assert_nothing_else(&rig);
}

TEST(an_oom_kill_outweighs_a_request_and_a_death_in_a_pause_ignores_the_interval)
{
    struct rig rig;

    begin(&rig);
    collect(&rig, 1, 1, 1, 9000);
    take_first_capture(&rig);
    recorder_request(&rig.recorder);
    rig.processes[0].oom_killed = true;
    rig.processes[1].open_pause = (struct open_pause){.begin_ns = START_NS, .elapsed_ns = NS_PER_S};
    finish(&rig);

    assert_int_equal(take_files(&rig, "*-oom-11-*", NULL), 1);
    assert_int_equal(take_files(&rig, "*-pause-22-*", NULL), 1);
    assert_nothing_else(&rig);
}

/* With a folder that is at its limit, and files that may grow to that size. */
static void capture_beside_an_old_one(struct rig *rig, rlim_t file_bytes)
{
    struct rlimit limit;
    struct pending_capture capture = {.name = "gctrace-20260101T000000.000Z-pause-1-new.nettrace",
                                      .size = MIB / 2};

    begin(rig);
    rig->recorder.archive.max_bytes = MIB;
    plant(rig, OLD_CAPTURE, MIB);
    plant(rig, "notes", 2 * MIB);
    capture.fd = memfd_create("capture", 0);
    assert_int_equal(ftruncate(capture.fd, (off_t)capture.size), 0);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_bytes, limit.rlim_max});
    archive_send(&rig->recorder.archive, &capture);
    recorder_close(&rig->recorder);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(take_files(rig, "notes", NULL), 1);
}

TEST(the_oldest_capture_makes_way_only_for_one_that_has_been_written)
{
    struct rig rig;

    capture_beside_an_old_one(&rig, MIB / 4);
    assert_int_equal(rig.last_result, -EFBIG);
    assert_int_equal(take_files(&rig, OLD_CAPTURE, NULL), 1);
    assert_nothing_else(&rig);

    capture_beside_an_old_one(&rig, MIB);
    assert_int_equal(rig.last_result, 0);
    assert_int_equal(take_files(&rig, "*-new.nettrace", NULL), 1);
    assert_nothing_else(&rig);
}

RUN_TESTS(CASE(a_long_pause_leaves_the_window_before_it_with_the_names_and_the_state_in_force),
          CASE(within_the_interval_only_a_pause_of_twice_the_length_is_captured),
          CASE(a_flood_crowds_out_only_its_own_events),
          CASE(an_oom_kill_outweighs_a_request_and_a_death_in_a_pause_ignores_the_interval),
          CASE(the_oldest_capture_makes_way_only_for_one_that_has_been_written))
