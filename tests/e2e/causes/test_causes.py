"""What becomes of the kernel's evidence: in each output, in captures, while a pause lasts, and where it is missing."""

import json
import re
import signal
import time
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from cgroups import UNIFIED, Cgroup
from harness import (
    FIRST_ON_THE_CPU,
    GC_MODES,
    GCTRACE,
    RUNTIMES,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)
from injections import Subject, start_hog
from oracle import report

KERNEL_BTF = Path("/sys/kernel/btf/vmlinux")
HOLD = "Workloads.Holder.Hold"


@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_kind_of_gc_has_a_breakdown_that_is_its_pause(runtime, mode):
    lines = parse(succeed("run", "--json", "--", *workload("mixed 60 2", runtime=runtime), env=GC_MODES[mode]))
    gcs, summary = of_type(lines, "gc"), only(lines, "summary")

    assert of_type(gcs, "gc", kind="background") and summary["gcs_without_evidence"] == 0
    for gc in gcs:
        shares = gc["breakdown"]
        assert sum(shares.values()) == gc["pause_ns"]
        assert shares["suspend_ns"] <= gc["suspend_ns"] and shares["restart_ns"] <= gc["restart_ns"]
    assert summary["breakdown"] == {key: sum(gc["breakdown"][key] for gc in gcs) for key in gcs[0]["breakdown"]}
    for cause, total in summary["causes"].items():
        named = of_type(gcs, "gc", cause=cause)
        assert total == {"gcs": len(named), "pause_ns": sum(gc["pause_ns"] for gc in named)}
    longest = sorted(gcs, key=lambda gc: -gc["pause_ns"])[:5]
    assert [(worst["number"], worst["text"]) for worst in summary["worst_pauses"]] == [
        (gc["number"], gc["evidence"]["text"]) for gc in longest
    ]


@pytest.mark.statistical
@pytest.mark.parametrize("mode", GC_MODES)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_little_is_unexplained(runtime, mode):
    lines = parse(succeed("run", "--json", "--", *workload("mixed 60 2", runtime=runtime), env=GC_MODES[mode]))

    assert only(lines, "summary")["breakdown"]["unexplained_ns"] < 0.1 * only(lines, "summary")["pause_ns"]


