/* A native library whose allocations are known. Like most, it keeps no frame pointers. Each `leak_` function
 * leaks about the bytes that it is given. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define PAGE ((size_t)4096)
#define BATCH 4096

void *cxx_new(size_t size) __asm__("_Znwm");
void *cxx_new_array(size_t size) __asm__("_Znam");
void cxx_delete(void *block) __asm__("_ZdlPv");
void leak_in_cxx(size_t bytes) __asm__("_ZN4Shop4Cart3AddEm");

/* The compiler cannot see what becomes of the block. */
static void *keep(void *block, size_t size)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return memset(block, 1, size);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is what these are for
#define LEAKER(name, size, call)                           \
    FUNCTION void leak_by_##name(size_t bytes)             \
    {                                                      \
        for (size_t sum = 0; sum < bytes; sum += (size)) { \
            keep(call, size);                              \
        }                                                  \
    }

static void *aligned_by_posix(size_t size)
{
    void *block = NULL;

    return posix_memalign(&block, 64, size) ? NULL : block;
}

LEAKER(malloc, 200, malloc(200))
LEAKER(large_malloc, 1000000, malloc(1000000))
LEAKER(calloc, 5000, calloc(50, 100))
LEAKER(aligned_alloc, 6400, aligned_alloc(64, 6400))
LEAKER(memalign, 7000, memalign(128, 7000))
LEAKER(posix_memalign, 9000, aligned_by_posix(9000))
LEAKER(valloc, 3 * PAGE, valloc(3 * PAGE))
LEAKER(mmap, 40 * PAGE, mmap(NULL, 40 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))

FUNCTION void leak_by_strdup(size_t bytes)
{
    char text[3000] = "";

    keep(text, sizeof(text) - 1);
    for (size_t sum = 0; sum < bytes; sum += sizeof(text))
        keep(strdup(text), 1);
}

FUNCTION void leak_in_cxx(size_t bytes)
{
    for (size_t sum = 0; sum < bytes; sum += 8000) {
        keep(cxx_new(3000), 3000);
        keep(cxx_new_array(5000), 5000);
        cxx_delete(keep(cxx_new(20000), 1));
    }
}

/* Only each block's last size stays, and a failure does not end it. */
FUNCTION void leak_by_realloc(size_t bytes)
{
    for (size_t sum = 0; sum < bytes; sum += 64000) {
        void *block = NULL;

        for (size_t size = 1000; size <= 64000; size *= 2)
            block = keep(realloc(block, size), size);
        if (realloc(block, PTRDIFF_MAX))
            abort();
    }
}

