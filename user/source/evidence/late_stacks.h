/* The stacks of one target's late threads, from the kernel's copies to names. Precompiled methods are named
 * from their images. The source is asked about the others, and its answers are kept. */
#pragma once

#include "gctrace/evidence.h"
#include "symbols/unwind.h"

#define MAX_LATE_FRAMES 64

struct found_method {
    uint64_t address;
    uint32_t size;
    bool lasting; /* its code is never unloaded */
    uint8_t prologue[PROLOGUE_BYTES];
    uint32_t frame_bytes;
    char *name;
};

/* Asks a process which JIT-compiled methods it has at some addresses, whose code ran after `alive_ns`.
 * Returns whether answers will come. */
struct method_finder {
    bool (*ask)(void *context, const uint64_t *addresses, size_t count, uint64_t alive_ns);
    void *context;
};

struct late_stack {
    uint64_t serial; /* of its pause */
    uint32_t tid;
    uint32_t depth;
    uint64_t frames[MAX_LATE_FRAMES];
    struct stack_record *copy; /* NULL once its pause has been reported */
    uint64_t answers_seen;
    struct late_stack *prev, *next;
};

/* The targets of a trace whose code is open. Each holds a copy of its images' metadata, and on a
 * starved machine every target has late threads at once. */
struct code_readers {
    struct late_stacks *open[3];
};

/* A zeroed struct with `readers` is ready. */
struct late_stacks {
    struct code_readers *readers;
    pid_t pid;
    struct late_stack *list; /* oldest first */
    size_t count;
    bool has_code;
    struct code_map code;
    uint64_t refreshed_ns;
    struct unwinder unwinder;

    struct map methods; /* start -> struct known_method */
    struct map asked;   /* address -> when the last pause began for which it was asked about */
    uint64_t asked_ns;  /* 0 while no answer is awaited */
    uint64_t asked_serial;
    uint64_t answers;
};

void late_stacks_add(struct late_stacks *stacks, pid_t pid, const struct stack_record *record);

/* NULL if there is none. */
struct late_stack *late_stacks_find(struct late_stacks *stacks, uint64_t serial, uint32_t tid);

/* Drops the stacks of all pauses before that one, and settles its own. */
void late_stacks_drop(struct late_stacks *stacks, uint64_t serial);

/* Asks for the names that the stack lacks. `began_ns` is of its pause, on the
 * target's clock. Returns whether an answer is worth waiting for. */
bool late_stacks_ask(struct late_stacks *stacks, const struct late_stack *stack, uint64_t began_ns,
                     const struct method_finder *finder);

/* Takes one answer, and takes over its name. */
void late_stacks_take_method(struct late_stacks *stacks, struct found_method method);
void late_stacks_end_answers(struct late_stacks *stacks);

/* The names, each ended by a line feed, for the caller to free; or NULL without memory. */
char *late_stacks_names(struct late_stacks *stacks, const struct late_stack *stack);

void late_stacks_free(struct late_stacks *stacks);

/* Closes the code of the targets that have not needed it for a while. */
void code_readers_sweep(struct code_readers *readers);
