"""What lives on and what dies, and the objects and handles that the report counts."""

import re

import pytest

from harness import (
    BY_TICKS,
    GC_MODES,
    MAIN_RUNTIMES,
    ROOMY,
    UNTIERED,
    eventually,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    status_of,
    succeed,
    workload,
)
from oracle import report

TENANTS = "Workloads.Tenants."


def bytes_by_site(lines, kind):
    sites = {}
    for line in of_type(lines, kind, type_name="System.Byte[]"):
        name = next((frame.removeprefix(TENANTS) for frame in line["stack"] if frame.startswith(TENANTS)), None)
        sites[name] = sites.get(name, 0) + line["bytes"]
    return sites


def follow_leak(file, runtime, mode, kind, rounds):
    """The lines, and the bytes of each site that are alive, died in gen2 and were allocated."""
    command = workload(f"leak {rounds} {kind}", runtime=runtime)
    env = {**GC_MODES[mode], "DOTNET_gcConcurrent": str(int(kind == "background"))}
    lines = parse(succeed("alloc", "--live", "--json", *BY_TICKS, *ROOMY, "-o", file, "--", *command, env=env))
    allocated = bytes_by_site(parse(succeed("alloc", "--json", file)), "alloc")
    return lines, bytes_by_site(lines, "alloc"), bytes_by_site(lines, "died"), allocated


def assert_no_leaked_sample_is_lost(lines, kind, alive, allocated):
    """Only a background GC leaves a doubt about some."""
    unknown = only(lines, "survival")["unknown_bytes"]

    assert alive["Leak"] <= allocated["Leak"] <= alive["Leak"] + unknown and (kind == "background" or not unknown)


@pytest.mark.statistical
@pytest.mark.parametrize("kind", ["compacting", "sweeping", "background"])
@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_live_gives_each_site_its_share(runtime, mode, kind, tmp_path):
    lines, alive, died, allocated = follow_leak(tmp_path / "live.nettrace", runtime, mode, kind, 100)

    assert min(allocated[site] for site in ("Linger", "Waste", "Squander")) > 3 * allocated["Leak"]
    assert_no_leaked_sample_is_lost(lines, kind, alive, allocated)
    assert [alive["Leak"], allocated["Leak"]] == pytest.approx([100e6] * 2, rel=0.15)
    assert sum(alive.values()) - alive["Leak"] < 1e6
    assert died["Linger"] > 0.8 * allocated["Linger"] and sum(died.values()) - died["Linger"] < 1e6


@pytest.mark.parametrize("kind", ["compacting", "sweeping", "background"])
@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_live_names_the_site_that_leaks(runtime, mode, kind, tmp_path):
    file = tmp_path / "live.nettrace"
    lines, alive, died, allocated = follow_leak(file, runtime, mode, kind, 30)
    full = of_type(report(file), "gc", generation=2)

    assert parse(succeed("alloc", "--live", "--json", file)) == lines
    assert of_type(full, "gc", **({"kind": kind} if kind == "background" else {"compacting": kind == "compacting"}))
    assert_no_leaked_sample_is_lost(lines, kind, alive, allocated)
    assert alive.keys() <= {"Leak", None}
    assert max(died, key=died.get) == "Linger" and "Leak" not in died
    assert only(lines, "summary")["complete"]


def test_live_as_text_and_for_pprof(tmp_path):
    text = succeed(
        "alloc", "--live", *BY_TICKS, "--pprof", tmp_path / "live.pb.gz", "--", *workload("leak 40 compacting")
    )

    assert re.search(rf"Alive, by stack.*\n.*System.Byte\[\]\n +{TENANTS}Leak\n", text)
    assert re.search(rf"Died after reaching gen2.*\n.*System.Byte\[\]\n +{TENANTS}Linger\n", text)
    assert "inuse_space" in run(["go", "tool", "pprof", "-top", tmp_path / "live.pb.gz"]).stdout


