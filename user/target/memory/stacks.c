#include "target/memory/stacks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/scope.h"

#define SEARCHED_WORDS 512
#define MAX_GUARD_BYTES ((uint64_t)64 * 1024)

/* The last but one word of the file, which has only one for a thread that is running. */
static uint64_t stack_pointer(int threads, const char *tid)
{
    char text[256];
    char *space;

    snprintf(text, sizeof(text), "%.20s/syscall", tid);
    proc_read_in(threads, text, text, sizeof(text));
    space = strrchr(text, ' ');
    if (space)
        *space = '\0';
    space = strrchr(text, ' ');
    return space ? strtoull(space, NULL, 16) : 0;
}

/* musl keeps what it knows of a thread at the top of its stack, and in that the start and the size of the
 * mapping with its guard. Returns where that ends. */
static uint64_t musl_stack_end(struct address_space *space, const struct vma *vma, uint64_t at)
{
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    uint64_t words[SEARCHED_WORDS];

    pagemap_turn_to(&space->pagemap, vma->end, true);
    for (at &= ~(sizeof(words) - 1); at < vma->end && !address_space_gives_up(space); at += sizeof(words)) {
        if (!address_space_peek(space, at, words, sizeof(words)))
            continue;
        for (size_t i = 0; i + 1 < SEARCHED_WORDS; i++)
            if (!((words[i] | words[i + 1]) & page_mask) && vma->start - words[i] - 1 < MAX_GUARD_BYTES &&
                words[i] + words[i + 1] - at - 1 < MAX_GUARD_BYTES)
                return words[i] + words[i + 1];
    }
    return 0;
}

/* Below a stack is a guard, so its mapping starts with it, but may have merged with the one above. glibc too
 * keeps what it knows of a thread at the top, and tells the kernel of a list in that, even for a running
 * thread. */
static void claim_stack(struct address_space *space, int threads, const char *name)
{
    long tid = strtol(name, NULL, 10);
    uint64_t list = 0;
    uint64_t within;
    const struct vma *vma;

    if (tid <= 0 || tid == space->proc->pid)
        return;
    syscall(SYS_get_robust_list, tid, &list, &(size_t){0});
    within = list ?: stack_pointer(threads, name);
    vma = address_space_find(space, within);
    if (vma && !vma->file)
        address_space_claim(space, (struct claim){vma->start,
                                                  list ? (list | (getpagesize() - 1)) + 1
                                                       : musl_stack_end(space, vma, within),
                                                  AREA_STACKS, (uint64_t)tid});
}

uint64_t stacks_claim(struct address_space *space)
{
    int fd = openat(space->proc->dir, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    SCOPED_DIR DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    uint64_t count = 0;

    if (!threads)
        close_fd(&fd);
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        count += entry->d_name[0] != '.';
        claim_stack(space, fd, entry->d_name);
    }
    return count;
}

char *stack_name(const struct proc *proc, uint64_t tid)
{
    char path[64];
    char name[32];
    char *text;

    snprintf(path, sizeof(path), "task/%" PRIu64 "/comm", tid);
    proc_read_in(proc->dir, path, name, sizeof(name));
    return asprintf(&text, "thread %" PRIu64 " (%.*s)", tid, (int)strcspn(name, "\n"), name) < 0 ? NULL
                                                                                                 : text;
}
