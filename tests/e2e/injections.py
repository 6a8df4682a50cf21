"""Ways of making a real process's pauses long, each for one known reason."""

from __future__ import annotations

import os
import shutil
import statistics
import time
from pathlib import Path
from typing import Callable

from cgroups import UNIFIED, Cgroup
from harness import GC_MODES, PATIENCE, UNTIERED, WORKLOAD, Child, Line, Words, dotnet, of_type, start_trace

MIB = 1 << 20
# Long enough that another task's time slice does not treble it.
QUIET_PAUSE_NS = 4e6
# So that other processes, which were not injected, seldom get its CPU.
SUBJECT_WEIGHT = 10
CORE = max(os.sched_getaffinity(0))


def private_runtime(folder: Path, runtime: int) -> Path:
    """A copy that is not in the page cache, so that its pages are charged to the cgroup that reads them."""
    shutil.copytree(dotnet(runtime).parent, folder, ignore=shutil.ignore_patterns("Microsoft.AspNetCore.App"))
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return folder / "dotnet"


class Subject:
    """A traced process that collects a small live heap on request. It is in a cgroup within a cgroup."""

    def __init__(
        self,
        mode: str,
        controller: str = "cpu",
        host: Path = dotnet(),
        options: Words = (),
        name: str | None = None,
    ) -> None:
        self.outer = Cgroup(controller)
        self.inner = Cgroup(controller, self.outer, name)
        prefix = self.inner.prefix()
        # In version 1 each controller has cgroups of its own.
        weighted = self.outer if UNIFIED or controller == "cpu" else Cgroup("cpu")
        weighted.set_weight(SUBJECT_WEIGHT)
        if weighted is not self.outer:
            prefix += weighted.prefix()
        # Limits come only once the runtime has started, since it would choose its GC by them.
        env = {**GC_MODES[mode], **UNTIERED}  # the JIT's own thread would compete for the CPU
        self.target = Child([*prefix, host, WORKLOAD, "stdin"], env)
        assert self.target.do("collect 2 5")["server"] == (mode != "workstation")
        self.trace = start_trace(self.target, *options)
        self.seen = 0
        self.megabytes = 0
        self.grow_until(QUIET_PAUSE_NS)

    def median_ns(self, count: int) -> float:
        return float(statistics.median(gc["pause_ns"] for gc in self.do(f"spaced {count} 2")))

    def grow(self) -> None:
        megabytes = max(self.megabytes // 2, 1)
        self.megabytes += megabytes
        self.do(f"keep {megabytes}")

    def grow_until(self, pause_ns: float) -> None:
        while self.median_ns(3) < pause_ns or not self.megabytes:
            self.grow()

    def do(self, command: str) -> list[Line]:
        """Returns the GCs since the last call."""
        self.trace.wait_for("gc", number=self.target.do(command)["counts"][0])
        gcs = of_type(self.trace.lines, "gc")[self.seen :]
        self.seen += len(gcs)
        return gcs

    def threads(self) -> list[int]:
        return [int(name) for name in os.listdir(f"/proc/{self.target.pid}/task")]

    def confine_to_core(self) -> None:
        """But for the threads of Server GC, which have a core each."""
        for thread in self.threads():
            if len(os.sched_getaffinity(thread)) > 1:
                os.sched_setaffinity(thread, {CORE})


Round = Callable[[], list[Line]]


def large_heap(subject: Subject, median_ns: float) -> Round:
    subject.grow_until(6 * median_ns)
    return lambda: subject.do("spaced 10 2")


def cpu_quota(subject: Subject, median_ns: float) -> Round:
    """On the outer cgroup. The period is of ten pauses, and the quota of two."""
    period_us = min(int(median_ns) // 100, 1_000_000)
    subject.outer.set_quota(period_us // 5, period_us)
    return lambda: subject.do("collect 2 20")


def start_hog() -> Child:
    cgroup = Cgroup("cpu")
    cgroup.set_weight(5 * SUBJECT_WEIGHT)
    return Child([*cgroup.prefix(), "taskset", "-c", CORE, "sh", "-c", "while :; do :; done"])


def cpu_hog(subject: Subject, median_ns: float) -> Round:
    subject.confine_to_core()
    start_hog()
    return lambda: subject.do("collect 2 20")


def memory_limit(subject: Subject, median_ns: float) -> Round:
    """With no swap, what gives way is the runtime's own code. The limit drives it out, and is then too tight to
    let all of it back in."""

    def squeeze() -> list[Line]:
        subject.outer.squeeze_to(subject.inner.unreclaimable_bytes() + MIB)
        subject.outer.set_memory_limit(subject.inner.unreclaimable_bytes() + 3 * MIB)
        return subject.do("collect 2 1")

    return squeeze


def held_thread(subject: Subject, median_ns: float) -> Round:
    return lambda: subject.do(f"hold {max(int(median_ns) // 100_000, 40)} 2")


def long_pauses(subject: Subject, inject: Callable[[Subject, float], Round], count: int) -> list[Line]:
    """At least that many GCs whose pause is over three times the median from before the injection."""
    # A few slow GCs can have ended its growth too soon.
    while (median_ns := subject.median_ns(21)) < QUIET_PAUSE_NS:
        subject.grow()
    next_round = inject(subject, median_ns)
    deadline = time.monotonic() + 5 * PATIENCE
    found: list[Line] = []
    while len(found) < count:
        assert time.monotonic() < deadline, f"only {len(found)} pauses were long"
        found += [gc for gc in next_round() if gc["pause_ns"] > 3 * median_ns]
    return found
