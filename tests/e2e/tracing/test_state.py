"""Provider state: per trace and per target, filtered in the kernel, and changed while the trace runs."""

import struct
import time
from datetime import datetime

import pytest

from harness import (
    BPFTOOL,
    BUILD,
    GCTRACE,
    GC_MODES,
    RUNTIMES,
    USUAL,
    Child,
    collection_counts,
    counted_between,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    status_of,
    succeed,
    trace_id,
)

RUNTIME = "Microsoft-Windows-DotNETRuntime"


def seen_by_kernel(trace):
    target = only(status_of(trace), "target")
    return target["passed"] + target["filtered"] + target["lost"]


def test_two_traces_each_get_their_own_level():
    target = start_target()
    plain = start_trace(target, "--events")
    verbose = start_trace(target, "--events", "--providers", "runtime:gc:5")
    target.do("allocate 100")
    target.do("pressure 1000")
    verbose_lines, plain_lines = verbose.interrupt(), plain.interrupt()
    level_5 = of_type(verbose_lines, "event", level=5)

    assert sum(event["fields"].get("BytesAllocated") == 1 for event in level_5) == 1000
    assert not of_type(plain_lines, "event", level=5)
    assert only(plain_lines, "summary")["filtered"] == len(level_5)
    assert only(verbose_lines, "summary")["filtered"] == 0
    assert (
        [(gc["number"], gc["pause_ns"]) for gc in of_type(plain_lines, "gc")]
        == [(gc["number"], gc["pause_ns"]) for gc in of_type(verbose_lines, "gc")]
        != []
    )


@pytest.mark.parametrize("runtime, mode", [(8, "server"), (9, "datas"), (USUAL, "workstation")])
def test_200_changes_of_other_keywords_lose_or_double_no_gc(runtime, mode):
    specs = ["runtime:gc+loader", "runtime:gc:5", "runtime:gc+jit+gchandle:5,private", "runtime:gc"]
    target = start_target(runtime, GC_MODES[mode])
    before = target.do("collect 2 1")
    trace = start_trace(target)
    target.do("churn 1")
    for change in range(200):
        succeed("enable", specs[change % len(specs)], "-p", target.pid)
    trace.wait_for("gc", 100)
    target.do("calm")
    after = target.do("collect 2 1")
    gcs = of_type(trace.interrupt(), "gc")

    assert collection_counts(gcs) == counted_between(before, after)
    assert sorted(gc["number"] for gc in gcs) == list(range(before["counts"][0] + 1, after["counts"][0] + 1))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_after_disable_the_runtime_stops_producing(runtime):
    target = start_target(runtime)
    trace = start_trace(target, "--providers", "runtime:gc+gchandle:5")
    assert target.do("collect 0 1")["events_on"]
    trace.wait_for("gc")
    succeed("disable", "Runtime", "-p", target.pid)
    assert not target.do("sleep 300")["events_on"]
    count = seen_by_kernel(trace)
    for command in ("handles 1000", "allocate 100", "collect 2 3", "sleep 300"):
        target.do(command)

    assert seen_by_kernel(trace) == count
    succeed("enable", "runtime", "-p", target.pid)
    number = target.do("collect 0 1")["counts"][0]
    assert [gc["number"] for gc in of_type(trace.interrupt(), "gc")][1:] == [number]


def test_a_write_with_bpftool_reaches_the_runtime():
    target = start_target()
    trace = start_trace(target, "--events")
    key, value = struct.pack("<II", target.pid, 0), struct.pack("<QII", 0x3, 4, 1)
    written = run([BPFTOOL, "map", "update", "pinned", status_of(trace)[0]["state_map"], "key", *key, "value", *value])
    assert written.returncode == 0, written.stderr
    state = eventually(lambda: of_type(status_of(trace), "target", applied=True))[0]
    target.do("handles 50")

    assert state["providers"] == [{"provider": RUNTIME, "keywords": 3, "level": 4}]
    assert len(of_type(trace.interrupt(), "event", name="DestroyGCHandle", tid=target.pid)) == 50


