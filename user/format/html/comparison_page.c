#include "format/html/comparison_page.h"

#include "format/html/html.h"
#include "format/html/html_sections.h"
#include "view/comparison_sections.h"

EMBED(comparison_script, "comparison.js");

void comparison_page_write(FILE *out, const struct comparison *comparison)
{
    struct html_sections sections;
    struct section_sink sink = html_sections_sink(&sections);

    comparison_sections_write(comparison, &sink);
    html_begin(out, "Two traces compared");
    html_begin_data(out);
    html_write_json(out, sections.all);
    html_end_data(out);
    html_end(out, comparison_script);
}
