/* What people type: provider specifications, durations, sizes, containers and cgroups. */
#include "base/scope.h"
#include "base/units.h"
#include "clr/spec.h"
#include "fuzz.h"
#include "target/selection.h"

static void check_round_trip(enum provider provider, const struct provider_state *state)
{
    struct provider_state again[PROVIDER_COUNT] = {0};
    SCOPED_MEMORY char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    spec_print(out, provider, state);
    fclose(out);
    EXPECT(!spec_parse(text, again, &(struct error){0}) && provider_same(state, &again[provider]));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = strndup((const char *)bytes, size);
    struct provider_state states[PROVIDER_COUNT] = {0};
    struct selection selection = {0};
    struct error error;
    uint64_t value;

    if (!spec_parse(text, states, &error))
        for (int provider = 0; provider < PROVIDER_COUNT; provider++)
            if (states[provider].enabled)
                check_round_trip(provider, &states[provider]);
    spec_parse_names(text, (bool[PROVIDER_COUNT]){0}, &error);
    if (!parse_duration(text, &value, &error))
        EXPECT(*show_duration(value).text);
    if (!parse_size(text, &value, &error))
        EXPECT(*show_bytes(value).text);
    /* An empty name would fit every process that is in no container. */
    if (!selection_add(&selection, SELECT_CONTAINER, text, &error))
        EXPECT(*selection.selectors.items[0].text);
    selection_add(&selection, SELECT_CGROUP, text, &error);
    selection_free(&selection);
    free(text);
    return 0;
}
