"""Targets and clients past each limit of docs/limits.md."""

import os
import shutil
import socket
import struct

from agents import Agent, fetch
from cgroups import Cgroup
from harness import (
    BPFTOOL,
    GCTRACE,
    LIBRARY,
    MISCHIEF,
    Child,
    eventually,
    gctrace,
    of_type,
    only,
    run,
    start_target,
    start_trace,
    trace_id,
)
from synthetic import utf16


def test_over_1020_provider_states(tmp_path):
    target = start_target()
    trace = start_trace(target)
    update = f"map update pinned /sys/fs/bpf/gctrace/{trace_id(trace)}/state"
    (tmp_path / "batch").write_text(
        "".join(f"{update} key {pid % 256} {pid // 256} 0 1 0 0 0 0 value {'0 ' * 16}\n" for pid in range(1020))
    )
    assert run([BPFTOOL, "batch", "file", tmp_path / "batch"]).returncode == 0
    result = gctrace("enable", "private", "-p", target.pid)

    assert result.returncode == 1 and "which is the limit" in result.stderr


def test_over_4096_processes_in_a_trace(machine):
    machine.must("bash", "-c", "for _ in {1..4097}; do sleep 1000 & done >/dev/null 2>&1")
    trace = machine.start(["sh", "-c", 'exec "$0" run -p "$(grep -lx sleep /proc/[0-9]*/comm | cut -d/ -f3)"', GCTRACE])

    assert eventually(lambda: [line for line in trace.errors if "takes 4096 processes at most" in line])


def test_over_100_probe_library_files(tmp_path):
    def with_its_own(number):
        (tmp_path / str(number)).mkdir()
        os.link(tmp_path / "gctrace", tmp_path / str(number) / "gctrace")
        shutil.copy(LIBRARY, tmp_path / str(number))
        return start_target(prefix=[tmp_path / str(number) / "gctrace", "load", "--"]).pid

    shutil.copy(GCTRACE, tmp_path)
    trace = Child([GCTRACE, "run", "--json", "-p", ",".join(str(with_its_own(number)) for number in range(101))])
    trace.wait_for("process", 99)

    assert (
        "at most 100 copies" in "".join(eventually(lambda: trace.errors))
        and len(of_type(trace.lines, "process")) == 100
    )


def test_over_500_connections_and_100_captures_at_once(machine):
    agent = Agent(machine, "--record-over", 0, "--record-interval", 0)
    for _ in range(5):
        machine.target().do("collecting 20")
    metrics = agent.until("agent_captures_total", 1, outcome="skipped")
    before = agent.descriptors()
    idle = [socket.create_connection(("127.0.0.1", int(agent.url.rpartition(":")[2]))) for _ in range(600)]
    held = eventually(lambda: (count := len(os.listdir(f"/proc/{agent.child.real_pid}/fd"))) > 400 and count)
    for connection in idle:
        connection.close()

    assert metrics.sum("agent_captures_total", outcome="written") <= 120
    assert held <= before + 500 + 10 and fetch(f"{agent.url}/healthz") == "ok\n"


def test_over_8_scrapes_at_once(machine):
    """The clients take so little at a time that the kernel cannot hold their answers for them."""
    agent = Agent(machine)
    agent.until_traced(*(machine.target().inner_pid for _ in range(12)))
    clients = [socket.socket() for _ in range(20)]
    for client in clients:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 88)
        client.connect(("127.0.0.1", int(agent.url.rpartition(":")[2])))
        client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    statuses = [client.recv(12, socket.MSG_WAITALL)[-3:] for client in clients]
    healthy = fetch(f"{agent.url}/healthz")
    for client in clients:
        client.close()

    assert sorted(statuses) == [b"200"] * 8 + [b"503"] * 12 and healthy == "ok\n"


def test_a_cgroup_over_16_levels_deep():
    cgroup = Cgroup("cpu")
    for level in range(20):
        cgroup = Cgroup("cpu", cgroup, f"level{level}")
    target = start_target(prefix=cgroup.prefix())
    trace = start_trace(target)

    def ever_more_throttled():
        """An emulated CPU takes seconds for the first of these, and a fast one may not notice that quota."""
        for period_us in range(10_000, 400_000, 20_000):
            target.do("keep 15")
            cgroup.set_quota(2_000, period_us)
            yield trace.wait_for("gc", number=target.do("collect 2 1")["counts"][0])
            cgroup.set_quota(1_000_000, period_us)

    path = next(gc for gc in ever_more_throttled() if gc["cause"] == "cpu-quota")["evidence"]["quota"]["cgroup"]

    assert path == "..." + "".join(f"/level{level}" for level in range(4, 20))


def test_over_8192_threads_in_a_pause():
    target = start_target()
    trace = start_trace(target)
    target.do("crowd 8300 8000")
    target.do("hold 200")
    *_, crowded, next = of_type(trace.interrupt(), "gc", reason="Induced")

    assert crowded["suspend_ns"] > 1e9 and sum(crowded["breakdown"].values()) == crowded["pause_ns"]
    assert (next["cause"], next["late_thread"]["name"]) == ("slow-suspend", "holder")


def test_over_4096_assemblies_in_a_process(tmp_path):
    """Those that were there before keep their names."""
    target = start_target()
    trace = Child([GCTRACE, "alloc", "--json", "-p", target.pid])
    trace.wait_for("process")
    target.do("allocate 10")
    target.do(f"native {MISCHIEF} map_many_assemblies {tmp_path}")
    target.do("variety")
    target.do("array 1000000")
    stack = max(of_type(trace.interrupt(), "alloc", type_name="System.Object[]"), key=lambda line: line["bytes"])[
        "stack"
    ]

    assert any(frame.startswith("System.Linq.") for frame in stack) and "[unknown]" not in stack


def test_a_session_too_many_fails_only_the_trace_that_needs_it(tmp_path):
    target = start_target(env={"TMPDIR": str(tmp_path)})
    first = start_trace(target)
    (path,) = tmp_path.glob("dotnet-diagnostic-*")
    provider = utf16("Nobody")
    body = struct.pack("<IIBIQII", 1, 1, 0, 1, 0, 1, len(provider) // 2) + provider + bytes(4)
    sessions = [socket.socket(socket.AF_UNIX) for _ in range(64)]
    for session in sessions:
        session.connect(str(path))
        session.sendall(b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(body), 2, 3, 0) + body)
        session.recv(20)
    second = gctrace("run", "--providers", "runtime:gc+loader", "-p", target.pid)
    number = target.do("collect 0 1")["counts"][0]

    assert second.returncode == 1 and "all the 64" in second.stderr
    assert only(first.interrupt(), "gc", number=number) and not first.errors
