/* What the self-contained pages share: their frame, and JSON that is safe inside a script element. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"
#include "base/json.h"
#include "base/util.h"

/* Declares a file as a string that is built into the program. */
#define EMBED_PATH(name, path)                                                              \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
#define EMBED(name, file) EMBED_PATH(name, "user/format/html/web/" file)

void html_begin(FILE *out, const char *title);

/* Data goes between these two, where the script finds it as the text of a `script.data` element. */
void html_begin_data(FILE *out);
void html_end_data(FILE *out);

/* Writes the value so that no text in it can end the element, and frees it. */
void html_write_json(FILE *out, struct json_object *value);

/* Adds "header", "totals" and "losses", as the text outputs have them, "complete", and "period". */
void html_put_summary(struct json_object *head, const struct process_result *process);

/* Added to the period's start, it gives the very millisecond that other outputs show. */
static inline int64_t html_elapsed_ms(const struct process_result *process, uint64_t time_ns)
{
    return (int64_t)(time_ns / NS_PER_MS) - (int64_t)(process->first_ns / NS_PER_MS);
}

/* For a page with charts, before its end. */
void html_add_timeline(FILE *out);
void html_add_script(FILE *out, const char *script);
/* What all pages share comes before its own script, which runs last. */
void html_end(FILE *out, const char *script);