/* Of each mapping, a quarter is unmapped from the middle, and the end is moved and doubled. */
FUNCTION void leak_by_parts(size_t bytes)
{
    for (size_t sum = 0; sum < bytes; sum += 64 * PAGE) {
        char *start = mmap(NULL, 64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        munmap(start + 32 * PAGE, 16 * PAGE);
        keep(start, 32 * PAGE);
        keep(mremap(start + 48 * PAGE, 16 * PAGE, 32 * PAGE, MREMAP_MAYMOVE), 32 * PAGE);
    }
}

static FUNCTION void leak_in_static(size_t bytes)
{
    for (size_t sum = 0; sum < bytes; sum += 10000)
        keep(malloc(10000), 1);
}

FUNCTION void leak_unexported(size_t bytes)
{
    leak_in_static(bytes);
    __asm__ volatile(""); /* no tail call */
}

/* As a library with an allocator of its own does, it reserves addresses and then commits them. */
FUNCTION void leak_privately(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    keep(start, bytes);
}

static void *free_all(void *blocks)
{
    for (int i = 0; i < BATCH; i++)
        free(((void **)blocks)[i]);
    return NULL;
}

FUNCTION void free_on_another_thread(size_t bytes)
{
    static void *blocks[BATCH];
    pthread_t thread;

    for (size_t sum = 0; sum < bytes; sum += (size_t)BATCH * 4000) {
        for (int i = 0; i < BATCH; i++)
            blocks[i] = keep(malloc(4000), 1);
        if (pthread_create(&thread, NULL, free_all, blocks) || pthread_join(thread, NULL))
            abort();
    }
}

/* Leaks of several sizes, among three times as much that is freed. */
FUNCTION void leak_pattern(size_t bytes)
{
    for (int round = 0; round < 10; round++) {
        leak_by_malloc(bytes / 100);
        leak_by_calloc(bytes / 50);
        free_on_another_thread(bytes / 10 * 3);
        leak_by_realloc(bytes / 100 * 3);
        leak_by_large_malloc(bytes / 50);
        leak_in_cxx(bytes / 50);
    }
    __asm__ volatile(""); /* no tail call */
}

/* Returns the picoseconds for each pair of calls. */
uint64_t time_malloc_and_free(size_t size, uint64_t pairs)
{
    struct timespec start;
    struct timespec end;

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (uint64_t i = 0; i < pairs; i++)
        free(keep(malloc(size), 0));
    clock_gettime(CLOCK_MONOTONIC, &end);
    return (uint64_t)((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) * 1000 /
           (pairs ?: 1);
}

/* musl lacks it, and would refuse to bind this library at once. */
#pragma weak mallinfo2

uint64_t malloc_used_bytes(void)
{
    struct mallinfo2 info = mallinfo2();

    return info.uordblks + info.hblkhd;
}

/* Whether this library's calls go straight to the allocator. */
int is_unhooked(void)
{
    return (void *)malloc == dlsym(RTLD_DEFAULT, "malloc") && (void *)free == dlsym(RTLD_DEFAULT, "free");
}

/* The rest puts a process through all that hooks must survive, and aborts if anything goes wrong. */

static atomic_ulong rounds;

static void check(int holds)
{
    if (!holds)
        abort();
}

static void allocate_and_check(unsigned *seed)
{
    size_t size = (size_t)1 << rand_r(seed) % 19;
    char *block;

    errno = EDOM;
    block = keep(malloc(size), size);
    block = realloc(block, 2 * size);
    check(block && block[size - 1] == 1 && errno == EDOM);
    free(block);
    cxx_delete(keep(cxx_new(size), 1));
}

static void *allocate_once(void *seed)
{
    allocate_and_check(seed);
    return NULL;
}

static void fork_and_allocate(unsigned *seed)
{
    pid_t child = fork();
    int status;

    if (!child) {
        allocate_and_check(seed);
        _exit(0);
    }
    while (waitpid(child, &status, 0) < 0)
        check(errno == EINTR);
    check(status == 0);
}

static void load_and_unload(const char *path)
{
    void *library = dlopen(path, rounds % 2 ? RTLD_NOW : RTLD_LAZY);
    uint64_t (*function)(size_t, uint64_t) = library ? dlsym(library, "time_malloc_and_free") : NULL;

    if (!function)
        abort();
    function(50000, 4);
    check(!dlclose(library));
}

/* The C library's malloc is not for signal handlers, but mapping and freeing nothing are. */
static void on_signal(int number)
{
    void *volatile nothing = NULL;

    (void)number;
    free(nothing);
    munmap(mmap(NULL, 16 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 16 * PAGE);
}

static void *stress(void *path)
{
    unsigned seed = (unsigned)gettid();
    pthread_t thread;

    for (;; rounds++) {
        int choice = rand_r(&seed) % 64;

        for (int i = 0; i < 20; i++)
            allocate_and_check(&seed);
        if (choice == 0)
            fork_and_allocate(&seed);
        else if (choice < 4)
            check(!pthread_create(&thread, NULL, allocate_once, &seed) && !pthread_join(thread, NULL));
        else if (choice < 20)
            load_and_unload(path);
        else if (choice < 24)
            kill(getpid(), SIGURG);
        usleep(5000);
    }
    return NULL;
}

/* `paths` has copies of this library, with colons between them. */
void start_stress(const char *paths)
{
    static char copy[4096];
    char *rest = strncpy(copy, paths, sizeof(copy) - 1);
    char *path = NULL;
    pthread_t thread;

    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    for (int i = 0; i < 16; i++) {
        path = i % 4 == 0 && rest ? strsep(&rest, ":") : path;
        check(!pthread_create(&thread, NULL, stress, path));
    }
}

uint64_t stress_rounds(void)
{
    return rounds;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
