"""A snapshot of 5 million objects, beside dotnet-gcdump's of the same process; and one of 200 million."""

import statistics
import tempfile
from pathlib import Path
from typing import Iterator

from figures import Figure, measure_command, memory_mb
from harness import GCTRACE, Words, dotnet_gcdump, of_type, only, parse, start_target, succeed

OBJECTS = 5_000_000
MANY_OBJECTS = 200_000_000
ROUNDS = 7


def measure() -> Iterator[Figure]:
    target = start_target()
    target.do(f"objects {OBJECTS // 1000}")
    target.do("collect 2 2")
    target.do("heartbeat")
    assert only(parse(succeed("heap", "--json", "-p", target.pid)), "heap")["count"] > OBJECTS
    with tempfile.TemporaryDirectory() as folder:
        ways: dict[str, Words] = {
            "gctrace": [GCTRACE, "heap", "-p", target.pid],
            "saving": [GCTRACE, "heap", "-p", target.pid, "-o", Path(folder) / "ours"],
            "peer": dotnet_gcdump("collect", "-p", target.pid, "-o", Path(folder) / "theirs.gcdump"),
        }
        samples: dict[str, list[tuple[float, ...]]] = {way: [] for way in ways}
        for index in range(ROUNDS):
            for way in (list(ways) * 2)[index % len(ways) :][: len(ways)]:
                for file in Path(folder).iterdir():
                    file.unlink()
                Path(f"/proc/{target.pid}/clear_refs").write_text("5")
                resident_mb = memory_mb(target.pid, "VmRSS")
                target.do("stall")
                usage = measure_command(ways[way])
                target.do("stall")
                pause_ms = of_type(target.lines, "stall")[-1]["ns"] / 1e6
                samples[way].append((pause_ms, usage.seconds, usage.peak_mb, memory_mb(target.pid) - resident_mb))
    medians = {way: [statistics.median(column) for column in zip(*rows)] for way, rows in samples.items()}
    peer = medians.pop("peer")
    for way, (pause_ms, seconds, peak_mb, growth_mb) in medians.items():
        name = "heap" if way == "gctrace" else "heap -o"
        yield Figure(f"{name}: pause", pause_ms, "ms", peer[0], at_most=peer[0])
        yield Figure(f"{name}: whole job", seconds, "s", peer[1], at_most=peer[1] / 3)
        yield Figure(f"{name}: memory an object", peak_mb * 1e6 / OBJECTS, "B", peer[2] * 1e6 / OBJECTS, at_most=100)
        yield Figure(f"{name}: the target's growth", growth_mb, "MB", peer[3], at_most=16)


def measure_many() -> Iterator[Figure]:
    """The process and gctrace need 16 GB between them."""
    target = start_target()
    for _ in range(10):
        target.do(f"objects {MANY_OBJECTS // 10_000}")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        usage = measure_command([GCTRACE, "heap", "--json", "-p", target.pid, "--log", log])
        lines = parse(log.read_text())
    heap = only(lines, "heap")
    assert heap["complete"] and heap["count"] > MANY_OBJECTS and of_type(lines, "suspect")
    yield Figure("200 million objects: pause", heap["pause_ns"] / 1e9, "s")
    yield Figure("200 million objects: whole job", usage.seconds, "s")
    yield Figure("200 million objects: memory an object", usage.peak_mb * 1e6 / heap["count"], "B", at_most=50)
