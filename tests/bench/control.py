"""How quickly a trace starts, changes and stops, and how large the loader grows; dotnet-trace is the peer."""

import signal
import statistics
import tempfile
import time
from typing import Callable, Iterator

from figures import Figure, memory_mb
from harness import GCTRACE, Child, Words, dotnet_trace, eventually, start_target, succeed

ROUNDS = 11
SOAK_SECONDS = 60


def ms_until_events(target: Child, on: bool, action: Callable[[], object]) -> float:
    """By the runtime's own word, which the workload gives within a millisecond."""
    started = time.monotonic()
    action()
    eventually(lambda: bool(target.do("nothing")["events_on"]) == on, 0)
    return (time.monotonic() - started) * 1000


def start_and_stop(command: Callable[[int], Words]) -> tuple[float, float]:
    """On a process that has never been traced, so that the start includes loading the library."""
    target = start_target()
    start_ms = ms_until_events(target, True, lambda: Child(command(target.pid)))
    tracer = Child.living[-1]
    target.do("sleep 300")
    started = time.monotonic()
    tracer.signal(signal.SIGINT)
    eventually(lambda: tracer.process.poll() is not None, 0.001)
    stop_ms = (time.monotonic() - started) * 1000
    Child.kill_all()
    return start_ms, stop_ms


def toggles() -> list[float]:
    target = start_target()
    ms_until_events(target, True, lambda: Child([GCTRACE, "run", "-p", target.pid]))
    times = []
    for index in range(10 * ROUNDS):
        on = bool(index % 2)
        time.sleep(0.001 * (index % 25))  # every phase of the loader's tick
        times.append(
            ms_until_events(target, on, lambda: succeed("enable" if on else "disable", "runtime", "-p", target.pid))
        )
    return times


def memory_under_flood(command: Callable[[int], Words]) -> tuple[float, float]:
    """Resident memory after a tenth of the time, and at its peak, with GCs and verbose events at full speed."""
    target = start_target(env={"DOTNET_GCgen0size": "400000"})
    ms_until_events(target, True, lambda: Child(command(target.pid)))
    tracer = Child.living[-1]
    target.do("churn 0")
    sizes = []
    for seconds in (SOAK_SECONDS / 10, SOAK_SECONDS * 9 / 10):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            target.do("handles 20000")
            time.sleep(0.05)
        sizes.append(memory_mb(tracer.pid))
    Child.kill_all()
    return sizes[0], sizes[1]


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:

        def ours(providers: str) -> Callable[[int], Words]:
            return lambda pid: [GCTRACE, "run", "-p", pid, "--providers", providers, "--log", f"{folder}/log"]

        def theirs(providers: str) -> Callable[[int], Words]:
            return lambda pid: dotnet_trace(
                "collect", "-p", pid, "--providers", providers, "-o", f"{folder}/peer.nettrace"
            )

        plain, flood = "Microsoft-Windows-DotNETRuntime:1:4", "Microsoft-Windows-DotNETRuntime:3:5"
        pairs = [(start_and_stop(ours(plain)), start_and_stop(theirs(plain))) for _ in range(ROUNDS)]
        for index, (name, goal) in enumerate((("start", 300), ("Ctrl-C", 1000))):
            own, peer = [pair[0][index] for pair in pairs], [pair[1][index] for pair in pairs]
            yield Figure(f"{name}, median", statistics.median(own), "ms", statistics.median(peer), goal)
            yield Figure(f"{name}, slowest", max(own), "ms", max(peer), goal)
        times = toggles()
        yield Figure("toggle, median", statistics.median(times), "ms", at_most=100)
        yield Figure("toggle, slowest", max(times), "ms", at_most=100)
        Child.kill_all()
        own_mb, peer_mb = memory_under_flood(ours(flood)), memory_under_flood(theirs(flood))
        yield Figure(f"peak memory after {SOAK_SECONDS // 10} s of flood", own_mb[0], "MB", peer_mb[0], 50)
        yield Figure(f"peak memory after {SOAK_SECONDS} s of flood", own_mb[1], "MB", peer_mb[1], 50)
