"""Input past each limit of docs/limits.md, with gctrace under a cap on its memory and its CPU time."""

import array
import itertools
import os
import resource
import shutil
import socket
import struct
import subprocess
import tempfile

import pytest

from agents import Agent, fetch
from harness import (
    BPFTOOL,
    GCTRACE,
    LIBRARY,
    PATIENCE,
    ROOT,
    SANITIZE,
    Child,
    environment,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    trace_id,
)

from nettrace6 import Writer, block, fields, varint

RUNTIME = "Microsoft-Windows-DotNETRuntime"
END = block(0, b"")


def capped(arguments, pieces, megabytes, seconds=20):
    """Pipes the pieces in for as long as gctrace takes them, which for endless ones shows that it refuses."""

    def cap():
        # A sanitizer reserves terabytes, and is several times slower.
        if not SANITIZE:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds * (10 if SANITIZE else 1),) * 2)

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        words = [str(word) for word in (GCTRACE, *arguments)]
        process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=out, stderr=errors, bufsize=0, env=environment(), preexec_fn=cap
        )
        try:
            with process.stdin as pipe:
                pipe.writelines(pieces)
        except BrokenPipeError:
            pass
        process.wait(5 * PATIENCE)
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, process.returncode, out.read(), errors.read())


def event(id, payload=b"", **others):
    usual = dict(provider=RUNTIME, version=4, level=4, keywords=1, pid=1, tid=1, ms=1.0)
    return {**usual, "id": id, "payload": payload.hex(), **others}


def opening(*events):
    """A file that has these events, and has not ended. Their types are numbered from 1, and their thread is 100."""
    writer = Writer()
    writer.add_run(events)
    return b"".join(writer.out)


