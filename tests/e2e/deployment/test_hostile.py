"""Targets that misbehave, beside one that does not, whose every GC the agent must still count."""

import os
import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from agents import PROMETHEUS, WITH_AND_WITHOUT_MARGINS, Agent, fetch
from harness import (
    DOTNET,
    GCTRACE,
    LIBRARY,
    MISCHIEF,
    Child,
    dotnet,
    eventually,
    gctrace,
    of_type,
    run,
    start_target,
    start_trace,
)
from machine import APP, bind


def assert_unharmed(agent, bystander, troublemakers=()):
    """While the troublemakers carry out what they have been sent."""
    agent.until_traced(bystander.inner_pid)

    def collect_while_they_work():
        done = all(of_type(troublemaker.lines, "counters")[1:] for troublemaker in troublemakers)
        counters = bystander.do("spaced 20 5")
        assert fetch(f"{agent.url}/healthz") == "ok\n"
        return done and counters

    own = eventually(collect_while_they_work)
    metrics = agent.until("gc_collections_total", own["counts"][0], pid=bystander.inner_pid)

    assert metrics.sum("gc_collections_total", pid=bystander.inner_pid) == own["counts"][0]
    assert metrics.sum("events_lost_total", pid=bystander.inner_pid) == 0
    assert run([PROMETHEUS / "promtool", "check", "metrics"], input=metrics.text).returncode == 0
    agent.child.signal(signal.SIGUSR1)
    captures = agent.captures(
        metrics.sum("agent_captures_total", outcome="written") + len(metrics.find("process_info"))
    )
    for result in (gctrace("report", "--json", capture) for capture in captures):
        assert result.returncode == 0 or "has no GCs" in result.stderr
    agent.child.signal(signal.SIGINT)
    assert agent.child.wait() == 0, agent.log
    return metrics


@pytest.mark.parametrize("mischief", ["send_malformed_batches", "send_malformed_messages", "rename_for_a_while"])
def test_malformed_records_and_false_starts(machine, mischief):
    agent = Agent(machine, "--record-over", "1000h")
    bystander, troublemaker = machine.target(), machine.target()
    agent.until_traced(bystander.inner_pid, troublemaker.inner_pid)
    (offset,) = re.findall(r"^(\w+) t fire_batch", run(["nm", LIBRARY]).stdout, re.M)
    troublemaker.send(f"native {MISCHIEF} {mischief} {offset}")
    metrics = assert_unharmed(agent, bystander, [troublemaker])

    assert metrics.sum("agent_missed_processes_total") == 0
    assert mischief != "send_malformed_batches" or metrics.sum("events_lost_total", pid=troublemaker.inner_pid) > 1000


def test_floods(machine):
    agent = Agent(machine, "--record-stacks", "--ring-size", "2M")
    bystander, *flooders = (machine.target() for _ in range(4))
    agent.until_traced(*(target.inner_pid for target in (bystander, *flooders)))
    for flooder, flood in zip(flooders, ("collect 0 15000", "pressure 1000000", "allocate 8000")):
        flooder.send(flood)
    metrics = assert_unharmed(agent, bystander, flooders)

    assert metrics.sum("events_total") + metrics.sum("events_lost_total") > 2e6


@WITH_AND_WITHOUT_MARGINS
def test_targets_that_never_answer(machine, tmp_path, margins):
    """More of them than the agent loads at once, and all found before the bystander."""
    mutes = [machine.target(env={"TMPDIR": str(tmp_path)}) for _ in range(10)]
    for mute in mutes:
        (path,) = tmp_path.glob(f"dotnet-diagnostic-{mute.inner_pid}-*")
        mute.do(f"native {MISCHIEF} go_mute {path}")
    stopped, bystander = machine.target(), machine.target()
    agent = Agent(machine)
    agent.until_traced(stopped.inner_pid, bystander.inner_pid)
    assert not margins or agent.scrape().sum("agent_processes", state="starting") == len(mutes)
    stopped.signal(signal.SIGSTOP)
    agent.until("agent_processes", len(mutes), state="untraceable")
    assert_unharmed(agent, bystander)

    assert agent.log.count("does not answer") == len(mutes)


def on_a_file_system_that_can_die(machine, path):
    """For the processes that open it from now on. A line of input stops the server."""
    server = machine.start([sys.executable, Path(__file__).parents[1] / "fuse_file.py", path])
    server.wait_for("mounted")
    machine.must("sha1sum", path)  # so that the target finds all its pages in the cache
    return server


@pytest.mark.parametrize("name", ["System.Private.CoreLib.dll", "libcoreclr.so", LIBRARY.name])
def test_a_dead_file_system_stalls_no_other_target(machine, tmp_path, name):
    """Images are read for names, native libraries for a late thread's stack, and the probe library to attach."""
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, tmp_path)
    path = next(dotnet().parent.rglob(name), tmp_path / name)
    bystander = machine.target(runtime=8)
    server = on_a_file_system_that_can_die(machine, path)
    victim = machine.target(prefix=[tmp_path / "gctrace", "load", "--"] * (name == LIBRARY.name))
    victim.do("hold 1")
    server.send("die")
    server.wait_for("dead")
    agent = Agent(machine, "--record-stacks", "--record-over", "100ms")
    if name == LIBRARY.name:
        agent.until("agent_processes", 1, state="untraceable")
    else:
        agent.until_traced(victim.inner_pid)
        victim.do("allocate 5")
        victim.do("hold 400")
        agent.captures(1)

    assert_unharmed(agent, bystander)


