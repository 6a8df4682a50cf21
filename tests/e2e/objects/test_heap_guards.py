"""What `heap` and `collect` refuse, so as not to harm the process."""

import pytest

from cgroups import ROOT, UNIFIED, Cgroup
from harness import GCTRACE, GC_MODES, USUAL, gctrace, of_type, only, parse, start_target, start_trace, succeed


@pytest.mark.parametrize("runtime, mode", [(8, "workstation"), (9, "server"), (USUAL, "workstation")])
def test_a_no_gc_region_is_not_ended(runtime, mode):
    target = start_target(runtime, GC_MODES[mode])
    before = target.do("Regions.Enter 50000000")["counts"]
    for command in ("heap", "collect"):
        result = gctrace(command, "-p", target.pid)
        assert result.returncode == 1 and "is in a no-GC region" in result.stderr and not result.stdout

    assert target.do("Regions.Leave")["counts"] == before
    succeed("collect", "-p", target.pid)
    assert target.wait() == 0


HIERARCHY, KIND = (ROOT, "cgroup2") if UNIFIED else (ROOT / "memory", "cgroup -o memory")


def container(pod):
    """Words that run a command with a cgroup, a cgroup namespace and a mount of the hierarchy of its own."""
    script = f'umount {HIERARCHY} && mount -t {KIND} none {HIERARCHY} && exec "$@"'
    return [*Cgroup("memory", parent=pod).prefix(), "unshare", "--cgroup", "--mount", "sh", "-c", script, "sh"]


def test_a_limit_is_found_from_another_cgroup_namespace_or_is_unknown(machine):
    pod = Cgroup("memory")
    target = machine.target(prefix=container(pod))
    heap = [*container(Cgroup("memory")), GCTRACE, "heap", "-p", target.inner_pid]
    pod.set_memory_limit(2_000_000_000)
    roomy = machine.run(heap)
    assert roomy.returncode == 0 and "a first GC" not in roomy.stderr

    target.do("array 10000000")
    pod.set_memory_limit(pod.unreclaimable_bytes() + 40_000_000)
    tight = machine.run(heap)
    assert tight.returncode == 1 and "an object of up to 80.0 MB, and room for only" in tight.stderr

    # Now no process has a mount that shows the pod's cgroup.
    machine.must("mount", "-t", "tmpfs", "none", HIERARCHY)
    hidden = machine.gctrace("heap", "-p", target.inner_pid)
    assert hidden.returncode == 1 and "its memory limit is unknown" in hidden.stderr and target.do("nothing")


@pytest.mark.statistical
@pytest.mark.parametrize("runtime, mode", [(8, "server"), (USUAL, "workstation")])
def test_young_gcs_during_a_background_one_do_not_walk_the_heap(runtime, mode):
    """A young GC that walked would take about as long as the snapshot's own."""
    target = start_target(runtime, GC_MODES[mode])
    for command in ("objects 4000", "collect 2 2"):
        target.do(command)
    trace = start_trace(target)
    target.do("Background.Start 50")
    walks = []
    while len(walks) < (4 if of_type(trace.lines, "gc", kind="foreground") else 20):
        walks.append(only(parse(succeed("heap", "--json", "-p", target.pid)), "heap")["pause_ns"])
    young = [gc for gc in of_type(trace.interrupt(), "gc") if gc["generation"] < 2]

    assert [gc for gc in young if gc["kind"] == "foreground"]
    assert max(gc["pause_ns"] for gc in young) < min(walks) / 4
