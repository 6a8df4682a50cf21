"""`run -o`: our captures, as we and others read them."""

import os
import re
import signal

import pytest

from cgroups import UNIFIED, Cgroup
from harness import (
    GCTRACE,
    GC_MODES,
    RUNTIMES,
    USUAL,
    Child,
    dotnet_trace,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)
from oracle import ask, assert_agrees_with_traceevent, report


def record(path, *commands, options=(), runtime=USUAL, mode="workstation"):
    return parse(
        succeed("run", "--json", "-o", path, *options, "--", *workload(*commands, runtime=runtime), env=GC_MODES[mode])
    )


@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_replay_prints_what_the_live_run_did_and_traceevent_agrees(runtime, mode, tmp_path):
    path = tmp_path / "ours.nettrace"
    commands = "mixed 15 4", "Heap.CollectInBackground"
    live = record(path, *commands, options=["--providers", "runtime:gc:5,private"], runtime=runtime, mode=mode)
    replayed = assert_agrees_with_traceevent(path, survival=mode != "datas")

    assert of_type(live, "gc", kind="background")
    assert replayed == live


@pytest.mark.statistical
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_survival_under_datas_is_traceevents(runtime, tmp_path):
    record(tmp_path / "ours.nettrace", "mixed 60 4", "collect 2 1", runtime=runtime, mode="datas")

    assert_agrees_with_traceevent(tmp_path / "ours.nettrace")


def test_every_event_comes_back_the_same_for_us_and_for_traceevent(tmp_path):
    path = tmp_path / "ours.nettrace"
    live = of_type(
        record(path, "variety", options=["--events", "--providers", "runtime:gc+loader+jit+gchandle:5"]), "event"
    )
    theirs = ask("events", path)

    assert of_type(report(path, "--events"), "event") == live
    assert [(e["provider"], e["id"], e["tid"]) for e in of_type(theirs, "event") if e["provider"] != "GCTrace"] == [
        (e["provider"], e["id"], e["tid"]) for e in live
    ]
    assert only(theirs, "event", provider="GCTrace", name="Process")["fields"]["RuntimeVersion"].startswith(f"{USUAL}.")
    assert only(theirs, "summary")["lost"] == 0


def test_dotnet_trace_converts_it_and_perfview_has_the_stacks(tmp_path):
    path = tmp_path / "ours.nettrace"
    record(path, "allocate 20", options=["--providers", "runtime:gc+jit+loader:5"])
    ticks = of_type(ask("stacks", path), "event", name="GC/AllocationTick")

    for form in ("Speedscope", "Chromium"):
        converted = run(dotnet_trace("convert", path, "--format", form))
        assert (
            converted.returncode == 0 and "Conversion complete" in converted.stdout and "ERROR" not in converted.stderr
        )
    assert sum("Heap.Allocate" in tick["stack"][0] and "Program.Main" in str(tick["stack"]) for tick in ticks) > 150


def test_loss_is_in_the_file_for_every_reader(tmp_path):
    target = start_target()
    trace = start_trace(
        target, "--providers", "runtime:gchandle", "--ring-size", "128K", "-o", tmp_path / "lossy.nettrace"
    )
    trace.signal(signal.SIGSTOP)
    target.do("handles 50000")
    trace.signal(signal.SIGCONT)
    live = only(trace.interrupt(), "summary")

    assert live["lost"] > 0 and only(report(tmp_path / "lossy.nettrace", "--events"), "summary") == live
    assert only(ask("events", tmp_path / "lossy.nettrace"), "summary")["lost"] == live["lost"]


def test_each_process_gets_a_file(tmp_path):
    lines = record(tmp_path / "app.nettrace", "spawn collect_0_3", "collect 0 5")
    parent, child = (line["pid"] for line in of_type(lines, "process"))

    assert {path.name: only(report(path), "summary")["gcs"] for path in tmp_path.iterdir()} == {
        "app.nettrace": 5,
        f"app.{child}.nettrace": 3,
    }
    assert only(report(tmp_path / "app.nettrace"), "summary")["pid"] == parent


