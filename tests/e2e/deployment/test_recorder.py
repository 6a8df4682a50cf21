"""The agent's flight recorder: when it writes, what its captures hold, and its limits."""

import signal
from datetime import datetime

import pytest

from agents import WITH_AND_WITHOUT_MARGINS, Agent
from cgroups import Cgroup
from harness import GCTRACE, Child, eventually, of_type, only, parse, run, succeed
from oracle import ask, assert_agrees_with_traceevent, report


def seconds_between(first, last):
    return (datetime.fromisoformat(last["time"][:26]) - datetime.fromisoformat(first["time"][:26])).total_seconds()


def assert_consecutive(gcs):
    assert [gc["number"] for gc in gcs] == list(range(gcs[0]["number"], gcs[-1]["number"] + 1))


def traced_target(machine, agent, **options):
    target = machine.target(**options)
    agent.until_traced(target.inner_pid)
    return target


@WITH_AND_WITHOUT_MARGINS
def test_one_long_pause_among_many_leaves_the_time_before_it(machine, margins):
    window_ms = 3000 if margins else 500
    agent = Agent(machine, "--record-over", "400ms", "--record-window", f"{window_ms}ms")
    target = traced_target(machine, agent)
    target.do(f"spaced {window_ms + 100} 1")
    held = target.do("hold 600")["counts"][0]
    target.do("spaced 20 1")
    (capture,) = agent.captures(1)
    lines = assert_agrees_with_traceevent(capture)
    gcs = of_type(lines, "gc")
    long = only(gcs, "gc", number=held)

    assert capture.name.endswith(f"Z-pause-{target.inner_pid}-Workload.nettrace")
    assert [gc for gc in gcs if gc["pause_ns"] > 400e6] == [long] and long["cause"] == "slow-suspend"
    assert long["late_thread"]["stack"][0].startswith("Workloads.Holder")
    assert 1 < gcs[0]["number"] < held and (not margins or 2.8 < seconds_between(gcs[0], long) < 3.2)
    assert_consecutive(gcs)
    assert only(lines, "summary")["complete"] and "Workload.dll" in only(lines, "process")["command"]


def test_an_oom_kill_leaves_the_seconds_before_it(machine, image):
    agent = Agent(machine)
    limit = {"resources": {"memory": {"limit": 200 << 20, "swap": 200 << 20}}}
    victim, other = machine.pod_container(image, "shop", "orders-1", "app", linux=limit), machine.target()
    agent.until_traced(victim.inner_pid, other.inner_pid)
    last = victim.do("spaced 100 1")["counts"][0]
    other.do("collect 0 1")
    other.signal(signal.SIGKILL)
    victim.send("hog")
    assert victim.wait() == 128 + signal.SIGKILL
    eventually(lambda: not agent.scrape().find("process_info"))
    (capture,) = agent.captures(1)
    lines = assert_agrees_with_traceevent(capture)

    assert f"Z-oom-app-{victim.inner_pid}-" in capture.name and agent.scrape().sum("agent_oom_kills_total") == 1
    assert [gc["number"] for gc in of_type(lines, "gc")] == list(range(1, last + 1))
    assert only(lines, "summary")["oom_killed"] and only(lines, "process")["pod"] == "orders-1"
    assert "for want of memory" in succeed("report", capture)


def test_an_oom_kill_is_seen_from_either_pid_namespace(machine):
    """Older kernels name the victim only by its id in the first pid namespace."""
    cgroup = Cgroup("memory")
    victim = machine.target(prefix=cgroup.prefix())
    traces = [machine.trace("-p", victim.inner_pid), Child([GCTRACE, "run", "--json", "-p", victim.real_pid])]
    traces[1].wait_for("process")
    victim.do("collect 0 1")
    cgroup.set_memory_limit(200 << 20)
    victim.send("hog")

    assert [trace.wait_for("summary")["oom_killed"] for trace in traces] == [True, True]


def test_sigusr1_captures_every_process_with_stacks_that_are_older_than_the_window(machine):
    early = machine.target(runtime=8)
    early.do("shares 20")
    agent = Agent(machine, "--record-stacks", "--record-window", "500ms")
    targets = [early, traced_target(machine, agent)]
    for work in ("shares 20", "collect 0 200", "spaced 8 100", "shares 50"):
        counts = [target.do(work)["counts"][0] for target in targets]
    agent.until("gc_collections_total", sum(counts) - agent.scrape().sum("gc_unseen_collections_total"))
    agent.child.signal(signal.SIGUSR1)
    captures = agent.captures(2)

    assert {int(capture.name.split("-")[3]) for capture in captures} == {target.inner_pid for target in targets}
    for capture in captures:
        stacks = [line["stack"] for line in of_type(parse(succeed("alloc", capture, "--json")), "alloc")]
        assert "Z-signal-" in capture.name and of_type(report(capture), "gc")[0]["number"] > 100
        sites = [stack for stack in stacks if "Workloads.Sites.Shares" in stack]
        assert sites and all(stack[-1] == "Workloads.Program.Main" for stack in sites)
        assert any("Workloads.Sites" in frame for event in ask("stacks", capture) for frame in event["stack"])


