"""What the evidence on pauses costs: other programs, through its hooks in the kernel, and the pause itself."""

import ctypes
import os
import platform
import re
import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from typing import Callable, Iterator

from empty_program import empty_program
from figures import Figure
from harness import BUILD, GC_MODES, Child, Words, only, proc_entries, run, start_target, start_trace

SWITCH_ROUNDS = 61
PAUSES = 2000
CACHED_PAGES = 2000
SWITCHERS: dict[str, Words] = {
    "sched messaging": ["perf", "bench", "sched", "messaging", "-g", "2", "-l", "100"],
    "sched pipe": ["perf", "bench", "sched", "pipe", "-l", "10000"],
}
PINNED_SWITCHES = 10_000
PINNED_PIPE: Words = ["taskset", "-c", "0", "perf", "bench", "sched", "pipe", "-l", PINNED_SWITCHES // 2]


def seconds_of(words: Words) -> float:
    found = re.search(r"Total time: ([\d.]+)", run(words).stdout)
    assert found
    return float(found[1])


def timed(target: Child, traced: bool, seconds_of_work: Callable[[], float]) -> float:
    trace = start_trace(target) if traced else None
    seconds_of_work()
    seconds = seconds_of_work()
    assert not trace or only(trace.interrupt(), "process")["missing_evidence"] == []
    return seconds


def slowdown(name: str, target: Child, seconds_of_work: Callable[[], float], at_most: float | None = None) -> Figure:
    ratios = []
    for index in range(SWITCH_ROUNDS):
        seconds = {traced: timed(target, traced, seconds_of_work) for traced in (index % 2 == 0, index % 2 == 1)}
        ratios.append(seconds[True] / seconds[False])
    low, median, high = (100 * (ratio - 1) for ratio in statistics.quantiles(ratios))
    return Figure(f"{name}: slower by (quartiles {low:.1f}, {high:.1f})", median, "%", at_most=at_most)


def start_collector() -> Child:
    target = start_target()
    target.send("spaced 1000000 100")
    return target


def pinned_switch_ns() -> float:
    """The least of several runs, since whatever disturbs one only slows it."""
    printed = [re.findall(r"([\d.]+) usecs/op", run(PINNED_PIPE).stdout)[0] for _ in range(5)]
    return min(map(float, printed)) * 1000 / 2


def switch_costs(target: Child) -> tuple[float, float, float]:
    """The time of a switch, and what an empty program and gctrace each add to it: medians, in nanoseconds."""
    rounds = []
    for _ in range(SWITCH_ROUNDS):
        with empty_program():
            empty = pinned_switch_ns()
        bare = pinned_switch_ns()
        trace = start_trace(target)
        rounds.append((bare, empty - bare, pinned_switch_ns() - bare))
        assert only(trace.interrupt(), "process")["missing_evidence"] == []
    medians = [float(statistics.median(values)) for values in zip(*rounds)]
    return medians[0], medians[1], medians[2]


def measure_switches() -> Iterator[Figure]:
    target = start_collector()
    for name, words in SWITCHERS.items():
        yield slowdown(name, target, partial(seconds_of, words), at_most=2)
    bare, empty, traced = switch_costs(target)
    yield Figure(
        "sched pipe on one core: slower by", 100 * traced / bare, "%", 100 * empty / bare, 100 * empty / bare + 1
    )


def seconds_of_caching() -> float:
    """Each write adds one page to the page cache. The file is gone before any of it is written back."""
    with tempfile.TemporaryFile(buffering=0, dir=BUILD) as file:
        page, began = bytes(4096), time.perf_counter()
        for _ in range(CACHED_PAGES):
            file.write(page)
        return time.perf_counter() - began


def measure_page_cache() -> Iterator[Figure]:
    yield slowdown("filling the page cache", start_collector(), lambda: min(seconds_of_caching() for _ in range(20)))


@contextmanager
def run_time_statistics() -> Iterator[None]:
    """The kernel keeps them for as long as the descriptor is open."""
    bpf_call, enable_stats = {"x86_64": 321, "aarch64": 280}[platform.machine()], 32
    descriptor = ctypes.CDLL(None).syscall(bpf_call, enable_stats, ctypes.byref(ctypes.c_uint32(0)), 4)
    assert descriptor >= 0
    yield
    os.close(descriptor)


def bpf_time_ns(trace: Child) -> int:
    described = "".join(proc_entries(trace.pid, "fdinfo/*").values())
    return sum(map(int, re.findall(r"run_time_ns:\s+(\d+)", described)))


def microseconds_a_pause(target: Child, *options: str) -> float:
    trace = start_trace(target, "--min-pause", "1h", *options)
    before_ns = bpf_time_ns(trace)
    target.do(f"collect 0 {PAUSES}")
    spent_ns = bpf_time_ns(trace) - before_ns
    assert only(trace.interrupt(), "summary")["gcs"] == PAUSES
    return spent_ns / PAUSES / 1000


def measure_pause() -> Iterator[Figure]:
    with run_time_statistics():
        for mode in ("workstation", "server"):
            target = start_target(env=GC_MODES[mode])
            added = [microseconds_a_pause(target) - microseconds_a_pause(target, "--no-causes") for _ in range(9)]
            yield Figure(
                f"BPF time that the evidence adds to a pause, {mode}", statistics.median(added), "us", at_most=10
            )
