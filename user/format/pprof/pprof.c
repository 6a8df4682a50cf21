#include "format/pprof/pprof.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "profile.pb-c.h"

struct string_entry {
    int64_t index;
    bool is_known;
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

/* Gives each key a number from 1 on. Returns whether the key is new. */
static bool number_for(struct pprof *pprof, struct map *numbers, const int64_t key[2], uint64_t *number)
{
    uint64_t *entry = map_get_key(numbers, key, 2 * sizeof(*key), sizeof(*entry));
    bool is_new = entry && !*entry;

    pprof->failed |= !entry;
    if (is_new)
        *entry = map_count(numbers);
    *number = entry ? *entry : 0;
    return is_new;
}

static uint64_t function_of(struct pprof *pprof, const char *name, const char *file)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Function function = PPROF__FUNCTION__INIT;

    function.name = string_index(pprof, *name ? name : UNKNOWN_FRAME);
    function.filename = string_index(pprof, file ?: "");
    part.n_function = 1;
    part.function = (Pprof__Function *[]){&function};
    if (number_for(pprof, &pprof->functions, (int64_t[]){function.name, function.filename}, &function.id))
        write_part(pprof, &part);
    return function.id;
}

/* Each library counts as loaded at 0, so that an address is one in its file. */
static uint64_t mapping_of(struct pprof *pprof, const struct place *place)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    mapping.filename = string_index(pprof, place->file ?: "");
    mapping.build_id = string_index(pprof, place->build_id ?: "");
    mapping.memory_limit = UINT64_MAX;
    mapping.has_functions = true;
    part.n_mapping = 1;
    part.mapping = (Pprof__Mapping *[]){&mapping};
    if (number_for(pprof, &pprof->mappings, (int64_t[]){mapping.filename, mapping.build_id}, &mapping.id))
        write_part(pprof, &part);
    return mapping.id;
}

static uint64_t location_of(struct pprof *pprof, const struct place *place)
{
    bool is_native = place->frame->code == FRAME_NATIVE;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;

    line.function_id = function_of(pprof, place->frame->name, is_native ? NULL : place->file);
    line.line = is_native ? 0 : (int64_t)place->number;
    location.mapping_id = is_native ? mapping_of(pprof, place) : 0;
    location.address = is_native ? place->number : 0;
    location.n_line = part.n_location = 1;
    location.line = (Pprof__Line *[]){&line};
    part.location = (Pprof__Location *[]){&location};
    if (number_for(
            pprof, &pprof->locations,
            (int64_t[]){(int64_t)(location.mapping_id << 32 | line.function_id), (int64_t)place->number},
            &location.id))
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
        locations[sample.n_location_id] = location_of(pprof, site->places[sample.n_location_id]);
    if (!sample.n_location_id)
        locations[sample.n_location_id++] =
            location_of(pprof, &(struct place){.frame = &(struct frame){.name = UNKNOWN_FRAME}});
    labels[0].key = string_index(pprof, "type");
    labels[0].str = string_index(pprof, site->type->name);
    labels[1].key = string_index(pprof, "heap");
    labels[1].str = string_index(pprof, name_of(&heap_names, site->heap));
    labels[2].key = string_index(pprof, "pid");
    labels[2].num = pid;
    sample.location_id = locations;
    sample.n_value = pprof->value_count;
    sample.value = site->list == LIST_PROMOTED
                       ? (int64_t[]){0, 0, (int64_t)site->sum.bytes}
                       : (int64_t[]){(int64_t)site->sum.samples, (int64_t)site->sum.bytes, 0};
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
    const struct site *path;

    map_for_each (&profile->paths, path)
        if (path->list == LIST_MAIN || path->list == LIST_PROMOTED)
            add_site(pprof, process->pid, path);
    part.duration_nanos = (int64_t)process_sampled_ns(process);
    part.n_comment = !process_is_complete(process);
    part.comment = &comment;
    write_part(pprof, &part);
}

int pprof_end(struct pprof *pprof)
{
    pprof->failed |= gzclose(pprof->file) != Z_OK;
    map_clear(&pprof->strings, NULL);
    map_clear(&pprof->functions, NULL);
    map_clear(&pprof->mappings, NULL);
    map_clear(&pprof->locations, NULL);
    if (!pprof->failed)
        return 0;
    return errno ? -errno : -EIO;
}
