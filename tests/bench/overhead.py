"""What tracing adds to a program, beside dotnet-trace with the same events and stacks, in interleaved rounds."""

import re
import signal
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from figures import Figure, cpu_seconds, memory_mb
from harness import (
    GCTRACE,
    WORKLOAD,
    Child,
    Env,
    Words,
    compiler,
    dotnet_trace,
    eventually,
    only,
    parse,
    run,
    start_target,
    start_web,
)

# What `gctrace alloc` turns on: GC, loader and JIT events at the verbose level.
ALLOC_EVENTS = "Microsoft-Windows-DotNETRuntime:0x19:5"
WAYS = ("untraced", "gctrace", "dotnet-trace")

Sample = dict[str, float]


class Tracer:
    def __init__(self, way: str, pid: int, folder: Path, allocations: bool = True) -> None:
        self.way, self.child = way, None
        peer_file = folder / "peer.nettrace"
        peer_file.unlink(missing_ok=True)
        if way == "gctrace":
            self.child = Child(
                [GCTRACE, "alloc" if allocations else "run", "--json", "--log", folder / "log", "-p", pid]
            )
            eventually(lambda: (folder / "log").exists() and str(pid) in (folder / "log").read_text())
        elif way == "dotnet-trace":
            events: Words = ["--providers", ALLOC_EVENTS] if allocations else ["--profile", "gc-collect"]
            self.child = Child(dotnet_trace("collect", "-p", pid, *events, "-o", peer_file))
            eventually(peer_file.exists)
        self.log = folder / "log"
        time.sleep(0.3)

    def finish(self, seconds: float) -> Sample:
        if not self.child:
            return {"seconds": seconds}
        sample = {"seconds": seconds, "cpu": cpu_seconds(self.child.pid), "memory": memory_mb(self.child.pid)}
        self.child.signal(signal.SIGINT)
        self.child.wait()
        assert self.way != "gctrace" or only(parse(self.log.read_text()), "summary")["lost"] == 0
        return sample


def loop(way: str, folder: Path) -> Sample:
    target = start_target()
    target.do("deep 30 2000")
    tracer = Tracer(way, target.pid, folder)
    target.do("deep 30 8000")
    return tracer.finish(target.wait_for("timing", 1)["ns"] / 1e9)


def pauses(way: str, folder: Path) -> Sample:
    """By the runtime's own total, over the shortest GCs there are."""
    target = start_target()
    target.do("collect 0 1000")
    tracer = Tracer(way, target.pid, folder, allocations=False)
    before, after = target.do("nothing"), target.do("collect 0 10000")
    return tracer.finish((after["pause_ns"] - before["pause_ns"]) / 1e9 / 10000)


def compile_once(way: str, folder: Path) -> Sample:
    """The compiler is held before Main for the tracer to attach, and after it for the tracer to be measured."""
    held: Env = {"DOTNET_STARTUP_HOOKS": str(WORKLOAD), "WORKLOAD_HOLD": "1"}
    target = Child(compiler(folder), held)
    eventually(lambda: target.output)
    tracer = Tracer(way, target.pid, folder)
    started = time.monotonic()
    target.send("go")
    eventually(lambda: target.errors, 0.005)
    return tracer.finish(time.monotonic() - started)


def load(address: str, seconds: int) -> float:
    """The time for 10,000 requests."""
    rate = re.search(r"Requests/sec: *([\d.]+)", run(["wrk", "-t1", "-c16", f"-d{seconds}s", address]).stdout)
    assert rate
    return 10_000 / float(rate[1])


def serve(pid: int, address: str, way: str, folder: Path) -> Sample:
    tracer = Tracer(way, pid, folder)
    return tracer.finish(load(address, 1))


def interleave(scenario: Callable[[str, Path], Sample], rounds: int) -> Callable[[str, str], float]:
    """Returns the medians. "added" is the median over the rounds of the time beyond that round's untraced run."""
    samples: dict[str, list[Sample]] = {way: [] for way in WAYS}
    earlier = len(Child.living)
    for index in range(rounds):
        for way in WAYS[index % 3 :] + WAYS[: index % 3]:
            with tempfile.TemporaryDirectory() as folder:
                samples[way].append(scenario(way, Path(folder)))
                Child.kill_all(spare=earlier)
        for way in WAYS:
            samples[way][-1]["added"] = samples[way][-1]["seconds"] - samples["untraced"][-1]["seconds"]
    return lambda way, key: statistics.median(sample[key] for sample in samples[way])


def compare(
    name: str,
    scenario: Callable[[str, Path], Sample],
    rounds: int,
    goal: float,
    unit: str = "ms",
    aim: float | None = None,
    cpu_aim: float | None = None,
) -> Iterator[Figure]:
    median, scale = interleave(scenario, rounds), {"ms": 1e3, "us": 1e6}[unit]
    peer_added, peer_cpu = median("dotnet-trace", "added") * scale, median("dotnet-trace", "cpu")
    yield Figure(f"{name}: untraced", median("untraced", "seconds") * scale, unit)
    yield Figure(f"{name}: added", median("gctrace", "added") * scale, unit, peer_added, goal * peer_added, aim)
    yield Figure(f"{name}: tracer's CPU", median("gctrace", "cpu"), "s", peer_cpu, peer_cpu, cpu_aim)
    yield Figure(f"{name}: tracer's peak memory", median("gctrace", "memory"), "MB", median("dotnet-trace", "memory"))


def measure_loop() -> Iterator[Figure]:
    yield from compare("allocation loop", loop, 9, 0.25, aim=0.1)


def measure_pause() -> Iterator[Figure]:
    yield from compare("a gen0 pause", pauses, 9, 1, "us", aim=0.5, cpu_aim=0.5)


def measure_compiler() -> Iterator[Figure]:
    yield from compare("C# compiler", compile_once, 7, 1)


def measure_service() -> Iterator[Figure]:
    """One process serves every round, since two differ by more than a tracer costs, above all until the JIT is done."""
    service, address = start_web()
    load(address + "/orders", 20)
    yield from compare("Kestrel, 10,000 requests", partial(serve, service.pid, address + "/orders"), 21, 1)
