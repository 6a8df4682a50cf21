#include "source/bpf/kernel.h"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "base/util.h"
#include "gctrace/evidence.h"
#include "source/evidence/kernel_support.h"
#include "trace.skel.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define SLOTS_BYTES (MAX_TARGETS * sizeof(struct target_slot))
/* GC records are fewer than the others. With less, GCs that run back to back overflow their ring. */
#define GC_RING_DIVISOR 2

int kernel_check_rights(struct error *error)
{
    const uint32_t needed = CAP_TO_MASK(CAP_SYS_ADMIN) | CAP_TO_MASK(CAP_SYS_PTRACE);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    if ((sets[0].effective & needed) == needed)
        return 0;
    if (geteuid())
        return fail(
            error, EPERM,
            "only root can use BPF: run gctrace with sudo, or give run, memory, top or agent --no-bpf");
    return fail(
        error, EPERM,
        "this root lacks CAP_SYS_ADMIN or CAP_SYS_PTRACE, as in an ordinary container: run gctrace on the "
        "host, or in a privileged container");
}

int kernel_check_ring_size(uint64_t bytes, struct error *error)
{
    if (bytes >= MIN_RING_BYTES && bytes <= MAX_RING_BYTES)
        return 0;
    return fail(error, EINVAL,
                "a ring of %llu bytes is out of range: give 128K, which holds the largest event, up to 1G",
                (unsigned long long)bytes);
}

struct evidence_program {
    enum evidence_kind kind;
    struct bpf_program *program;
    const char *tracepoint; /* NULL if the program names its own */
};

#define EVIDENCE_PROGRAMS(programs)                                                            \
    {                                                                                          \
        {EVIDENCE_SCHEDULER, (programs).on_switch, NULL},                                      \
            {EVIDENCE_RECLAIM, (programs).on_reclaim_end, "mm_vmscan_memcg_reclaim_end"},      \
            {EVIDENCE_RECLAIM, (programs).on_reclaim_begin, "mm_vmscan_memcg_reclaim_begin"},  \
            {EVIDENCE_RECLAIM, (programs).on_reclaim_end, "mm_vmscan_direct_reclaim_end"},     \
            {EVIDENCE_RECLAIM, (programs).on_reclaim_begin, "mm_vmscan_direct_reclaim_begin"}, \
            {EVIDENCE_RECLAIM, (programs).on_page_cached, NULL},                               \
            {EVIDENCE_SIGNALS, (programs).on_signal_received, NULL},                           \
            {EVIDENCE_SIGNALS, (programs).on_signal_sent, NULL},                               \
    }

static void choose_evidence(const struct kernel *kernel)
{
    struct trace_bpf *skeleton = kernel->skeleton;
    const struct evidence_program programs[] = EVIDENCE_PROGRAMS(skeleton->progs);

    skeleton->rodata->evidence_kinds = kernel->evidence_kinds;
    skeleton->rodata->late_stack_ns = kernel->options.late_stack_ns;
    bpf_program__set_autoload(skeleton->progs.on_request, kernel->evidence_kinds != 0);
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        bpf_program__set_autoload(programs[i].program, kernel->evidence_kinds >> programs[i].kind & 1);
    if (!kernel->evidence_kinds) {
        bpf_map__set_max_entries(skeleton->maps.pauses, 1);
        bpf_map__set_max_entries(skeleton->maps.pausers, 1);
        bpf_map__set_max_entries(skeleton->maps.threads, 1);
    }
}

/* A source that cannot be attached to is missing like any other. */
static void attach_evidence(struct kernel *kernel)
{
    const struct evidence_program programs[] = EVIDENCE_PROGRAMS(kernel->skeleton->progs);

    _Static_assert(ARRAY_SIZE(programs) == ARRAY_SIZE(kernel->evidence_links), "each has a link");
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        const struct evidence_program *each = &programs[i];

        if (kernel->evidence_kinds >> each->kind & 1)
            kernel->evidence_links[i] =
                each->tracepoint ? bpf_program__attach_raw_tracepoint(each->program, each->tracepoint)
                                 : bpf_program__attach(each->program);
        if (!kernel->evidence_links[i])
            kernel->evidence_kinds &= ~(1U << each->kind);
    }
}

static int load_programs(struct kernel *kernel, struct error *error)
{
    const struct kernel_options *options = &kernel->options;
    struct trace_owner *owner = &kernel->maps.owner;
    struct trace_bpf *skeleton = kernel->skeleton = trace_bpf__open();

    if (!skeleton)
        return fail(error, errno, "cannot open the BPF programs: %m");
    if (getrandom(&owner->token, sizeof(owner->token), 0) != sizeof(owner->token))
        return fail(error, errno, "cannot get random bytes: %m");
    owner->pid = (uint32_t)getpid();
    owner->pid_namespace = own_pid_namespace();
    memcpy((void *)&skeleton->rodata->self, owner, sizeof(*owner));
    bpf_map__set_max_entries(skeleton->maps.bulk_ring, options->ring_bytes);
    bpf_map__set_max_entries(skeleton->maps.gc_ring,
                             (uint32_t)max_u64(options->ring_bytes / GC_RING_DIVISOR, MIN_RING_BYTES));
    bpf_program__set_autoload(skeleton->progs.on_announce, options->follow);
    bpf_program__set_autoload(skeleton->progs.on_rename, options->follow);
    skeleton->rodata->samples_native = options->native;
    kernel->mapping_programs[MAPPING_MUNMAP] = skeleton->progs.on_munmap;
    kernel->mapping_programs[MAPPING_MREMAP] = skeleton->progs.on_mremap;
    kernel->mapping_programs[MAPPING_MMAP] = skeleton->progs.on_mmap;
    for (int call = 0; call < MAPPING_CALLS; call++)
        bpf_program__set_autoload(kernel->mapping_programs[call], options->native);
    choose_evidence(kernel);
    if (trace_bpf__load(skeleton))
        return fail(
            error, errno,
            "the kernel refused the BPF programs: %m; gctrace needs Linux 5.15 or later, not locked down for "
            "confidentiality, and GCTRACE_DEBUG=1 shows the kernel's reasons");
    return 0;
}

