#include "format/prometheus/exposition.h"

#include <stdarg.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "view/columns.h"

struct family family_begin(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return (struct family){out, name, strstr(name, "_seconds") != NULL};
}

/* Not printf: a scrape of a thousand processes has a hundred thousand lines. */
static void put_all(FILE *out, const char *const *texts)
{
    for (; *texts; texts++)
        for (const char *at = *texts; *at; at++)
            putc_unlocked(*at, out);
}

void family_sample(const struct family *family, const char *suffix, const char *labels, uint64_t value, ...)
{
    bool counts = !strcmp(suffix, "_bucket") || !strcmp(suffix, "_count");
    bool labelled = *labels;
    FILE *out = family->out;
    char digits[32] = "";
    va_list more;

    put_all(out, (const char *[]){family->name, suffix, labelled ? "{" : "", labels, NULL});
    va_start(more, value);
    for (const char *name; (name = va_arg(more, const char *)); labelled = true)
        put_all(out,
                (const char *[]){labelled ? "," : "{", name, "=\"", va_arg(more, const char *), "\"", NULL});
    va_end(more);
    put_all(out, (const char *[]){
                     labelled ? "} " : " ",
                     column_format(family->in_seconds && !counts ? 9 : 0, value, digits + sizeof(digits) - 1),
                     "\n", NULL});
}

void label_write(FILE *out, const char *name, const char *value)
{
    SCOPED_MEMORY char *shown = NULL;
    size_t size;
    FILE *text = open_memstream(&shown, &size);

    if (text) {
        text_show(text, value ?: "");
        fclose(text);
    }
    fprintf(out, "%s%s=\"", ftell(out) ? "," : "", name);
    for (const char *at = shown ?: ""; *at; at++)
        fprintf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    putc('"', out);
}