def numbered(type, template, offset, count, sorted=True, first=1):
    """Blocks of `count` events, whose payloads differ in the 32 bits at `offset`."""
    head = varint(type) + varint(0) + varint(100) + varint(0) + varint(100) + varint(2**40) + varint(len(template))
    row = bytes([64 * sorted, 0]) + template
    for start in range(0, count, step := 4_000_000 // len(row)):
        rows = bytearray(row * min(step, count - start))
        numbers = array.array("I", range(first + start, first + start + len(rows) // len(row))).tobytes()
        for byte in range(4):
            rows[2 + offset + byte :: len(row)] = numbers[byte::4]
        yield block(2, struct.pack("<HHqq", 20, 1, 0, 0) + bytes([1 | 2 | 4 | 128 | 64 * sorted]) + head + rows[2:])


def utf16(text):
    return f"{text}\0".encode("utf-16-le")


def test_a_block_of_over_64_mib():
    whole = next((ROOT / "tests/captures").glob("*.nettrace")).read_bytes()
    at = whole.index(b"EventBlock") + len("EventBlock") + 1
    pieces = itertools.chain([whole[:at], struct.pack("<I", (64 << 20) + 1)], itertools.repeat(bytes(1 << 20)))
    result = capped(["report", "-"], pieces, 48)

    assert result.returncode == 1 and "is corrupt in the block" in result.stderr


@pytest.mark.parametrize("command", ["report", "alloc"])
def test_over_4096_processes_in_a_file(command):
    result = capped([command, "-"], [opening(*(event(7, bytes(2), pid=pid) for pid in range(1, 5000))), END], 400)

    assert result.returncode == 1 and "over 4096 processes" in result.stderr


def test_stacks_without_end():
    stacks = block(5, struct.pack("<III", 1, 1, 8_000_000) + bytes(8_000_000))
    result = capped(["report", "-"], itertools.chain([opening(event(7))], itertools.repeat(stacks)), 1200)

    assert result.returncode == 1 and "1024 MiB of stacks and types" in result.stderr


def test_events_that_never_say_that_they_are_in_order():
    pieces = itertools.chain([opening(event(999))], numbered(1, bytes(1000), 0, 1_000_000, sorted=False), [END])
    result = capped(["report", "--json", "-"], pieces, 700)

    assert only(parse(result.stdout), "summary")["events"] == 1_000_001


def test_over_8_runtimes_in_a_process():
    events = [event(7, struct.pack("<H", instance)) for instance in range(100)]

    assert only(parse(capped(["report", "--json", "-"], [opening(*events), END], 48).stdout), "summary")["lost"] == 92


def nested(depth, wrap, kind=b"\x06"):
    for _ in range(depth):
        kind = wrap(kind)
    return fields(("A", kind))


@pytest.mark.parametrize(
    "layout",
    [
        fields(*((f"F{number}", b"\x06") for number in range(1025))),
        nested(17, lambda inner: b"\x01" + fields(("A", inner))),
        nested(60_000, lambda inner: b"\x13" + inner),
        nested(8, lambda inner: b"\x16" + inner + b"\xff\xff", b"\x01" + fields()),
    ],
    ids=["1025-fields", "17-structs", "60000-arrays", "arrays-of-nothing"],
)
def test_fields_that_are_too_many_or_nest_too_deep(layout):
    sample = event(1, bytes(range(200)) * 300, provider="Own", name="Sample", layout=layout)
    result = capped(["report", "--json", "--events", "-"], [opening(sample), END], 100, 2)

    assert "RemainingBytes" in only(parse(result.stdout), "event")["fields"] and len(result.stdout) < 5_000_000


def test_arrays_that_lie_within_themselves():
    sample = event(
        1,
        struct.pack("<HH", 0, 60_000) * 15_000,
        provider="Own",
        name="Sample",
        layout=nested(12, lambda inner: b"\x19" + inner),
    )
    result = capped(["report", "--json", "--events", "-"], [opening(sample), END], 100, 2)

    assert only(parse(result.stdout), "event")["fields"] == {"A": [[]] * 15_000}


def test_over_a_million_allocated_types():
    tick = struct.pack("<IIHQQ", 1, 0, 0, 1, 0) + utf16("T") + struct.pack("<IQQ", 0, 0, 1)
    names = (f"T{number}" for number in range(1_000_100))

    def blocks():
        for _ in range(0, 1_000_100, 10_001):
            writer = Writer()
            writer.types, writer.threads, writer.out = {(RUNTIME, 10, 4): 1}, {(1, 1): 100}, []
            writer.add_run([event(10, tick[:26] + utf16(name) + tick[30:]) for name in itertools.islice(names, 10_001)])
            yield writer.out[0]

    result = capped(["alloc", "--top", 1, "-"], itertools.chain([opening(event(10, tick))], blocks(), [END]), 1000)

    assert result.returncode == 0 and "101 B" in result.stdout, result.stdout + result.stderr


def test_over_ten_million_handles():
    handle = struct.pack("<QQIIQH", 0, 0, 2, 0, 0, 0)
    made, destroyed = numbered(1, handle, 0, 10_000_100), numbered(2, bytes(10), 0, 100, first=10_000_001)
    pieces = itertools.chain([opening(event(30, handle), event(31, bytes(10)))], made, destroyed, [END])
    lines = parse(capped(["report", "--json", "-"], pieces, 1500).stdout)

    assert only(lines, "handles", kind="Strong")["created"] == 10_000_101
    assert only(lines, "handles", kind="unknown")["destroyed"] == 100


def test_type_arguments_that_double_at_each_of_1000_levels():
    def described(id):
        arguments = [id - 1] * 2 * (id > 1)
        return (
            struct.pack("<QQIIB", id, 0, 0, 0, 0)
            + utf16("")
            + struct.pack(f"<I{len(arguments)}Q", len(arguments), *arguments)
        )

    types = event(15, struct.pack("<IH", 1000, 0) + b"".join(map(described, range(1, 1001))))
    sample = event(20, struct.pack("<QQIQH", 8, 1000, 1, 24, 0))
    result = capped(["alloc", "--json", "-"], [opening(types, sample), END], 48, 2)

    assert only(parse(result.stdout), "alloc")["bytes"] == 24 and len(result.stdout) < 100_000


def test_a_snapshot_that_claims_over_3000_million_references():
    start = event(1, struct.pack("<IIIIHQ", 1, 2, 1, 0, 0, 0))
    nodes = event(18, struct.pack("<IIH8Q", 0, 2, 0, 8, 24, 1, 1, 32, 24, 1, 3_000_000_000))
    result = capped(["heap", "-"], [opening(start, nodes, event(2, struct.pack("<IIH", 1, 2, 0))), END], 48, 2)

    assert result.returncode == 1 and "past the limit" in result.stderr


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
