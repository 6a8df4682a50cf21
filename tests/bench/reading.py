"""`gctrace report` beside TraceEvent's GC analysis, on files that dotnet-trace recorded."""

import signal
import statistics
import tempfile
from pathlib import Path
from typing import Iterator

from figures import Figure, Usage, measure_command
from harness import GCTRACE, Child, dotnet_trace, start_target
from oracle import oracle_command

LARGE_BYTES = 500_000_000
ROUNDS = 3
# The first is mostly allocation samples, the second nothing but GCs.
SHAPES = {"gc-verbose": "untouched 200000", "gc-collect": "collect 0 5000"}


def record(path: Path, profile: str, size: int) -> None:
    target = start_target()
    recorder = Child(dotnet_trace("collect", "-p", target.pid, "--profile", profile, "-o", path))
    while not target.do("nothing")["events_on"]:
        assert recorder.process.poll() is None
    while not path.exists() or path.stat().st_size < size:
        target.do(SHAPES[profile])
    recorder.signal(signal.SIGINT)
    assert recorder.wait() == 0
    Child.kill_all()


def median(usages: list[Usage]) -> Usage:
    return Usage(*(statistics.median(values) for values in zip(*usages)))


def measure() -> Iterator[Figure]:
    for profile in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            large, small = Path(folder, "large.nettrace"), Path(folder, "small.nettrace")
            record(large, profile, LARGE_BYTES)
            with large.open("rb") as file:
                small.write_bytes(file.read(large.stat().st_size // 10))
            commands = ([GCTRACE, "report", large], oracle_command("count", large), [GCTRACE, "report", small])
            rounds = [[measure_command(command) for command in commands] for _ in range(ROUNDS)]
            ours, theirs, tenth = (median(list(usages)) for usages in zip(*rounds))
            name = f"{profile}, {large.stat().st_size / 1e6:.0f} MB"
            yield Figure(f"{name}: time", ours.seconds, "s", theirs.seconds, theirs.seconds / 5, aim=0.07)
            yield Figure(f"{name}: peak memory", ours.peak_mb, "MB", theirs.peak_mb, theirs.peak_mb / 5)
            yield Figure(f"{name}: time over that for its first tenth", ours.seconds / tenth.seconds, "x", at_most=12)