@pytest.mark.statistical
def test_a_sibling_that_waits_for_a_delayed_one_is_not_working():
    subject = Subject("server")
    quiet_ns = subject.median_ns(21)
    start_hog()
    gcs = sorted(subject.do("collect 2 21"), key=lambda gc: gc["breakdown"]["work_ns"])

    assert sum(gc["pause_ns"] for gc in gcs) > 3 * quiet_ns * len(gcs)
    assert gcs[len(gcs) // 2]["breakdown"]["work_ns"] < 2 * quiet_ns


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_late_thread_is_the_one_that_was_held(runtime):
    target = start_target(runtime)
    trace = start_trace(target)
    target.do("hold 200")
    target.do("holder")
    lines = trace.interrupt()
    gc = only(lines, "gc")

    assert gc["cause"] == "slow-suspend" and gc["late_thread"]["tid"] == only(target.lines, "stack")["tid"]
    assert gc["late_thread"]["stack"] == [HOLD, *only(target.lines, "stack")["frames"]]
    assert only(lines, "summary")["rundown"] is None


def test_no_stacks_names_the_late_thread_alone():
    target = start_target()
    trace = start_trace(target, "--no-stacks")
    target.do("hold 100")
    late = only(trace.interrupt(), "gc")["late_thread"]

    assert (late["name"], late["stack"]) == ("holder", [])


def test_a_pause_is_reported_while_it_lasts():
    target = start_target()
    trace = start_trace(target)
    target.do("hold 100")
    trace.wait_for("gc")
    target.send("hold 8000")
    first, second = trace.wait_for("ongoing_pause"), trace.wait_for("ongoing_pause", 1)

    assert len(of_type(trace.lines, "gc")) == 1 and len(of_type(target.lines, "counters")) == 2
    assert first["time"] == second["time"] and 1e9 <= first["elapsed_ns"] <= second["elapsed_ns"] / 2
    assert sum(first["breakdown"].values()) == first["elapsed_ns"]
    assert (first["phase"], first["cause"], first["late_thread"]["stack"][0]) == ("suspending", "slow-suspend", HOLD)


def test_a_pause_in_which_the_events_are_turned_off_does_not_go_on_for_ever():
    target = start_target()
    trace = start_trace(target)
    target.send("hold 2400")
    trace.wait_for("ongoing_pause")
    succeed("disable", "runtime", "-p", target.pid)
    target.wait_for("counters", 1)
    target.do("sleep 2600")

    assert max(pause["elapsed_ns"] for pause in of_type(trace.interrupt(), "ongoing_pause")) < 4e9


@pytest.mark.parametrize("mode, way", [("workstation", "signal"), ("server", "signal"), ("server", "freezer")])
def test_a_pause_in_which_the_process_is_stopped(mode, way):
    """The stop comes while a held thread keeps the pause open."""
    freezer = Cgroup("pids" if UNIFIED else "freezer")
    file, *states = ("cgroup.freeze", "1", "0") if UNIFIED else ("freezer.state", "FROZEN", "THAWED")
    target = start_target(env=GC_MODES[mode], prefix=freezer.prefix())
    trace = start_trace(target)
    target.send("hold 2400")
    trace.wait_for("ongoing_pause")
    try:
        target.signal(signal.SIGSTOP) if way == "signal" else (freezer.folder / file).write_text(states[0])
        ongoing = trace.wait_for("ongoing_pause", 1, cause="stopped")
    finally:
        target.signal(signal.SIGCONT) if way == "signal" else (freezer.folder / file).write_text(states[1])
    gc = trace.wait_for("gc")

    assert gc["cause"] == "stopped" and "was stopped for" in gc["evidence"]["text"]
    assert ongoing["breakdown"]["stopped_ns"] <= gc["breakdown"]["stopped_ns"] <= gc["pause_ns"] - 1e9


def test_a_process_that_is_stopped_while_it_collects_and_then_killed():
    target = start_target()
    target.do("keep 200")
    trace = start_trace(target)
    target.send("collect 2 100000")
    trace.wait_for("gc", 2, reason="Induced")
    # A stop can fall between two pauses, and then there is none to report.
    while not of_type(trace.lines, "ongoing_pause"):
        target.signal(signal.SIGCONT)
        target.signal(signal.SIGSTOP)
        time.sleep(1.3)
    target.signal(signal.SIGKILL)

    assert (trace.wait_for("ongoing_pause")["cause"], trace.wait_for("summary")["tail"]) == ("stopped", "killed")


def test_a_capture_holds_the_evidence_for_every_output(tmp_path, browser):
    """The cgroup's name is text that the target may have chosen."""
    path = tmp_path / "trace.nettrace"
    subject = Subject("workstation", options=["-o", path], name='<img src=x>\x1b[2J"é')
    subject.do("hold 2000")
    subject.inner.set_quota(5_000, 100_000)
    gcs = of_type(subject.trace.lines, "gc")
    while 3 * sum(gc["breakdown"]["throttled_ns"] for gc in gcs) < sum(gc["pause_ns"] for gc in gcs):
        assert len(gcs) < 1000
        gcs += subject.do("collect 2 4")
    live = subject.trace.interrupt()
    summary = only(live, "summary")
    text = succeed("report", path)
    succeed("report", path, "--html", tmp_path / "page.html", "--timeline", tmp_path / "timeline.json")
    browser.get((tmp_path / "page.html").as_uri())
    page = browser.find_element(By.TAG_NAME, "body").text
    timeline = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]

    assert report(path) == live and of_type(live, "ongoing_pause")
    assert only(report(path), "finding", name="cpu-quota")
    for shown in (text, page):
        assert re.search(rf"cpu-quota +{summary['causes']['cpu-quota']['gcs']} ", shown.split("Pause time by cause")[1])
        assert HOLD in shown.split("Worst pauses")[1] and "<img src=x>" in shown.split("Worst pauses")[1]
    assert "\x1b" not in text + succeed("report", path, "--events") and not browser.find_elements(By.TAG_NAME, "img")
    assert "cpu-quota" in [legend.text for legend in browser.find_elements(By.CLASS_NAME, "legend")]
    for cause, total in summary["causes"].items():
        assert sum(item["ph"] == "X" and item["name"] == cause for item in timeline) == total["gcs"]
    marks = [item["args"]["gc"] for item in timeline if item["ph"] == "i"]
    assert marks == [worst["number"] for worst in summary["worst_pauses"]]


