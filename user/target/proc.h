/* What /proc says about a process. All of it is the process's own say, and is bounded and checked as such. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

#define MAX_COMMAND_BYTES 4096
/* The most that execve takes. */
#define MAX_ENVIRONMENT_BYTES ((size_t)6 * 1024 * 1024)

struct proc {
    pid_t pid;
    int dir;       /* /proc/PID, which stays this process's even if the number is reused */
    pid_t own_pid; /* in its own pid namespace */
    pid_t parent;
    uid_t uid;
    gid_t gid;
    char state;
    uint64_t start_ticks;
};

int proc_open(struct proc *proc, pid_t pid, struct error *error);
void proc_close(struct proc *proc);

/* Opens a file of a folder such as `dir` above for reading, or returns NULL. */
FILE *proc_open_in(int dir, const char *name);

/* In a small file of such a folder, the number after the label that starts a line; or `absent`. */
uint64_t proc_number_in(int dir, const char *name, const char *label, uint64_t absent);
/* The same for several labels in one reading. A number whose label is missing stays as it is. */
void proc_numbers_in(int dir, const char *name, const char *const labels[], uint64_t numbers[], size_t count);

/* Reads the start of a small file as a string, and returns its length. */
size_t proc_read_in(int dir, const char *name, char *text, size_t capacity);

#define SCOPED_PROC __attribute__((cleanup(proc_close)))

bool proc_is_stopped(const struct proc *proc);
bool proc_has_memory(const struct proc *proc);     /* false from the moment that it exits */
uint64_t proc_heap_start(const struct proc *proc); /* where its program break was at first */
uint64_t proc_age_ns(const struct proc *proc);
bool proc_descends_from(pid_t pid, pid_t ancestor);

/* Stores the start of its "cmdline" or "environ", in which a zero ends each word, and returns the length. */
size_t proc_read_words(const struct proc *proc, const char *name, char *text, size_t capacity);

#define for_each_word(word, text, length) \
    for (const char *word = (text); word < (text) + (length); word += strlen(word) + 1)

/* Among the words of a command line, the assembly that `dotnet` runs. NULL for any other program. */
const char *entry_assembly_in(const char *arguments, size_t length);

/* The command line as valid UTF-8, with spaces between the arguments. The caller frees it. */
char *proc_command(const struct proc *proc);

/* Likewise the name of its program, or under `dotnet` of its entry assembly. */
char *proc_name(const struct proc *proc);
/* A variable of the environment that the process started with, or NULL. The caller frees it. */
char *proc_getenv(const struct proc *proc, const char *name);

/* How far its CLOCK_MONOTONIC is ahead of this process's. */
int64_t proc_clock_lead_ns(const struct proc *proc);

struct runtime_threads {
    bool finalizer; /* every .NET runtime that has started has one */
    unsigned server_gc;
};

struct runtime_threads proc_runtime_threads(const struct proc *proc);

/* Opens a path as the process would resolve it, unable to leave its root. Returns a descriptor or -errno. */
int proc_open_path(const struct proc *proc, const char *path, int flags);

/* Zeroes stand for no file. */
struct file_id {
    uint64_t device;
    uint64_t inode;
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct file_id file_id;
    bool readable;
    bool writable;
    bool executable;
    const char *path; /* empty for anonymous memory */
};

/* Calls `visit` for each mapping until it returns true. Returns 0 or -errno. */
int proc_each_mapping(const struct proc *proc, bool (*visit)(void *context, const struct mapping *mapping),
                      void *context);

/* A handle for the file reader to the file behind a mapping, whatever has become of its name; or -errno. */
int proc_find_mapping(const struct proc *proc, uint64_t start, uint64_t end);
/* The same file through file_reader_open. */
int proc_open_mapping(const struct proc *proc, uint64_t start, uint64_t end);

/* These call `visit` for each process, and for each in which a .NET runtime has started. */
void proc_each(void (*visit)(void *context, pid_t pid), void *context);
void proc_each_runtime(void (*visit)(void *context, pid_t pid), void *context);