def test_without_a_full_gc_a_ring_is_not_called_alive(tmp_path):
    file, folded = tmp_path / "ring.nettrace", tmp_path / "folded"
    lines = parse(
        succeed("alloc", "--live", "--json", *BY_TICKS, *ROOMY, "-o", file, "--", *workload("Allocator.Ring 60"))
    )
    survival, text = only(lines, "survival"), succeed("alloc", "--live", file, "--folded", folded)

    assert only(lines, "summary")["gen2"] == survival["full_gcs"] == 0 and not of_type(lines, "alloc")
    assert survival["alive_bytes"] is None and survival["died_bytes"] is None
    assert survival["promoted_bytes"] == sum(line["bytes"] for line in of_type(lines, "promoted")) > 40e6
    assert "Alive       unknown" in text and "died" not in text
    assert re.search(r"Not examined by a full GC.*\n.*System.Byte\[\]\n +Workloads.Allocator.Ring\n", text)
    assert {line.split(";")[0] for line in folded.read_text().splitlines()} == {"[not examined by a full GC]"}


def test_movement_is_on_only_when_asked_for():
    target = start_target()
    trace = start_trace(target, "--events")
    succeed("alloc", "-p", target.pid, "--duration", "100ms")

    def a_gc_sends_nothing_more():
        before = only(status_of(trace), "target")["filtered"]
        trace.wait_for("gc", number=target.do("collect 2 1")["counts"][0])
        return only(status_of(trace), "target")["filtered"] == before

    eventually(a_gc_sends_nothing_more)  # the keywords of alloc go off once the process has seen it leave
    filtered = only(status_of(trace), "target")["filtered"]
    target.do("collect 2 3")
    lines = trace.interrupt()

    assert of_type(lines, "gc") and not of_type(lines, "event", name="GCGenerationRange")
    assert only(lines, "summary")["filtered"] == filtered


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_the_report_counts_pinned_and_finalized_objects_handles_and_sync_blocks(runtime, tmp_path):
    file = tmp_path / "trace.nettrace"
    target = start_target(runtime, UNTIERED)  # a thread that ends takes two handles with it
    trace = start_trace(target, "-o", file, "--providers", "runtime:gc+gchandle+type+gcheapandtypenames:verbose")
    for command in ("pin 70 3", "finalize 230", "keephandles 0", "syncblocks 1", "collect 2 2"):
        before = target.do(command)["counts"][0]
    for command in ("keephandles 500", "syncblocks 300", "collect 2 1"):
        after = target.do(command)["counts"][0]
    trace.interrupt()
    lines, text = report(file), succeed("report", file)
    first, last = only(lines, "gc", number=before), only(lines, "gc", number=after)
    unknown = sum(line["destroyed"] for line in of_type(lines, "handles", kind="unknown"))
    pinned = only(lines, "pinned", type_name="Workloads.Shapes.Pinned[]")

    assert (pinned["count"], pinned["most_in_a_gc"], pinned["bytes"]) == (210, 70, 210 * (24 + 80))
    assert only(lines, "finalized", type_name="Workloads.Shapes.Doomed")["count"] == 230
    assert only(lines, "handles", kind="Pinned") | {"pid": 0} == {
        "type": "handles",
        "pid": 0,
        "kind": "Pinned",
        "created": 70,
        "destroyed": 70,
        "least_growth": -unknown,
        "most_growth": 0,
    }
    assert only(lines, "handles", kind="WeakLong")["created"] == 500
    locks = 300 * (runtime >= 11)  # each is then an object of its own, which its sync block holds by a handle
    assert (last["handles"] - first["handles"], last["sync_blocks"] - first["sync_blocks"]) == (500 + locks, 300)
    assert re.search(r"210 +[\d.]+ kB +70 +Workloads.Shapes.Pinned", text) and re.search(
        r"230 +Workloads.Shapes.D", text
    )
    assert re.search(r"Pinned +70 +70 +(-\d+ to )?0\n", text) and re.search(
        rf" {last['handles']} +{last['sync_blocks']}\n", text
    )


@pytest.mark.parametrize("gcs", [0, 1])
def test_handles_that_are_older_than_the_trace_make_no_leak(gcs, tmp_path):
    """A GC tells which of the older handles pin."""
    file = tmp_path / "trace.nettrace"
    target = start_target()
    target.do("Tenants.TurnOverPins 100")
    trace = start_trace(target, "-o", file, "--providers", "runtime:gc+gchandle:verbose")
    for command in (f"collect 2 {gcs}", "Tenants.TurnOverPins 300", "collect 0 1"):
        target.do(command)
    trace.interrupt()
    pinned = only(report(file), "handles", kind="Pinned")

    assert pinned["created"] == 300 and pinned["least_growth"] <= 0 and pinned["most_growth"] == (0 if gcs else 100)
    assert gcs or re.search(r"Pinned +300 +200 +-?\d+ to 100\n", succeed("report", file))
