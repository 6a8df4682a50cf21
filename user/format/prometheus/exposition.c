#include "format/prometheus/exposition.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

struct family family_begin(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return (struct family){out, name, strstr(name, "_seconds") != NULL};
}

void family_sample(const struct family *family, const char *suffix, const char *labels, uint64_t value, ...)
{
    bool counts = !strcmp(suffix, "_bucket") || !strcmp(suffix, "_count");
    bool labelled = *labels;
    FILE *out = family->out;
    va_list more;

    fprintf(out, "%s%s%s%s", family->name, suffix, labelled ? "{" : "", labels);
    va_start(more, value);
    for (const char *name; (name = va_arg(more, const char *)); labelled = true)
        fprintf(out, "%c%s=\"%s\"", labelled ? ',' : '{', name, va_arg(more, const char *));
    va_end(more);
    if (family->in_seconds && !counts)
        fprintf(out, "%s %llu.%09llu\n", labelled ? "}" : "", value / NS_PER_S, value % NS_PER_S);
    else
        fprintf(out, "%s %" PRIu64 "\n", labelled ? "}" : "", value);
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
