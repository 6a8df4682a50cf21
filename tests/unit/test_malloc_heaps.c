/* The walk of malloc's heaps, on a child process with a real malloc, against what that says of itself. */
#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "target/memory/scan.h"
#include "unit.h"

#define BLOCKS 20000
#define ROUNDS 6

/* Blocks of every size, full of numbers that look like the headers of chunks. */
static void use_malloc(uint64_t seed, bool corrupts)
{
    static uint64_t *blocks[BLOCKS];

    for (int step = 0; step < 3 * BLOCKS; step++) {
        uint64_t **block = &blocks[random_below(&seed, BLOCKS)];
        size_t most_words = 2U << random_below(&seed, step % 100 ? 10 : 16);
        size_t words = 1 + random_below(&seed, most_words);

        free(*block);
        *block = step < 2 * BLOCKS ? malloc(words * sizeof(**block)) : NULL;
        for (size_t i = 0; *block && i < words; i++)
            (*block)[i] = random_next(&seed) & 0x3f1;
    }
    for (int i = 0; i < BLOCKS && corrupts; i += 500)
        if (blocks[i] && malloc_usable_size(blocks[i]) < 4096)
            *(volatile uint64_t *)((uintptr_t)blocks[i] - sizeof(uint64_t)) =
                random_below(&seed, 1 << 30) << 24 | 8;
}

static void scan_child(uint64_t seed, bool corrupts, struct mallinfo2 *own, struct memory_sample *sample)
{
    struct scan scan = {0};
    int ends[2];
    pid_t child;

    assert_int_equal(pipe(ends), 0);
    child = fork();
    if (!child) {
        use_malloc(seed, corrupts);
        *own = corrupts ? *own : mallinfo2();
        if (write(ends[1], own, sizeof(*own)) > 0)
            pause();
        _exit(1);
    }
    assert_int_equal(read(ends[0], own, sizeof(*own)), sizeof(*own));
    assert_int_equal(proc_open(&scan.proc, child, &(struct error){0}), 0);
    assert_int_equal(scan_run(&scan), 0);
    *sample = scan.sample;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    scan_free(&scan);
    proc_close(&scan.proc);
    close(ends[0]);
    close(ends[1]);
}

TEST(the_free_and_the_large_chunks_are_mallocs_own)
{
    for (uint64_t seed = 1; seed <= ROUNDS; seed++) {
        struct mallinfo2 own;
        struct memory_sample sample;

        scan_child(seed, false, &own, &sample);
        /* A sanitizer brings a malloc of its own. */
        assert_int_equal(!(sample.flags & SAMPLE_HAS_MALLOC), !own.arena);
        if (!own.arena)
            return;
        assert_int_equal(sample.areas[AREA_MALLOC_ARENAS].committed_bytes, own.arena);
        assert_int_equal(sample.areas[AREA_MALLOC_MAPPED].committed_bytes, own.hblkhd);
        /* A thread's own cache holds seven chunks of each size, which malloc counts as used. */
        assert_in_range(sample.malloc_free.committed_bytes, own.fordblks, own.fordblks + 4096);
    }
}

/* How far it strays in one heap depends on what malloc has put where, so the heaps are judged together. */
TEST(the_walk_finds_its_way_after_a_broken_header)
{
    uint64_t found_bytes = 0;
    uint64_t free_bytes = 0;

    for (uint64_t seed = 1; seed <= ROUNDS; seed++) {
        struct mallinfo2 own;
        struct memory_sample sample;

        scan_child(seed, false, &own, &sample);
        scan_child(seed, true, &own, &sample);
        found_bytes += sample.malloc_free.committed_bytes;
        free_bytes += own.fordblks;
    }
    assert_in_range(found_bytes, free_bytes / 100 * 97, free_bytes / 100 * 103);
}

RUN_TESTS(CASE(the_free_and_the_large_chunks_are_mallocs_own),
          CASE(the_walk_finds_its_way_after_a_broken_header))
