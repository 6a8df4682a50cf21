/* Durations, sizes and times: as people type them, and as they like to read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/value.h"

/* 500ms, 30s, 1.5 min, 1h30m, a bare number of seconds, hh:mm:ss or dd:hh:mm:ss. */
int parse_duration(const char *text, uint64_t *duration_ns, struct error *error);
/* 256K, 8 MiB, a bare number of bytes. The multiples are powers of 1024. */
int parse_size(const char *text, uint64_t *bytes, struct error *error);
/* "85%" or "85" is 0.85. */
int parse_share(const char *text, double *share, struct error *error);
/* 0 for anything but one positive number. */
uint32_t positive_number(const char *text);

/* Short text that is returned by value, so that it can stand in a printf call: show_bytes(n).text. */
struct shown {
    char text[48];
};

/* Cut to fit. NULL gives nothing. */
struct shown shown_of(const char *text);
struct shown show_count(uint64_t count);
struct shown show_millicores(uint64_t millicores);
struct shown show_percent(uint64_t percent);
struct shown show_duration(uint64_t duration_ns);
/* From two minutes on, in minutes, hours or days. */
struct shown show_long_duration(uint64_t duration_ns);
/* In powers of 1000, as PerfView counts. */
struct shown show_bytes(uint64_t bytes);
/* With its sign. */
struct shown show_change(int64_t change, struct shown (*show)(uint64_t));
/* RFC 3339 in UTC, with nanoseconds. */
struct shown show_timestamp(uint64_t unix_ns);
/* The local time of day, with milliseconds. */
struct shown show_time_of_day(uint64_t unix_ns);
/* The same between the date and the offset from UTC. */
struct shown show_moment(uint64_t unix_ns);
/* A known value, in any unit but a word or a text. */
struct shown show_value(enum unit unit, struct value value);

#define COUNT_TEXT(value) show_count(value).text
#define TIME_TEXT(value) show_duration(value).text
#define BYTES_TEXT(value) show_bytes(value).text
