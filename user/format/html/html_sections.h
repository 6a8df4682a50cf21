/* Gathers sections as the data that sectionView, in page.js, lays out. */
#pragma once

#include "base/json.h"
#include "view/section_sink.h"

struct html_sections {
    struct json_object *all; /* an array, which the caller takes over */
    struct json_object *section;
    size_t column_count;
};

struct section_sink html_sections_sink(struct html_sections *sections);

struct json_object *html_texts(const char *const *texts, size_t count);
