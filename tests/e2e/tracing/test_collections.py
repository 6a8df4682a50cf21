"""The GC lines and the summary, against the runtime's own counters."""

import re
from datetime import datetime, timezone

import pytest

from harness import (
    GC_MODES,
    RUNTIMES,
    USUAL,
    collection_counts,
    counted_between,
    of_type,
    only,
    parse,
    start_target,
    start_trace,
    succeed,
    workload,
)
from oracle import report


def launch(*commands, runtime=USUAL, mode="workstation", options=()):
    return parse(
        succeed("run", "--json", *options, "--", *workload(*commands, "counters", runtime=runtime), env=GC_MODES[mode])
    )


def assert_pause_total(gcs, expected_ns):
    stopped_ns = sum(gc["pause_ns"] + gc["setup_ns"] - gc["restart_ns"] for gc in gcs)
    assert abs(stopped_ns - expected_ns) <= 0.02 * expected_ns + 100_000 * sum(gc["pauses"] for gc in gcs)


@pytest.mark.statistical
@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_totals_of_a_launch_are_the_runtimes(runtime, mode):
    """With more busy threads than cores, the runtime's total under DATAS strays from its own events by over 2%."""
    lines = launch("mixed 400 1" if mode == "datas" else "mixed 100 4", "collect 2 1", runtime=runtime, mode=mode)
    counters = only(lines, "counters")

    assert_pause_total(of_type(lines, "gc"), counters["pause_ns"])
    assert only(lines, "summary")["allocated_bytes"] == pytest.approx(counters["allocated"], rel=0.1)


@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_launch_sees_every_gc_from_the_first(runtime, mode):
    lines = launch("mixed 10 4", "Heap.CollectInBackground", "collect 2 1", runtime=runtime, mode=mode)
    counters, summary, process = only(lines, "counters"), only(lines, "summary"), only(lines, "process")
    gcs = of_type(lines, "gc")

    assert counters["server"] == (mode != "workstation")
    assert process["gc_mode"] == ("server" if counters["server"] else "workstation")
    assert process["runtime"] == counters["runtime"] and counters["runtime"].startswith(f"{runtime}.")
    assert collection_counts(gcs) == counters["counts"]
    assert sorted(gc["number"] for gc in gcs) == list(range(1, len(gcs) + 1))
    assert gcs[-1]["after_bytes"] == counters["heap"] and gcs[-1]["reason"] == "Induced"
    assert all(gc["before_bytes"] > 0 and gc["pause_ns"] >= gc["suspend_ns"] + gc["restart_ns"] for gc in gcs)

    background = of_type(gcs, "gc", kind="background")
    assert background and all(gc["generation"] == 2 and gc["pauses"] >= 2 for gc in background)
    assert (summary["gcs"], summary["pause_ns"]) == (len(gcs), sum(gc["pause_ns"] for gc in gcs))
    assert summary["complete"] and lines[-1] == summary


def test_a_background_gcs_pause_is_not_credited_with_what_it_promoted():
    gcs = of_type(launch(*["Heap.CollectInBackground"] * 3), "gc")

    assert of_type(gcs, "gc", kind="background")
    for gc in of_type(gcs, "gc", cause="gc-work"):
        assert ("to promote" in gc["evidence"]["text"]) == (gc["kind"] != "background")


@pytest.mark.parametrize("command", ["heap", "collect"])
def test_gctraces_own_gc_is_not_the_programs(command, tmp_path):
    target = start_target()
    trace = start_trace(target, "-o", tmp_path / "other.nettrace")
    succeed(command, "-p", target.pid, *["-o", tmp_path / "own.nettrace"] * (command == "heap"))
    trace.interrupt()

    for path in tmp_path.iterdir():
        lines = report(path)
        assert {(gc["reason"], gc["condemned"]) for gc in of_type(lines, "gc")} == {("gctrace", "gctrace")}
        assert not of_type(lines, "finding", name="induced")


@pytest.mark.parametrize("runtime", RUNTIMES[1:])
def test_waits_on_handles_are_decoded(runtime):
    options = ["--events", "--providers", "runtime:waithandle:verbose"]
    events = of_type(launch("Tenants.WaitOnHandle", runtime=runtime, options=options), "event")
    start = next(event for event in events if event["id"] == 301 and event["tid"] == event["pid"])
    stop = next(event for event in events if event["id"] == 302 and event["tid"] == event["pid"])

    assert (start["name"], stop["name"]) == ("WaitHandleWaitStart", "WaitHandleWaitStop")
    assert list(start["fields"]) == ["WaitSource", "AssociatedObjectID", "ClrInstanceID"]
    assert start["fields"]["WaitSource"] == 0 and stop["fields"] == {"ClrInstanceID": 0}


