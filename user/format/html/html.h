/* What the self-contained pages share: their frame, and JSON that is safe inside a script element. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"
#include "base/json.h"

/* Declares a file of user/format/html/web as a string that is built into the program. */
#define EMBED(name, file)                                                           \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"user/format/html/web/" file \
            "\"\n.byte 0\n.popsection");                                            \
    extern const char name[] __attribute__((visibility("hidden")))

void html_begin(FILE *out, const char *title);

/* Data goes between these two, where the script finds it as the text of a `script.data` element. */
void html_begin_data(FILE *out);
void html_end_data(FILE *out);

/* Writes the value so that no text in it can end the element, and frees it. */
void html_write_json(FILE *out, struct json_object *value);

/* Adds "header", "totals" and "losses", as the text outputs have them, and "complete". */
void html_put_summary(struct json_object *head, const struct process_result *process);

void html_end(FILE *out, const char *script);
