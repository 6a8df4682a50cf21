"""What is said of a process that the kernel kills, or whose heap meets the GC's hard limit."""

import signal

import pytest

from accounts import MALLOC, MB
from agents import Agent
from cgroups import Cgroup
from harness import GCTRACE, GC_MODES, RUNTIMES, USUAL, eventually, of_type, only, parse, start_target, start_trace
from harness import succeed

LIMIT = 200 << 20
GROWTHS = {
    "small": "gc_objects",
    "large": "gc_objects",
    "malloc": MALLOC,
    "map": "anonymous",
    "/run/file": "tmpfs",
}


def limited_target(machine, on_parent=False, env=None):
    """The limit comes after the start, so that the GC does not keep the heap under it."""
    parent = Cgroup("memory")
    own = Cgroup("memory", parent)
    target = machine.target(env=env, prefix=own.prefix())
    limited = parent if on_parent else own
    limited.set_memory_limit(LIMIT)
    return target, limited


def assert_names(capture, cgroup, part):
    lines = parse(succeed("report", "--json", capture))
    summary, finding = only(lines, "summary"), of_type(lines, "finding")[0]

    assert (summary["oom_killed"], summary["oom_limit_bytes"], summary["oom_part"]) == (True, LIMIT, part)
    assert finding["name"] == "oom-killed" and f"of cgroup {cgroup.path}." in finding["evidence"]
    for command in ("report", "memory"):
        text = succeed(command, capture)
        assert f"What had grown most was {part}," in text and "before the kill" in text


@pytest.mark.parametrize("how", ["small", "malloc", "map", "/run/file"])
def test_a_kill_names_its_limit_and_the_part_that_grew(machine, tmp_path, how):
    target, cgroup = limited_target(machine, on_parent=how == "malloc")
    trace = machine.trace("-p", target.inner_pid, "--no-stacks", "-o", tmp_path / "capture")
    trace.wait_for("memory")
    target.send(f"Parts.Grow {how} 100")

    assert target.wait() == -signal.SIGKILL and trace.wait() == 0
    assert_names(tmp_path / "capture", cgroup, GROWTHS[how])
    assert of_type(parse(succeed("memory", "--json", tmp_path / "capture")), "memory") == of_type(trace.lines, "memory")


@pytest.mark.statistical
@pytest.mark.parametrize("how", GROWTHS)
@pytest.mark.parametrize("tracer", ["run", "agent"])
def test_growth_at_full_speed_is_named_too(machine, tmp_path, tracer, how):
    target, cgroup = limited_target(machine)
    if tracer == "run":
        trace = machine.trace("-p", target.inner_pid, "-o", tmp_path / "capture")
        trace.wait_for("memory")
    else:
        agent = Agent(machine)
        agent.until("memory_limit_bytes", LIMIT)
    target.send(f"Parts.Grow {how} 0")
    target.wait()

    assert_names(
        agent.captures(1)[0] if tracer == "agent" else trace.wait() or tmp_path / "capture", cgroup, GROWTHS[how]
    )


def test_the_agents_capture_has_growth_that_is_older_than_its_window(machine):
    target, cgroup = limited_target(machine)
    agent = Agent(machine, "--record-window", "100ms")
    agent.until("memory_limit_bytes", LIMIT)
    target.do("Parts.Malloc 150 8000")
    agent.until("memory_resident_bytes", 140 * MB, part=MALLOC)
    target.do("spaced 30 10")
    target.send("Parts.Grow map 100")
    target.wait()

    assert_names(agent.captures(1)[0], cgroup, MALLOC)


def test_the_agent_takes_one_snapshot_and_only_where_objects_fill_the_container(machine):
    leaking, native, roomy = (limited_target(machine)[0] for _ in range(3))
    for target, command in ((leaking, "grow 100000"), (native, "Parts.Malloc 150 8000"), (roomy, "grow 30000")):
        target.do(command)
        target.do("collect 2 1")
    agent = Agent(machine, "--snapshot-at", " 50 %", "--record-over", "1h")
    (capture,) = agent.captures(1)
    for target in (native, roomy):
        agent.until("memory_limit_bytes", LIMIT, pid=target.inner_pid)
    leaking.do("grow 20000")
    leaking.do("collect 2 1")
    agent.until("memory_resident_bytes", 120 * MB, part="gc_objects", pid=leaking.inner_pid)

    assert f"Z-snapshot-{leaking.inner_pid}-" in capture.name and list(agent.folder.iterdir()) == [capture]
    assert of_type(parse(succeed("heap", "--json", capture)), "suspect")[0]["count"] == 100_000
    assert agent.scrape().sum("agent_captures_total") == 1


