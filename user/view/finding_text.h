/* A finding in words. */
#pragma once

#include "analysis/advice/findings.h"
#include "base/units.h"

#define MAX_FINDING_METHODS 3

/* Fills in the figures of one of its texts. The caller frees it. It can have text of the target's. NULL for
 * no text, and without memory. */
char *finding_text(const struct finding *finding, const char *pattern);

/* The same for its advice or its command, with the process's id if gctrace has traced it and it was not
 * killed. */
char *finding_remedy_text(const struct finding *finding, const char *pattern,
                          const struct process_result *process);

/* A setting as the environment takes it. */
struct variable {
    struct shown name;
    struct shown value;
};

struct variable variable_of(const struct advised_setting *setting);

/* Its name in runtimeconfig.json, or NULL if that cannot give it to this process. */
const char *property_of(const struct advised_setting *setting, const struct process_result *process);

/* Whether that file can give all its settings. */
bool finding_has_properties(const struct finding *finding, const struct process_result *process);

struct finding_method {
    const char *name;
    uint64_t percent; /* of the samples that the finding is about */
};

/* Those behind it, most first. Returns how many it stored: none if the trace has no such samples. */
size_t finding_methods(const struct finding *finding, const struct process_result *process,
                       struct finding_method methods[MAX_FINDING_METHODS]);

/* Visits each thing that there is to say after the title and the evidence, such as "Remedy" and its text. */
void finding_each_detail(const struct finding *finding, const struct process_result *process,
                         void (*visit)(void *context, const char *label, const char *text), void *context);