def test_ps_asks_all_processes_at_once_and_leaves_those_that_do_not_answer(machine, tmp_path):
    """Each is asked by a child, and none of those is reaped before the first has been given up on."""
    server = on_a_file_system_that_can_die(machine, DOTNET / "single-file/Bundled")
    machine.start([DOTNET / "single-file/Bundled", "stdin"]).do("nothing")
    mutes = [machine.target(env={"TMPDIR": str(tmp_path)}) for _ in range(3)]
    for mute in mutes:
        (path,) = tmp_path.glob(f"dotnet-diagnostic-{mute.inner_pid}-*")
        mute.do(f"native {MISCHIEF} go_mute {path}")
    server.send("die")
    server.wait_for("dead")
    listing = machine.start(["sh", "-c", 'echo \'{"type":"up"}\'; exec "$@"', "-", GCTRACE, "ps", "--json"])
    listing.wait_for("up")
    listing.settle()
    children = Path(f"/proc/{listing.real_pid}/task/{listing.real_pid}/children")
    eventually(lambda: len(children.read_text().split()) >= 4)
    reasons = [listing.wait_for("process", index)["why_not"] for index in range(4)]

    assert "file system" in reasons[0] and all("does not answer" in reason for reason in reasons[1:])
    assert listing.wait() == 0


def test_symlinks_in_a_targets_temp_folder_lead_nowhere(machine, image, tmp_path):
    """Each names a place on the host, where the test has a file and a socket of its own."""
    host, shared = tmp_path / "host", tmp_path / "shared"
    for folder in (host, shared / "tmp", shared / "moved"):
        folder.mkdir(parents=True)
        folder.chmod(0o777)
    (host / "precious").write_text("precious")
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(host / "socket"))
    listener.listen()
    listener.setblocking(False)
    shutil.copy(image / APP[1][1:], shared / "..\n-x.dll")
    shutil.copy(image / "opt/Workload/Workload.runtimeconfig.json", shared / "..\n-x.runtimeconfig.json")
    mounts = [bind(shared, "/data"), bind(shared / "tmp", "/tmp")]
    moved = machine.container(image, env={"TMPDIR": "/data/moved"}, mounts=mounts)
    (shared / "moved").rename(shared / "away")
    (shared / "moved").symlink_to(f"../../../../../..{host}")
    for name in os.listdir(shared / "away"):
        (host / name).symlink_to(host / "socket")
    false_socket = machine.container(image, mounts=mounts)
    (path,) = (shared / "tmp").glob("dotnet-diagnostic-*")
    path.unlink()
    path.symlink_to(host / "socket")
    planted = machine.container(image, [APP[0], "/data/..\n-x.dll", "stdin"], mounts=mounts)
    for name in ("perf-1.map", "libgctrace-probe.so"):
        (shared / "tmp" / name).symlink_to(host / "precious")
    before = sorted(os.listdir(host)), os.stat(host).st_mtime_ns
    bystander, agent = machine.target(), Agent(machine)
    agent.until_traced(planted.inner_pid)
    agent.until("agent_processes", 2, state="untraceable")
    machine.must(GCTRACE, "rundown", "--perf-map", "-p", planted.inner_pid)
    assert_unharmed(agent, bystander)

    assert eventually(lambda: f"process {moved.inner_pid}," in agent.log)
    assert eventually(lambda: f"process {false_socket.inner_pid} has no" in agent.log)
    assert (sorted(os.listdir(host)), os.stat(host).st_mtime_ns) == before
    assert (host / "precious").read_text() == "precious" and "Main" in (shared / "tmp/perf-1.map").read_text()
    assert all(re.fullmatch(r"gctrace-[\w.-]+", name) for name in os.listdir(agent.folder))
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize(
    "flaw, words", [("sites", "over 32 probe sites"), ("size", "over 16 MiB"), ("open", "being written")]
)
def test_a_library_that_is_not_gctraces_is_not_attached_to(tmp_path, flaw, words):
    library, notes = tmp_path / LIBRARY.name, tmp_path / "notes"
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, tmp_path)
    if flaw == "sites":
        run(["objcopy", f"--dump-section=.note.stapsdt={notes}", library])
        notes.write_bytes(notes.read_bytes() * 100)
        assert run(["objcopy", f"--update-section=.note.stapsdt={notes}", library]).returncode == 0
    if flaw == "size":
        os.truncate(library, 1 << 40)
    target = start_target(prefix=[tmp_path / "gctrace", "load", "--"])
    with open(library, "r+b" if flaw == "open" else "rb"):
        result = gctrace("run", "-p", target.pid)

    assert result.returncode == 1 and words in result.stderr


def test_descriptors_that_the_application_takes_over_are_left_alone():
    target = start_target()
    trace = start_trace(target)
    target.do(f"native {MISCHIEF} take_over_sockets -")

    assert trace.wait() == 0
    eventually(lambda: not target.do("nothing")["events_on"])


@pytest.mark.parametrize("command", ["rundown", "heap", "collect"])
def test_ctrl_c_before_the_target_answers_is_a_failure(command, tmp_path):
    target = start_target(env={"TMPDIR": str(tmp_path)})
    target.do(f"native {MISCHIEF} go_mute {next(tmp_path.glob('dotnet-diagnostic-*'))}")
    trace = Child([GCTRACE, command, "-p", target.pid])
    eventually(lambda: "signalfd" in run(["ls", "-l", f"/proc/{trace.pid}/fd"]).stdout)
    trace.signal(signal.SIGINT)

    assert trace.wait() == 1 and "stopped before" in "".join(trace.errors)