@pytest.mark.statistical
def test_captures_of_one_process_keep_an_interval_unless_the_pause_doubles(machine):
    agent = Agent(machine, "--record-over", "100ms")
    target = traced_target(machine, agent)
    for count, milliseconds in ((1, 200), (1, 150), (1, 200), (2, 900)):
        target.do(f"hold {milliseconds}")
        agent.captures(count)

    assert len(agent.captures(2)) == 2 and agent.scrape().sum("agent_captures_total", outcome="skipped") == 2


def test_a_pause_that_never_ends_shows_and_is_captured_when_the_process_is_killed(machine):
    """Even right after the capture of a longer one."""
    agent = Agent(machine, "--record-over", "500ms")
    target = traced_target(machine, agent)
    target.do("collect 0 5")
    target.do("hold 2000")
    agent.captures(1)
    assert agent.scrape().sum("gc_current_pause_seconds") == 0
    target.send("hold 6000")
    agent.until("gc_current_pause_seconds", 1.1)
    target.signal(signal.SIGKILL)
    capture = agent.captures(2)[1]
    lines = report(capture)

    assert len(of_type(lines, "gc")) == 6 and of_type(lines, "ongoing_pause")[-1]["cause"] == "slow-suspend"
    assert of_type(lines, "finding")[0]["name"] == "unfinished-pause"
    assert "(holder) was last" in succeed("report", capture).split("\nFindings\n")[1]


def test_a_folder_that_is_removed_or_fills_up_takes_the_newest_captures(machine):
    agent = Agent(machine)
    traced_target(machine, agent).do("collect 0 50")
    agent.until("gc_collections_total", 50)
    agent.folder.rmdir()
    for count in range(1, 8):
        agent.child.signal(signal.SIGUSR1)
        agent.until("agent_captures_total", count, outcome="written")
        if count == 1:
            machine.must("mount", "-t", "tmpfs", "-o", "size=256k", "none", agent.folder)

    assert 1 < len(machine.must("ls", agent.folder).split()) < 6


def test_memory_and_disk_stay_within_their_limits(machine):
    agent = Agent(machine, "--record-memory", "1M", "--record-disk", "2M", "--record-over", "1h")
    quiet, busy = traced_target(machine, agent), traced_target(machine, agent)
    (agent.folder / "gctrace-notes.nettrace").write_bytes(bytes(3 << 20))
    quiet.do("collect 0 20")
    busy.do("spaced 2000 0")
    metrics = agent.until("gc_collections_total", 2020)
    for round in range(1, 6):
        agent.child.signal(signal.SIGUSR1)
        captures = [capture for capture in agent.captures(2 * round) if "notes" not in capture.name]
    kept = {capture.name.split("-")[3]: of_type(report(capture), "gc") for capture in captures[-2:]}

    assert 900e3 < metrics.sum("agent_recorder_bytes") <= 1 << 20
    assert metrics.sum("agent_recorder_crowded_out_bytes_total") > 1 << 20
    assert len(kept[str(quiet.inner_pid)]) == 20 and kept[str(busy.inner_pid)][-1]["number"] == 2000
    assert_consecutive(kept[str(busy.inner_pid)])
    assert 1 << 20 < sum(capture.stat().st_size for capture in captures) <= 2 << 20
    assert eventually(lambda: captures[-1].name in agent.log) and (agent.folder / "gctrace-notes.nettrace").exists()


@pytest.mark.parametrize("trouble", ["full", "frozen"])
def test_a_disk_in_trouble_does_not_stop_the_agent(machine, tmp_path, trouble):
    disk, folder = tmp_path / "disk", tmp_path / "captures"
    folder.mkdir()
    assert run(["mkfs.ext4", "-q", disk, "4M"]).returncode == 0
    machine.must("mount", "-o", "loop", disk, folder)
    agent = Agent(machine)
    target = traced_target(machine, agent)
    target.do("spaced 200 0")
    agent.until("gc_collections_total", 200)
    machine.run(["fsfreeze", "-f", folder] if trouble == "frozen" else ["cp", "/dev/zero", folder])
    try:
        agent.child.signal(signal.SIGUSR1)
        target.do("sleep 500")
        target.do("collect 0 5")
        assert agent.until("gc_collections_total", 205).sum("agent_captures_total", outcome="written") == 0
    finally:
        machine.run(["fsfreeze", "-u", folder])
    agent.until("agent_captures_total", 1, outcome="failed" if trouble == "full" else "written")

    assert ("No space left" if trouble == "full" else "wrote") in eventually(lambda: agent.child.errors[3:])[0]
    assert ".part" not in machine.must("ls", folder)


def test_under_sudo_the_captures_are_the_users(machine, public):
    folder = public / "users"
    folder.mkdir()
    folder.chmod(0o777)
    as_sudo = ["env", "SUDO_UID=65534", "SUDO_GID=65534", GCTRACE, "agent", "--listen", 0, "--record-over", "1ns"]
    app = [public / "dotnet/dotnet", public / "Workload/Workload.dll", "collect 0 1"]
    refused = machine.run([*as_sudo, "--record-dir", public])
    machine.must(*as_sudo, "--record-dir", folder / "new/captures", "--", *app)

    assert refused.returncode == 1 and "your own user may write" in refused.stderr
    assert [path.stat().st_uid for path in folder.rglob("*")] == [65534] * 3
