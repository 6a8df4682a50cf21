"""Whatever happens to gctrace the target runs on, and whatever is lost is counted."""

import os
import signal
import subprocess

import pytest

from harness import (
    GCTRACE,
    RUNTIMES,
    UNTIERED,
    Child,
    collection_counts,
    counted_between,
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


def test_a_stopped_loader_costs_events_that_are_all_counted():
    """Each round of `pressure` fires exactly two events of level 5, and each of `handles` two of another keyword."""
    target = start_target(env=UNTIERED)
    for warm_up in ("pressure 1", "handles 1", "sleep 1"):
        target.do(warm_up)
    handles = start_trace(target, "--providers", "runtime:gchandle+gc:5", "--ring-size", "128K")
    second = start_trace(target, "--providers", "runtime:gchandle", "--ring-size", "128K")
    target.do("sleep 300")
    for trace in (handles, second):
        trace.signal(signal.SIGSTOP)
    before = target.do("handles 100000")  # that it answers at all shows that it does not wait
    after = target.do("pressure 50000")
    for trace in (handles, second):
        trace.signal(signal.SIGCONT)
    assert target.wait() == 0 and handles.wait() == 0 and second.wait() == 0
    everything, some = only(handles.lines, "summary"), only(second.lines, "summary")

    assert before["counts"] == after["counts"]
    for summary in (everything, some):
        assert summary["events"] > 0 and summary["lost"] > 100_000 and not summary["complete"]
        # Beyond the known 300,000 there are only the few handles of the workload's own replies and exit.
        assert 300_000 <= summary["events"] + summary["filtered"] + summary["lost"] <= 300_020
    assert some["filtered"] >= 100_000
    assert sum(line["count"] for line in of_type(handles.lines, "lost")) == everything["lost"]


def test_the_count_is_exact_for_events_that_only_the_workload_fires():
    target = start_target()
    target.do("throw warm")
    calibration = start_trace(target, "--providers", "runtime:exception")
    target.do("throw once")
    per_throw = only(calibration.interrupt(), "summary")["events"]
    trace = start_trace(target, "--providers", "runtime:exception:error", "--ring-size", "128K")
    other = start_trace(target, "--providers", "runtime:exception")
    trace.signal(signal.SIGSTOP)
    for _ in range(200):
        target.do("throw " + "x" * 2000)
    trace.signal(signal.SIGCONT)
    summary = only(trace.interrupt(), "summary")

    assert min(summary["events"], summary["filtered"], summary["lost"]) > 0
    assert summary["events"] + summary["lost"] == 200
    assert summary["filtered"] == 200 * (per_throw - 1) == only(other.interrupt(), "summary")["events"] - 200


def test_a_flood_costs_neither_its_own_gcs_nor_another_targets_events():
    flooder, quiet = start_target(), start_target()
    trace = Child(
        [
            GCTRACE,
            "run",
            "--json",
            "--providers",
            "runtime:gc+gchandle",
            "--ring-size",
            "1M",
            "-p",
            f"{flooder.pid},{quiet.pid}",
        ]
    )
    trace.wait_for("process", 1)
    trace.signal(signal.SIGSTOP)
    before = flooder.do("handles 500000")
    after = flooder.do("collect 0 20")
    quiet.do("handles 500")
    quiet.do("sleep 300")
    trace.signal(signal.SIGCONT)
    lines = trace.interrupt()

    assert only(lines, "summary", pid=flooder.pid)["lost"] > 0
    assert collection_counts(of_type(lines, "gc", pid=flooder.pid)) == counted_between(before, after)
    assert only(lines, "summary", pid=quiet.pid)["complete"] and only(lines, "summary", pid=quiet.pid)["events"] >= 1000


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_after_kill_9_the_events_go_off_and_the_next_trace_works(runtime):
    target = start_target(runtime)
    target.do("churn 1")
    killed = start_trace(target, "--providers", "runtime:gc:5")
    pins = os.path.dirname(status_of(killed)[0]["state_map"])
    killed.wait_for("gc")
    killed.signal(signal.SIGKILL)
    killed.wait()
    eventually(lambda: not target.do("nothing")["events_on"])
    target.do("calm")
    before = target.do("collect 2 1")
    trace = start_trace(target)
    assert not os.path.exists(pins)
    succeed("enable", "runtime:gc+loader", "-p", target.pid)
    after = target.do("collect 1 5")
    pins = os.path.dirname(status_of(trace)[0]["state_map"])

    assert collection_counts(of_type(trace.interrupt(), "gc")) == counted_between(before, after)
    assert not os.path.exists(pins) and target.wait() == 0


def test_traces_leave_no_thread_or_descriptor_behind():
    def held():
        return len(os.listdir(f"/proc/{target.pid}/fd")), len(os.listdir(f"/proc/{target.pid}/task"))

    target = start_target(env=UNTIERED)
    start_trace(target).interrupt()
    eventually(lambda: not target.do("nothing")["events_on"])
    after_one = held()
    for _ in range(5):
        start_trace(target).interrupt()

    assert eventually(lambda: held() == after_one)


def test_a_killed_target_leaves_its_gcs_and_an_unknown_tail():
    target = start_target()
    trace = start_trace(target)
    target.do("collect 0 6")
    target.signal(signal.SIGKILL)

    assert trace.wait() == 0
    summary = only(trace.lines, "summary")
    assert (summary["gcs"], summary["tail"], summary["complete"]) == (6, "killed", False)


def test_a_target_that_stops_does_not_hold_up_the_end():
    target = start_target()
    trace = start_trace(target)
    target.signal(signal.SIGSTOP)

    assert only(trace.interrupt(), "summary")["tail"] == "unanswered"
    target.signal(signal.SIGCONT)
    eventually(lambda: not target.do("nothing")["events_on"])


@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_a_stalled_reader_does_not_keep_the_events_on(ending):
    target = start_target()
    options = ["--duration", "500ms"] if ending == "duration" else []
    trace = subprocess.Popen(
        [GCTRACE, "run", "--json", "--events", "--providers", "runtime:gc:5", "-p", str(target.pid), *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert os.read(trace.stdout.fileno(), 1)
    target.do("collect 0 500")  # whose lines are more than may wait
    if ending == "signal":
        trace.send_signal(signal.SIGTERM)
        assert trace.wait(60) == 1 and "nothing reads them" in trace.stderr.read()
    eventually(lambda: not target.do("nothing")["events_on"])

    assert bool(of_type(parse(trace.communicate()[0]), "summary")) == (ending == "duration")


def test_a_reader_that_leaves_ends_an_idle_trace():
    target = start_target()

    assert run(["bash", "-o", "pipefail", "-c", f"{GCTRACE} run -p {target.pid} | head -1"]).returncode == 0


def test_numbers_without_a_gc_are_counted():
    lines = parse(succeed("run", "--json", "--", *workload("collect 0 1", "region", "collect 0 1", "counters")))
    summary = only(lines, "summary")

    assert summary["unseen_gcs"] > 0 and summary["gcs"] + summary["unseen_gcs"] == only(lines, "counters")["counts"][0]
