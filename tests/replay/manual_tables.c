/* Prints the rows of one of the manual's tables, from the declarations of the fields or the findings. */
#include <stdio.h>
#include <string.h>

#include "analysis/advice/findings.h"
#include "base/util.h"
#include "view/fields.h"

/* Several numbers can share a word, such as `unknown`. */
static void print_words(const char *opening, const struct words *words)
{
    for (uint32_t i = 0; i < words->count; i++) {
        uint32_t first = 0;

        while (strcmp(words->of(first), words->of(i)) != 0)
            first++;
        if (first == i)
            printf("%s`%s`", i ? ", " : opening, words->of(i));
    }
    printf(".");
}

static void print_fields(const struct fields *fields)
{
    const struct dimension *previous = NULL;

    printf("| Field | Meaning |\n| --- | --- |\n");
    for_each_field (field, fields) {
        const char *group = field->by ? field->by->group : NULL;

        if (field->not_in_json)
            continue;
        printf("| `%s%s%s` | %s", group ?: "", group ? ".*." : "", field->name, field->help);
        if (field->words)
            print_words(" It is one of ", field->words);
        if (field->by && field->by != previous)
            print_words(group ? " The `*` stands for " : " It has ", &field->by->members);
        printf(" |\n");
        previous = field->by;
    }
}

static void print_findings(void)
{
    const struct finding_kind *kinds[FINDING_KINDS];

    finding_kinds(kinds);
    printf("| Name | Reported when |\n| --- | --- |\n");
    for (size_t i = 0; i < FINDING_KINDS; i++)
        printf("| `%s` | %s |\n", kinds[i]->name, kinds[i]->condition);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *source;
        const struct fields *fields;
    } tables[] = {
        {"user/view/gc_fields.def", &gc_fields},
        {"user/view/cause_fields.def", &cause_fields},
        {"user/view/cause_total_fields.def", &cause_total_fields},
        {"user/view/memory_fields.def", &memory_fields},
        {"user/view/process_fields.def", &process_fields},
    };

    if (argc == 2 && strcmp(argv[1], "user/analysis/advice") == 0) {
        print_findings();
        return 0;
    }
    for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(tables); i++)
        if (strcmp(argv[1], tables[i].source) == 0) {
            print_fields(tables[i].fields);
            return 0;
        }
    fprintf(stderr, "usage: manual-tables SOURCE, which is a table of fields or the folder of findings\n");
    return 2;
}
