#include "view/finding_text.h"

#include "base/units.h"

static void write_figure(FILE *out, const struct figure *figure)
{
    if (!figure->value.known)
        fputs("unknown", out);
    else
        fputs(figure->unit == UNIT_TEXT ? figure->value.text : show_value(figure->unit, figure->value).text,
              out);
}

/* The figure whose name stands there in braces, or NULL. */
static const struct figure *figure_at(const struct finding *finding, const char *at)
{
    for (const struct figure *figure = finding->figures;
         *at == '{' && figure < finding->figures + MAX_FIGURES && figure->name; figure++)
        if (!strncmp(at + 1, figure->name, strlen(figure->name)) && at[1 + strlen(figure->name)] == '}')
            return figure;
    return NULL;
}

char *finding_text(const struct finding *finding)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (const char *at = finding->sentence; *at; at++) {
        const struct figure *figure = figure_at(finding, at);

        if (figure) {
            write_figure(out, figure);
            at += strlen(figure->name) + 1;
        } else {
            putc(*at, out);
        }
    }
    fclose(out);
    return text;
}