def test_foreground_gcs_lie_inside_a_background_gc():
    output = succeed("run", "--json", "--", *workload("Heap.CollectInForeground"), env={"DOTNET_GCgen0size": "100000"})
    gcs = of_type(parse(output), "gc")
    foreground = of_type(gcs, "gc", kind="foreground")

    assert foreground
    for gc in foreground:
        around = next(later for later in gcs[gcs.index(gc) :] if later["kind"] == "background")
        assert around["number"] < gc["number"] and around["time"] < gc["time"]


@pytest.mark.statistical
def test_heap_count_follows_datas():
    lines = launch("mixed 100 4", "collect 2 1", mode="datas", options=["--events"])
    tunings = [
        event["fields"]["Data"]
        for event in of_type(lines, "event", name="GCDynamicEvent")
        if event["fields"]["Name"] == "SizeAdaptationTuning"
    ]
    heaps = [gc["heaps"] for gc in of_type(lines, "gc")]

    assert heaps[0] == 1 and max(heaps) == max(tuning["NewHeapCount"] for tuning in tunings) > 1
    assert only(lines, "summary")["other_pauses"] >= 1


def attach(runtime, mode, rounds):
    """The lines, and the runtime's counters before and after."""
    target = start_target(runtime, GC_MODES[mode])
    before = target.do("collect 2 3")
    trace = start_trace(target)
    target.do(f"mixed {rounds} 2")
    after = target.do("collect 2 1")
    return trace.interrupt(), before, after


@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_attach_sees_every_gc_from_then_on(runtime, mode):
    lines, before, after = attach(runtime, mode, 10)

    assert only(lines, "process")["gc_mode"] == mode
    assert collection_counts(of_type(lines, "gc")) == counted_between(before, after)
    assert only(lines, "summary")["complete"]


@pytest.mark.statistical
@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_pause_total_since_an_attach_is_the_runtimes(runtime, mode):
    lines, before, after = attach(runtime, mode, 30)

    assert_pause_total(of_type(lines, "gc"), after["pause_ns"] - before["pause_ns"])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_launch_sees_corelib_load(runtime):
    lines = launch(runtime=runtime, options=["--events", "--providers", "runtime:loader"])
    first = of_type(lines, "event", name="ModuleLoad")[0]

    assert first["fields"]["ModuleILPath"].endswith("/System.Private.CoreLib.dll")
    assert not of_type(lines, "gc")


def test_a_gc_is_shown_while_the_trace_runs_with_the_time_of_day():
    target = start_target()
    trace = start_trace(target)
    earliest = datetime.now(timezone.utc)
    target.do("collect 1 1")
    gc = trace.wait_for("gc")

    assert (gc["pid"], gc["generation"], gc["kind"], gc["reason"]) == (target.pid, 1, "blocking", "Induced")
    assert earliest <= datetime.fromisoformat(gc["time"][:26] + "+00:00") <= datetime.now(timezone.utc)


def test_min_pause_hides_lines_but_not_counts(tmp_path):
    lines = launch("hold 50", "collect 0 200", options=["--min-pause", "10ms", "-o", tmp_path / "trace"])
    gcs, every = of_type(lines, "gc"), of_type(report(tmp_path / "trace"), "gc")

    assert 0 < len(gcs) < len(every) == only(lines, "summary")["gcs"] == only(lines, "counters")["counts"][0]
    assert gcs == [gc for gc in every if gc["pause_ns"] >= 10_000_000]


def test_percentiles_are_those_of_the_lines():
    lines = launch("mixed 20 2", "collect 2 1")
    pauses, summary = sorted(gc["pause_ns"] for gc in of_type(lines, "gc")), only(lines, "summary")

    for percent in (50, 99):
        assert summary[f"pause_p{percent}_ns"] == pytest.approx(pauses[-(-len(pauses) * percent // 100) - 1], rel=0.005)
    assert summary["pause_max_ns"] == pauses[-1]


def test_duration_ends_the_trace_and_not_the_target():
    target = start_target()
    target.do("churn 1")
    lines = parse(succeed("run", "--json", "-p", target.pid, "--duration", "500ms"))

    assert of_type(lines, "gc") and only(lines, "summary")["duration_ns"] >= 500_000_000
    assert target.do("calm")


def test_text_has_a_header_a_table_and_a_summary():
    text = succeed("run", "--", *workload("collect 0 2", "collect 2 1", runtime=8), env=GC_MODES["server"])

    assert re.match(r"Process \d+: \.NET 8\.0\.\d+, Server GC with up to \d+ heaps: .*Workload.dll", text)
    assert re.search(
        r"^[\d:.]{12} +\d+ +3 +2 blocking +Induced +[\d.]+ +[\d.]+( +[\d.]+ [kM]?B){3}  [a-z-]+: .+$", text, re.M
    )
    assert re.search(r"GCs +3: \d gen0, \d gen1, 1 gen2", text) and "0 filtered, 0 lost" in text
    assert re.search(r"p50 .* p99 .* max .*% of the time", text)
    assert re.search(r"Allocation .*B in the .*s that the GCs measure", text)