def test_a_snapshot_that_is_larger_than_the_disk_budget_leaves_nothing(machine):
    target, _ = limited_target(machine)
    target.do("grow 100000")
    target.do("collect 2 1")
    agent = Agent(machine, "--snapshot-at", "50%", "--record-over", "1h", "--record-disk", "2M")
    agent.until("agent_captures_total", 1, trigger="snapshot", outcome="failed")

    assert eventually(lambda: "larger than --record-disk" in agent.log) and not list(agent.folder.iterdir())
    assert target.do("nothing")


def test_memory_tells_of_the_kill_of_a_process_without_the_library(machine):
    target, cgroup = limited_target(machine, env={"DOTNET_EnableDiagnostics": "0"})
    trace = machine.start([GCTRACE, "memory", "--json", "--duration", "1h", "-p", target.inner_pid])
    trace.wait_for("memory")
    target.do("collect 0 1")
    target.send("Parts.Grow large 100")

    assert trace.wait() == 0 and only(trace.lines, "summary")["oom_part"] == "gc_heap"


def test_the_summary_of_run_says_so(machine):
    target, cgroup = limited_target(machine)
    trace = machine.start([GCTRACE, "run", "-p", target.inner_pid])
    eventually(lambda: trace.output)
    target.send("Parts.Grow malloc 100")
    assert trace.wait() == 0
    lines = {line.split()[0]: line for line in trace.output if line.startswith("  ")}

    assert f"resident: {MALLOC}" in lines["Memory"] and "of its limit of 210 MB" in lines["Container"]
    assert f"the limit of 210 MB of cgroup {cgroup.path}. What had grown most was {MALLOC}" in lines["Killed"]


@pytest.mark.parametrize(
    "runtime, mode, how", [(8, "workstation", "small"), (9, "server", "large"), (USUAL, "datas", "small")]
)
def test_an_exception_at_the_gcs_hard_limit_is_told_even_if_it_ends_the_process(tmp_path, runtime, mode, how):
    target = start_target(runtime, GC_MODES[mode] | {"DOTNET_GCHeapHardLimit": f"{100 << 20:x}"})
    trace = start_trace(target, "--no-stacks", "-o", tmp_path / "capture")
    trace.wait_for("memory")
    target.do(f"Parts.FillAndRecover {how}")
    target.do("throw unrelated")
    target.send(f"Parts.Grow {how} 200")
    assert target.wait() == -signal.SIGABRT and trace.wait() == 0
    thrown, summary = of_type(trace.lines, "out_of_memory"), only(trace.lines, "summary")
    finding = of_type(parse(succeed("memory", "--json", tmp_path / "capture")), "finding")[0]

    assert summary["oom_exceptions"] == len(thrown) >= 2 and not summary["oom_killed"]
    assert all(line["gc_limit_bytes"] == 100 << 20 for line in thrown)
    # The runtime can throw once more as the program recovers, when the objects are gone but not their regions.
    assert thrown[0]["objects_bytes"] > 70 * MB and thrown[-1]["objects_bytes"] > 70 * MB
    assert (
        finding["name"] == "heap-limit"
        and "under the GC's limit of 105 MB. gc_objects had grown" in finding["evidence"]
    )


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_agent_counts_and_captures_such_an_exception(machine, runtime):
    target = machine.target(runtime, {"DOTNET_GCHeapHardLimit": f"{60 << 20:x}"})
    agent = Agent(machine)
    agent.until("memory_gc_limit_bytes", 60 << 20)
    target.do("Parts.FillAndRecover large")
    (capture,) = agent.captures(1)

    assert agent.scrape().sum("gc_out_of_memory_exceptions_total") == 1 and "Z-oom-" in capture.name
    assert "The heap is at the GC's hard limit" in succeed("memory", capture)