def test_a_file_is_replaced_only_when_asked_and_only_by_a_trace(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old" * 100_000)
    refused = gctrace("run", "-o", path, "--", *workload("error started"))

    assert refused.returncode == 1 and "--force" in refused.stderr and "started" not in refused.stderr
    assert gctrace("run", "-o", path, "--force", "-p", 2**22 + 1).returncode == 1
    assert gctrace("run", "-o", tmp_path / "unused", "-p", 2**22 + 1).returncode == 1
    assert path.read_text() == "old" * 100_000 and not (tmp_path / "unused").exists()
    record(path, "collect 0 1", options=["--force"])
    assert only(report(path), "summary")["complete"] and not path.read_bytes().endswith(b"old")
    assert "would be lost" in gctrace("report", path, "--html", path).stderr and report(path)


def test_kill_9_leaves_all_that_was_flushed(tmp_path):
    path = tmp_path / "killed.nettrace"
    target = start_target()
    trace = start_trace(target, "-o", path)
    target.do("collect 0 7")
    eventually(lambda: len(of_type(parse(gctrace("report", path, "--json").stdout), "gc")) == 7)
    trace.signal(signal.SIGKILL)
    trace.wait()
    result = gctrace("report", path, "--json")
    summary = only(parse(result.stdout), "summary")

    assert result.returncode == 0 and "is incomplete" in result.stderr
    assert (summary["gcs"], summary["tail"], summary["complete"]) == (7, "cut", False)


def test_a_full_disk_stops_the_trace_and_leaves_a_file_that_reads(tmp_path):
    target = start_target()
    target.do("churn 0")
    script = f"""mount -t tmpfs -o size=512k none {tmp_path}
        {GCTRACE} run -p {target.pid} --providers runtime:gc:5 -o {tmp_path}/full --log /dev/null; echo status $?
        {GCTRACE} report {tmp_path}/full"""
    result = run(["unshare", "--mount", "sh", "-c", script])

    assert (
        "status 1" in result.stdout and "No space left on device" in result.stderr and "is incomplete" in result.stderr
    )
    assert re.search(r"GCs +[1-9]", result.stdout) and "Incomplete  the file stops early" in result.stdout
    assert target.do("calm")


def test_through_a_pipe():
    command = " ".join(f"'{word}'" for word in workload("collect 1 4"))
    result = run(["sh", "-c", f"{GCTRACE} run -o /dev/stdout --log /dev/null -- {command} | {GCTRACE} report - --json"])

    assert only(parse(result.stdout), "summary", complete=True)["gcs"] == 4


@pytest.mark.parametrize("has_reader", [False, True])
def test_ctrl_c_ends_the_wait_for_a_pipe(has_reader, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe" if has_reader else os.devnull, os.O_RDONLY | os.O_NONBLOCK)
    target = start_target()
    trace = Child([GCTRACE, "run", "-p", target.pid, "-o", tmp_path / "pipe"])
    eventually(lambda: target.do("collect 0 2000")["events_on"] == has_reader)
    target.do("collect 0 2000")
    target.do("sleep 1000")
    trace.signal(signal.SIGINT)

    assert trace.wait() == 1 and "cannot write" in "".join(trace.errors)
    os.close(reader)


def test_a_capture_has_the_cpus_and_the_tightest_limits_of_its_process(tmp_path):
    outer = Cgroup("cpu")
    cpu = Cgroup("cpu", outer)
    memory = cpu if UNIFIED else Cgroup("memory")
    outer.set_quota(75_000, 50_000)
    if UNIFIED:
        for parent in (outer.folder.parent, outer.folder):
            (parent / "cgroup.subtree_control").write_text("+memory")
    memory.set_memory_limit(300 << 20)
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    target = start_target(prefix=[*cpu.prefix(), *memory.prefix(), *one_core])
    start_trace(target, "-o", tmp_path / "trace.nettrace").interrupt()
    fields = only(ask("events", tmp_path / "trace.nettrace"), "event", provider="GCTrace", id=1)["fields"]

    numbers = [int(fields[name].replace(",", ""), 0) for name in ("Cpus", "CpuLimitMillicores", "MemoryLimitBytes")]
    assert numbers == [1, 1500, 300 << 20]
