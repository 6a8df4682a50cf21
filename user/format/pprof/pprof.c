#include "format/pprof/pprof.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "profile.pb-c.h"
#include "view/flame.h"

struct string_entry {
    int64_t index;
    bool is_known;
    bool has_location;
};

static void write_part(struct pprof *pprof, const Pprof__Profile *part)
{
    size_t size = pprof__profile__get_packed_size(part);
    uint8_t *bytes = malloc(size + 1);

    pprof->failed |=
        !bytes || (size && !gzwrite(pprof->file, bytes, (unsigned)pprof__profile__pack(part, bytes)));
    free(bytes);
}

static struct string_entry *entry_of(struct pprof *pprof, const char *text)
{
    struct string_entry *entry = map_get_key(&pprof->strings, text, strlen(text), sizeof(*entry));
    Pprof__Profile part = PPROF__PROFILE__INIT;

    pprof->failed |= !entry;
    if (!entry || entry->is_known)
        return entry;
    *entry = (struct string_entry){.index = (int64_t)map_count(&pprof->strings) - 1, .is_known = true};
    part.n_string_table = 1;
    part.string_table = (char **)&text;
    write_part(pprof, &part);
    return entry;
}

static int64_t string_index(struct pprof *pprof, const char *text)
{
    const struct string_entry *entry = entry_of(pprof, text);

    return entry ? entry->index : 0;
}

static uint64_t location_of(struct pprof *pprof, const char *name)
{
    struct string_entry *entry = entry_of(pprof, *name ? name : UNKNOWN_FRAME);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;

    if (!entry || entry->has_location)
        return entry ? (uint64_t)entry->index : 0;
    entry->has_location = true;
    function.name = entry->index;
    function.id = location.id = line.function_id = (uint64_t)entry->index;
    location.n_line = part.n_location = part.n_function = 1;
    location.line = (Pprof__Line *[]){&line};
    part.location = (Pprof__Location *[]){&location};
    part.function = (Pprof__Function *[]){&function};
    write_part(pprof, &part);
    return location.id;
}

void pprof_begin(struct pprof *pprof, FILE *out, bool live)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType space = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType promoted = PPROF__VALUE_TYPE__INIT;

    *pprof = (struct pprof){.file = gzdopen(dup(fileno(out)), "wb"), .value_count = 2 + live};
    string_index(pprof, ""); /* the format wants it first */
    samples.type = string_index(pprof, "samples");
    samples.unit = string_index(pprof, "count");
    space.type = string_index(pprof, live ? "inuse_space" : "alloc_space");
    space.unit = string_index(pprof, "bytes");
    promoted.type = live ? string_index(pprof, "unexamined_space") : 0;
    promoted.unit = space.unit;
    part.n_sample_type = pprof->value_count;
    part.sample_type = (Pprof__ValueType *[]){&samples, &space, &promoted};
    part.default_sample_type = live ? space.type : 0;
    write_part(pprof, &part);
}

static void add_site(struct pprof *pprof, uint32_t pid, const struct site *site)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Label labels[] = {PPROF__LABEL__INIT, PPROF__LABEL__INIT, PPROF__LABEL__INIT};
    uint64_t locations[MAX_FRAMES];

    for (; sample.n_location_id < site->depth; sample.n_location_id++)
        locations[sample.n_location_id] = location_of(pprof, site->frames[sample.n_location_id]->name);
    if (!sample.n_location_id)
        locations[sample.n_location_id++] = location_of(pprof, UNKNOWN_FRAME);
    labels[0].key = string_index(pprof, "type");
    labels[0].str = string_index(pprof, site->type->name);
    labels[1].key = string_index(pprof, "heap");
    labels[1].str = string_index(pprof, name_of(&heap_names, site->heap));
    labels[2].key = string_index(pprof, "pid");
    labels[2].num = pid;
    sample.location_id = locations;
    sample.n_value = pprof->value_count;
    sample.value = site->list == LIST_PROMOTED ? (int64_t[]){0, 0, (int64_t)site->bytes}
                                               : (int64_t[]){(int64_t)site->samples, (int64_t)site->bytes, 0};
    sample.n_label = ARRAY_SIZE(labels);
    sample.label = (Pprof__Label *[]){&labels[0], &labels[1], &labels[2]};
    part.n_sample = 1;
    part.sample = (Pprof__Sample *[]){&sample};
    write_part(pprof, &part);
}

void pprof_add(struct pprof *pprof, const struct process_result *process, const struct profile *profile)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    int64_t comment = string_index(pprof, "incomplete: the trace lost events, or was cut short");

    for (size_t i = 0; i < flame_site_count(profile); i++)
        add_site(pprof, process->pid, flame_site(profile, i));
    part.duration_nanos = (int64_t)process_sampled_ns(process);
    part.n_comment = !process_is_complete(process);
    part.comment = &comment;
    write_part(pprof, &part);
}

int pprof_end(struct pprof *pprof)
{
    pprof->failed |= gzclose(pprof->file) != Z_OK;
    map_clear(&pprof->strings, NULL);
    if (!pprof->failed)
        return 0;
    return errno ? -errno : -EIO;
}
