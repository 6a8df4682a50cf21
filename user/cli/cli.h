/* What the commands share: their entry points, messages, exit statuses and argument parsing. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_WRONG_CALL = 2,
};

/* Each takes the arguments from its own name on, and returns the exit status, or that of launch_status. */
int command_run(int argc, char **argv);
int command_enable(int argc, char **argv);
int command_disable(int argc, char **argv);
int command_status(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_report(int argc, char **argv);
int command_alloc(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_collect(int argc, char **argv);
int command_rundown(int argc, char **argv);
int command_load(int argc, char **argv);
int command_probes(int argc, char **argv);

/* One line on standard error, in which any text from a target stays text. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* From now on, a line that its reader has no room for is dropped and counted. */
void say_never_wait(void);
uint64_t say_dropped(void);
/* Says the message, and returns STATUS_FAILED. */
int failed(const struct error *error);

/* For a command that has written its results: its status, which is a failure if they could not be written. */
int finish_output(FILE *out);

/* Each process takes a few descriptors. `previous` may be NULL. */
void raise_open_files(struct rlimit *previous);

/* Parses a command's arguments in order, and exits on a wrong call. */
void parse_arguments(const struct argp *parser, int argc, char **argv, void *input);

/* For a command whose only option is --json, besides those of a child parser if any: whether it was given. */
bool parse_json_flag(const char *purpose, const struct argp *child, void *child_input, int argc, char **argv);

/* These end the program with STATUS_WRONG_CALL when the text is bad. */
_Noreturn void wrong_call(const struct argp_state *state, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
uint64_t duration_argument(const struct argp_state *state, const char *option, const char *text);
uint64_t size_argument(const struct argp_state *state, const char *option, const char *text);
uint32_t count_argument(const struct argp_state *state, const char *option, const char *text);
uint32_t id_argument(const struct argp_state *state, const char *what, const char *text);
