#include "source/evidence/kernel_support.h"

#include <bpf/btf.h>
#include <string.h>

#include "gctrace/evidence.h"

static bool has_field(const struct btf *btf, const char *structure, const char *field)
{
    int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (uint32_t)id) : NULL;

    for (int i = 0; type && i < btf_vlen(type); i++)
        if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), field))
            return true;
    return false;
}

#define HAS_TRACEPOINT(btf, name) (btf__find_by_name_kind(btf, "btf_trace_" name, BTF_KIND_TYPEDEF) > 0)

uint32_t evidence_kinds_in_kernel(void)
{
    struct btf *btf = btf__load_vmlinux_btf();
    uint32_t kinds = EVIDENCE_BIT(BOUNDARIES);

    if (!btf)
        return kinds;
    if (HAS_TRACEPOINT(btf, "sched_switch") && has_field(btf, "sched_info", "last_queued") &&
        has_field(btf, "cfs_rq", "rq"))
        kinds |= EVIDENCE_BIT(SCHEDULER);
    if ((kinds & EVIDENCE_BIT(SCHEDULER)) && has_field(btf, "cfs_rq", "throttle_count") &&
        has_field(btf, "cfs_rq", "throttled_clock_pelt"))
        kinds |= EVIDENCE_BIT(THROTTLING);
    if (HAS_TRACEPOINT(btf, "mm_filemap_add_to_page_cache"))
        kinds |= EVIDENCE_BIT(RECLAIM);
    if (HAS_TRACEPOINT(btf, "signal_deliver") && HAS_TRACEPOINT(btf, "signal_generate"))
        kinds |= EVIDENCE_BIT(SIGNALS);
    btf__free(btf);
    return kinds;
}