int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error)
{
    struct trace_bpf *skeleton;
    void *slots;
    int result;

    *kernel = (struct kernel){.options = *options};
    if (access(KERNEL_BTF, R_OK))
        return fail(error, ENOTSUP,
                    "this kernel has no BTF (" KERNEL_BTF
                    " is missing): boot one built with CONFIG_DEBUG_INFO_BTF=y, "
                    "as those of Debian 12 and Ubuntu 22.04 on are, or in a container mount the host's /sys");
    kernel->evidence_kinds = options->evidence ? ALL_EVIDENCE : 0;
    result = load_programs(kernel, error);
    /* A kernel that lacks some of the evidence can give the rest, and one that refuses all of it can still
     * trace. */
    while (result && kernel->evidence_kinds) {
        uint32_t present = kernel->evidence_kinds & evidence_kinds_in_kernel();

        trace_bpf__destroy(kernel->skeleton);
        kernel->evidence_kinds = present == kernel->evidence_kinds ? 0 : present;
        result = load_programs(kernel, error);
    }
    if (result)
        return result;
    attach_evidence(kernel);
    skeleton = kernel->skeleton;
    kernel->maps.fds[MAP_STATE] = bpf_map__fd(skeleton->maps.state);
    kernel->maps.fds[MAP_TARGETS] = bpf_map__fd(skeleton->maps.targets);
    kernel->maps.fds[MAP_SLOTS] = bpf_map__fd(skeleton->maps.slots);
    kernel->maps.fds[MAP_OWNER] = bpf_map__fd(skeleton->maps.owner);
    kernel->ring_fds[RING_GC] = bpf_map__fd(skeleton->maps.gc_ring);
    kernel->ring_fds[RING_BULK] = bpf_map__fd(skeleton->maps.bulk_ring);
    slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, kernel->maps.fds[MAP_SLOTS], 0);
    kernel->slots = slots == MAP_FAILED ? NULL : slots;
    if (!kernel->slots ||
        bpf_map_update_elem(kernel->maps.fds[MAP_OWNER], &(uint32_t){0}, &kernel->maps.owner, 0))
        return fail(error, errno, "cannot set up the BPF maps: %m");
    kernel->attachments.on_batch = skeleton->progs.on_batch;
    kernel->attachments.on_announce = options->follow ? skeleton->progs.on_announce : NULL;
    memcpy(kernel->attachments.trusted_uids, options->trusted_uids, sizeof(options->trusted_uids));
    /* A kernel without the tracepoint has no such kills. */
    skeleton->links.on_oom_kill = bpf_program__attach(skeleton->progs.on_oom_kill);
    if (options->follow && !(skeleton->links.on_rename = bpf_program__attach(skeleton->progs.on_rename)))
        return fail(error, errno,
                    "cannot watch for new processes through the task_rename tracepoint: %m; use -p");
    return 0;
}

void kernel_close(struct kernel *kernel)
{
    attachments_close(&kernel->attachments);
    for (size_t i = 0; i < ARRAY_SIZE(kernel->evidence_links); i++)
        bpf_link__destroy(kernel->evidence_links[i]);
    if (kernel->slots)
        munmap(kernel->slots, SLOTS_BYTES);
    trace_bpf__destroy(kernel->skeleton);
}

static void request(const struct kernel *kernel, struct pause_request arguments)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &arguments, .ctx_size_in = sizeof(arguments));

    if (kernel->evidence_kinds)
        bpf_prog_test_run_opts(bpf_program__fd(kernel->skeleton->progs.on_request), &run);
}

int kernel_add_target(struct kernel *kernel, uint32_t pid, uint32_t slot, struct error *error)
{
    request(kernel, (struct pause_request){slot, true});
    if (bpf_map_update_elem(kernel->maps.fds[MAP_TARGETS], &pid, &slot, BPF_ANY))
        return fail(error, errno, "cannot add process %u to the BPF map of targets: %m", pid);
    return 0;
}

void kernel_remove_target(struct kernel *kernel, uint32_t pid, uint32_t slot)
{
    bpf_map_delete_elem(kernel->maps.fds[MAP_TARGETS], &pid);
    request(kernel, (struct pause_request){slot, true});
}

void kernel_check_pause(const struct kernel *kernel, uint32_t slot, bool has_gc_events)
{
    if (__atomic_load_n(&kernel->skeleton->bss->open_pauses, __ATOMIC_RELAXED))
        request(kernel, (struct pause_request){slot, !has_gc_events});
}

uint64_t kernel_lost_notices(const struct kernel *kernel)
{
    return __atomic_load_n(&kernel->skeleton->bss->lost_notices, __ATOMIC_RELAXED);
}
