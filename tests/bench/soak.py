"""Usage: soak.py CYCLES SEED. Traces busy and exiting processes in every way, and ends gctrace in every way."""

import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from harness import (
    GC_MODES,
    GCTRACE,
    PATIENCE,
    RUNTIMES,
    Child,
    environment,
    eventually,
    gctrace,
    of_type,
    start_target,
)

SPECS = ["runtime:gc:verbose", "runtime:gc+loader+jit+exception:5", "private", "rundown", "runtime:gc"]
TRACES = {
    "run": ["run"],
    "toggle": ["run"],
    "capture": ["run", "--force", "-o", "{folder}/capture"],
    "alloc": ["alloc", "--live"],
    "native": ["alloc", "--native", "--live"],
    "agent": ["agent", "--listen", "0", "--record-dir", "{folder}", "--record-stacks", "--record-over", "5ms"],
    "rundown": ["rundown"],
    "snapshot": ["heap"],
    "collect": ["collect"],
}
FINISH_BY_THEMSELVES = ("rundown", "snapshot", "collect")
ENDINGS = ["finish", "interrupt", "kill", "stop-and-kill", "stop-and-continue"]
EXITS = ["exit 7", "end-of-input", "SIGTERM"]
SPEED_ROUNDS = 41
SPEED_MARGIN = 0.05


def start_busy(runtime: int, mode: str) -> Child:
    """With a gen0 that fits in a cache, or its speed would depend on which pages it happens to get. And with a fixed
    spin count, which the runtime otherwise recalibrates at a process's first spin wait, if it ever has one."""
    target = start_target(runtime, {**GC_MODES[mode], "DOTNET_GCgen0size": "100000", "DOTNET_GCSpinCountUnit": "40"})
    target.do("objects 50")
    target.do("churn 5")
    return target


def have_do(processes: Sequence[Child], *commands: str) -> None:
    for command in commands:
        for process in processes:
            process.do(command)


def make_exit(target: Child, way: str) -> int:
    if way == "SIGTERM":
        target.signal(signal.SIGTERM)
        target.process.wait(PATIENCE)
    elif way != "end-of-input":
        target.send(way)
    return target.wait()


class Soak:
    """One runtime's share. Each lasting target has a twin, its control, which does the same work untraced."""

    def __init__(self, runtime: int, seed: int) -> None:
        self.runtime, self.random = runtime, random.Random(f"{seed} {runtime}")
        self.folder = tempfile.TemporaryDirectory()
        self.statuses = {way: make_exit(start_busy(runtime, "workstation"), way) for way in EXITS}
        self.pairs = {
            mode: (start_busy(runtime, mode), start_busy(runtime, mode)) for mode in ("workstation", "server")
        }
        for pair in self.pairs.values():
            have_do(pair, "calm")
        self.done: Counter[str] = Counter()

    def toggle(self, target: Child) -> None:
        for _ in range(3):
            spec = self.random.choice(SPECS)
            words = ["enable", spec] if self.random.random() < 0.7 else ["disable", spec.split(":")[0]]
            assert gctrace(*words, "-p", target.pid).returncode in (0, 1)

    def end(self, trace: subprocess.Popen[bytes], kind: str, ending: str, lasting: Sequence[Child]) -> None:
        if ending.startswith("stop"):
            trace.send_signal(signal.SIGSTOP)
            have_do(lasting, "allocate 20")
        if ending.endswith("kill"):
            trace.kill()
        trace.send_signal(signal.SIGCONT)
        if ending == "interrupt" or kind not in FINISH_BY_THEMSELVES:
            trace.send_signal(signal.SIGINT)
        # SIGINT is fatal only in the moment before gctrace takes it over.
        assert trace.wait(PATIENCE) in (0, 1, -signal.SIGKILL, -signal.SIGINT), f"gctrace ended with {trace.returncode}"

    def cycle(self) -> None:
        kind, ending = self.random.choice(list(TRACES)), self.random.choice(ENDINGS)
        way = self.random.choice(EXITS) if self.random.random() < 0.25 else None
        lasting = () if way else self.pairs[self.random.choice(list(self.pairs))]
        target = lasting[0] if lasting else start_busy(self.runtime, self.random.choice(list(GC_MODES)))
        have_do(lasting, "churn 5")
        words = [str(GCTRACE), *(word.format(folder=self.folder.name) for word in TRACES[kind]), "-p", str(target.pid)]
        trace = subprocess.Popen(words, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            time.sleep(self.random.uniform(0, 0.7))
            if kind == "toggle":
                self.toggle(target)
            if way:
                assert make_exit(target, way) == self.statuses[way]
            self.end(trace, kind, ending, lasting)
            have_do(lasting, "collect 1 1", "calm")
            assert not target.errors
        except BaseException:
            print(f".NET {self.runtime}, {kind}, {ending}, {way}: status {target.process.poll()}", *target.errors)
            raise
        finally:
            trace.kill()
        self.done.update([kind, ending, "of an exiting process" if way else "of a lasting process"])

    def speeds(self) -> dict[str, float]:
        """Each lasting target's time for an allocation loop, over its control's on the same cores."""
        cores = os.sched_getaffinity(0)

        def time_of(target: Child) -> float:
            """Under Server GC the time depends on how the survivors lie among the heaps, and on the heap that the
            thread is near, by more than the margin. So it is taken after a full GC, and on two cores."""
            for core in (min(cores), max(cores)):
                os.sched_setaffinity(target.pid, {core})
                have_do([target], "collect 2 1", "deep 10 200")
            os.sched_setaffinity(target.pid, cores)
            return float(sum(line["ns"] for line in of_type(target.lines, "timing")[-2:]))

        for target, _ in self.pairs.values():
            eventually(lambda: not target.do("nothing")["events_on"])
        return {
            mode: statistics.median(time_of(target) / time_of(control) for _ in range(SPEED_ROUNDS))
            for mode, (target, control) in self.pairs.items()
        }

    def descriptors(self) -> list[int]:
        return [len(list(Path(f"/proc/{target.pid}/fd").iterdir())) for target, _ in self.pairs.values()]


def main(cycles: int, seed: int) -> int:
    soaks = [Soak(runtime, seed) for runtime in RUNTIMES]
    before = [soak.speeds() for soak in soaks]

    def work(index: int) -> None:
        for _ in range(index, cycles, len(soaks)):
            soaks[index].cycle()

    with ThreadPoolExecutor(len(soaks)) as pool:
        list(pool.map(work, range(len(soaks))))
    print(f"{cycles} cycles:", ", ".join(f"{n} {name}" for name, n in sum((s.done for s in soaks), Counter()).items()))
    slower = False
    for soak, earlier in zip(soaks, before):
        print(f".NET {soak.runtime}: the lasting targets have {soak.descriptors()} descriptors")
        for mode, ratio in soak.speeds().items():
            print(f"  {mode}: allocation takes {ratio:.3f} of its control's time; before, {earlier[mode]:.3f}")
            slower |= ratio > max(earlier[mode], 1) + SPEED_MARGIN
            assert make_exit(soak.pairs[mode][0], "exit 7") == 7
    return int(slower)


if __name__ == "__main__":
    try:
        sys.exit(main(*map(int, sys.argv[1:])))
    finally:
        Child.kill_all()
