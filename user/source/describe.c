#include "source/describe.h"

#include "target/cpu_limits.h"
#include "target/headroom.h"

struct description describe_process(const struct proc *proc, const struct container *container,
                                    struct runtime_threads threads)
{
    return (struct description){
        .mode = !threads.finalizer  ? GC_MODE_UNKNOWN
                : threads.server_gc ? GC_MODE_SERVER
                                    : GC_MODE_WORKSTATION,
        .server_heaps = threads.server_gc,
        .container = container->id,
        .container_name = container->name,
        .pod = container->pod,
        .namespace = container->namespace,
        .cpus = cpus_allowed(proc),
        .cpu_limit_millicores = cpu_limit_millicores(proc),
        .memory_limit_bytes = headroom_of(proc).limit_bytes,
    };
}