def test_state_is_per_target_until_it_is_set_for_all():
    first, second = start_target(), start_target()
    trace = Child([GCTRACE, "run", "--json", "--events", "-p", f"{first.pid}, {second.pid}"])
    trace.wait_for("process", 1)
    succeed("enable", "runtime:gc+gchandle", "-p", second.pid)
    assert f"{second.pid} " in succeed("status") and "runtime:gc+gchandle:informational" in succeed("status")
    first.do("handles 5")
    second.do("handles 7")
    trace.wait_for("event", 6, name="DestroyGCHandle", tid=second.pid)
    succeed("enable", "runtime:gc", "--trace", trace_id(trace))
    second.do("handles 9")
    destroyed = of_type(trace.interrupt(), "event", name="DestroyGCHandle")

    assert [event["pid"] for event in destroyed if event["tid"] == event["pid"]] == [second.pid] * 7


def test_a_gap_in_other_keywords_is_reported_to_those_who_had_them():
    target = start_target()
    plain, loader = start_trace(target), start_trace(target, "--providers", "runtime:gc+loader")
    succeed("enable", "runtime:gc+jit", "--trace", trace_id(plain))
    had_them, had_not = only(loader.interrupt(), "summary"), only(plain.interrupt(), "summary")

    assert had_them["gaps"] == 1 and had_them["gap_ns"] > 0 and not had_them["complete"]
    assert had_not["gaps"] == 1  # from the other trace's leaving; its own change cost it nothing


def test_enable_says_when_it_cannot_tell_which_trace():
    target, untraced = start_target(), start_target()
    traces = [start_trace(target), start_trace(target)]
    several = gctrace("enable", "private", "-p", target.pid)
    none = gctrace("enable", "private", "-p", untraced.pid)

    assert several.returncode == 1 and "--trace" in several.stderr and str(trace_id(traces[1])) in several.stderr
    assert none.returncode == 1 and f"gctrace run -p {untraced.pid}" in none.stderr


def test_heap_collect_forces_one_gc_whatever_others_change():
    target = start_target()
    trace = start_trace(target, "--providers", "runtime:gc+gcheapcollect")
    trace.wait_for("gc")
    for _ in range(3):
        start_trace(target, "--providers", "runtime:loader").interrupt()

    assert target.do("sleep 200")["counts"][2] == 1


def test_times_follow_a_wall_clock_that_is_set_and_lengths_do_not(tmp_path):
    def collect_with_the_clock_ahead(seconds):
        """Returns once a GC shows at that time, which it does from gctrace's next look at the clock."""
        (tmp_path / "next").symlink_to(str(seconds))
        (tmp_path / "next").rename(tmp_path / "clock")

        def is_on_time():
            before = time.time()
            gc = trace.wait_for("gc", number=target.do("collect 2 1")["counts"][0])
            return (
                before - 0.01 <= datetime.fromisoformat(gc["time"][:26] + "+00:00").timestamp() - seconds <= time.time()
            )

        eventually(is_on_time)

    target = start_target()
    preload = {"LD_PRELOAD": str(BUILD / "tests/libset_clock.so"), "CLOCK_FILE": str(tmp_path / "clock")}
    began = time.monotonic()
    trace = Child([GCTRACE, "run", "--json", "-p", target.pid, "-o", tmp_path / "trace.nettrace"], preload)
    trace.wait_for("process")
    for seconds in (0, 3600, -86400):
        collect_with_the_clock_ahead(seconds)
    lines = trace.interrupt()
    summary = only(lines, "summary")
    times = {gc["number"]: gc["time"] for gc in of_type(lines, "gc")}

    assert summary["complete"] and summary["pause_ns"] < summary["duration_ns"] < (time.monotonic() - began) * 1e9
    assert all(worst["time"] == times[worst["number"]] for worst in summary["worst_pauses"])
    assert of_type(parse(succeed("report", "--json", tmp_path / "trace.nettrace")), "gc") == of_type(lines, "gc")