def test_the_lines_and_the_summary_say_it_in_words():
    text = succeed("run", "--", *FIRST_ON_THE_CPU, *workload("collect 2 1", "hold 200", "sleep 2000"))

    assert re.search(r" gc-work: [\d.]+ [mu]s of work to promote [\d.]+ kB", text)
    assert re.search(rf" slow-suspend: \d+ ms .* \(holder\) was last, sleeping in {HOLD}\n    at {HOLD}\n", text)
    assert re.search(r"Causes .*slow-suspend \d+ ms in 1 GC\n  Breakdown +suspension .*\n  Worst +GC 2, ", text)


def run_without(tmp_path, name, *arguments):
    """On this kernel, but with a description of it in which the name is changed, as if it had no such thing."""
    described = KERNEL_BTF.read_bytes()
    assert b"\0" + name + b"\0" in described
    (tmp_path / "btf").write_bytes(described.replace(b"\0" + name + b"\0", b"\0X" + name[1:] + b"\0"))
    script = f'mount --bind "$0" {KERNEL_BTF} && exec "$@"'
    result = run(["unshare", "-m", "sh", "-c", script, tmp_path / "btf", GCTRACE, "run", *arguments])
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "name, missing, empty_shares, words",
    [
        (b"btf_trace_sched_switch", ["scheduler", "throttling"], ["work_ns", "cpu_wait_ns"], "its scheduler"),
        (b"throttled_clock_pelt", ["throttling"], ["cpu_wait_ns", "throttled_ns"], "CPU throttling"),
        (b"btf_trace_mm_filemap_add_to_page_cache", ["reclaim"], ["work_ns"], "reclaim"),
        (b"btf_trace_signal_deliver", ["signals"], [], "signals"),
        # Nothing looks for this field beforehand, so the kernel refuses the programs.
        (b"in_iowait", ["boundaries", "scheduler", "throttling", "reclaim", "signals"], ["work_ns"], "its scheduler"),
    ],
)
def test_what_a_kernel_lacks_is_said_and_unexplained(name, missing, empty_shares, words, tmp_path):
    command = ["--", *workload("keep 20", "collect 2 3", "hold 100")]
    lines = parse(run_without(tmp_path, name, "--json", *command))
    *others, held = of_type(lines, "gc")

    assert only(lines, "process")["missing_evidence"] == missing
    assert not any(gc["breakdown"][share] for gc in others for share in empty_shares)
    assert "work_ns" not in empty_shares or "gc-work" not in {gc["cause"] for gc in others}
    assert held["cause"] == "slow-suspend" and (held["late_thread"] is None) == ("signals" in missing)
    assert f"Missing evidence: this kernel does not show {words}" in run_without(tmp_path, name, *command)


def test_no_causes_attaches_to_no_tracepoint_but_that_of_oom_kills():
    target = start_target()
    traces = [start_trace(target, "--no-causes"), start_trace(target)]
    links = [run(["grep", "-rs", "tp_name", f"/proc/{trace.pid}/fdinfo"]).stdout for trace in traces]
    target.do("collect 0 3")
    plain, explained = (trace.interrupt() for trace in traces)

    tracepoints = [set(re.findall(r"tp_name:\s+(\w+)", described)) for described in links]
    assert tracepoints[0] == {"mark_victim"} and "sched_switch" in tracepoints[1]
    assert only(plain, "process")["missing_evidence"] is None and "causes" not in only(plain, "summary")
    assert ["cause" in gc for gc in of_type(plain + explained, "gc")] == [False] * 3 + [True] * 3


def test_evidence_that_finds_no_room_is_counted():
    target = start_target()
    trace = start_trace(target, "--ring-size", "128K")
    trace.signal(signal.SIGSTOP)
    target.do("collect 0 2000")
    trace.signal(signal.SIGCONT)
    lines = trace.interrupt()
    bare = [gc for gc in of_type(lines, "gc") if "its evidence was lost" in gc["evidence"]["text"]]

    assert only(lines, "summary")["gcs_without_evidence"] == len(bare) and only(lines, "summary")["lost"]
    assert all(sum(gc["breakdown"].values()) == gc["pause_ns"] for gc in of_type(lines, "gc"))
