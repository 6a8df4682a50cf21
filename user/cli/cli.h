/* What the commands share: their entry points and argument parsing. */
#pragma once

#include <argp.h>
#include <stdbool.h>

#include "run/io/message.h"

/* Each takes the arguments from its own name on, and returns the exit status, or that of launch_status. */
int command_run(int argc, char **argv);
int command_enable(int argc, char **argv);
int command_disable(int argc, char **argv);
int command_status(int argc, char **argv);
int command_top(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_agent(int argc, char **argv);
int command_report(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_memory(int argc, char **argv);
int command_alloc(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_collect(int argc, char **argv);
int command_rundown(int argc, char **argv);
int command_load(int argc, char **argv);
int command_probes(int argc, char **argv);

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
