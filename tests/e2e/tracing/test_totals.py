"""The total and the rate of allocation, against the runtime's own count."""

import re

import pytest

from harness import (
    BY_TICKS,
    GC_MODES,
    ROOMY,
    RUNTIMES,
    gctrace,
    of_type,
    only,
    parse,
    start_target,
    start_trace,
    succeed,
    workload,
)
from oracle import report

WORKLOADS = {"large-and-small": "Allocator.LargeAndSmall 300", "mixed": "mixed 60 2"}
# Without the tests' small gen0, so that under Server GC it lives through many background GCs.
OWN_GEN0 = {"DOTNET_GCgen0size": "0"}


def launch(command, work, runtime, mode, background, *options):
    """The lines, and the bytes that the runtime has counted."""
    env = {**GC_MODES[mode], **(OWN_GEN0 if "Large" in work else {}), "DOTNET_gcConcurrent": str(int(background))}
    words = workload(work, "collect 2 1", "counters", runtime=runtime)
    lines = parse(succeed(command, "--json", *ROOMY, *options, "--", *words, env=env))
    return lines, only(lines, "counters")["allocated"]


@pytest.mark.statistical
@pytest.mark.parametrize("work", WORKLOADS)
@pytest.mark.parametrize("command", ["run", "alloc"])
@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_total_is_the_runtimes(runtime, mode, command, background, work):
    lines, allocated = launch(command, WORKLOADS[work], runtime, mode, background)
    summary = only(lines, "summary")
    print(f"{summary['allocated_bytes'] / allocated:.4f}", end=" ")

    assert bool(summary["background"]) == background
    assert summary["allocated_bytes"] == pytest.approx(allocated, rel=0.03)


@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_background_gcs_hide_nothing_from_a_trace_without_samples(runtime, mode):
    lines, allocated = launch("run", "Allocator.LargeAndSmall 100", runtime, mode, True)
    summary = only(lines, "summary")

    assert summary["background"] and summary["allocated_bytes"] == pytest.approx(allocated, rel=0.01)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_output_has_the_one_total_under_server_gc_with_background_gcs(runtime, tmp_path):
    path = tmp_path / "trace.nettrace"
    lines, allocated = launch("alloc", "Allocator.LargeAndSmall 100", runtime, "server", True, *BY_TICKS, "-o", path)
    summary = only(lines, "summary")
    shown = re.search(r"Allocated   (\S+ \w+ in \S+ \w+):", succeed("alloc", path))[1]

    assert summary["background"] and summary["allocated_bytes"] == pytest.approx(allocated, rel=0.01)
    assert summary["allocated_bytes"] == pytest.approx(
        sum(line["bytes"] for line in of_type(lines, "alloc")), abs=len(lines)
    )
    assert summary["allocated_bytes_per_second"] == pytest.approx(
        summary["allocated_bytes"] * 1e9 / summary["allocation_span_ns"], abs=1
    )
    assert re.search(rf"Allocation  \S+ \w+/s; {shown}\n", succeed("report", path))
    assert sum(gc["allocated_bytes"] for gc in of_type(report(path), "gc")) == pytest.approx(allocated, rel=0.03)


def test_the_bytes_from_before_a_join_are_left_out():
    target = start_target(env={"DOTNET_GCgen0size": "10000000"})
    assert target.do("allocate 100")["counts"][0] == 0
    trace = start_trace(target)
    before = target.do("collect 0 1")
    target.do("allocate 20")
    after = target.do("collect 0 1")
    lines = trace.interrupt()

    assert only(lines, "gc", number=1)["allocated_bytes"] is None
    assert only(lines, "summary")["allocated_bytes"] == pytest.approx(
        after["allocated"] - before["allocated"], rel=0.01
    )


def test_time_with_the_events_off_is_in_no_divisor():
    target = start_target()
    trace = start_trace(target)
    target.do("collect 0 2")
    last = trace.wait_for("gc", 1)
    succeed("disable", "runtime", "-p", target.pid)
    target.do("allocate 100")
    target.do("sleep 500")
    succeed("enable", "runtime:gc", "-p", target.pid)
    target.do("collect 0 2")
    lines = trace.interrupt()
    summary = only(lines, "summary")

    assert of_type(lines, "gc")[2]["number"] > last["number"] + 1 and summary["allocated_bytes"] < 1e6
    assert max(summary["watched_ns"], summary["allocation_span_ns"]) < summary["duration_ns"] - 500_000_000
    assert summary["paused_percent"] == pytest.approx(100 * summary["pause_ns"] / summary["watched_ns"], abs=0.001)


def test_a_capture_without_gcs_or_samples_claims_nothing(tmp_path):
    path = tmp_path / "quiet.nettrace"
    start_trace(start_target(), "--no-stacks", "-o", path).interrupt()
    text, lines = gctrace("report", path).stdout, parse(gctrace("report", path, "--json").stdout)

    assert "The trace has no GCs" in text and "No GC ran" in text and "Nothing stands out" not in text
    assert "Allocation  unknown" in text and "heap hard limit" in text
    assert only(lines, "finding")["name"] == "no-gcs"
    assert [only(lines, "summary")[key] for key in ("allocated_bytes", "allocated_bytes_per_second")] == [None] * 2
    assert "Allocated   unknown" in gctrace("alloc", path).stdout
