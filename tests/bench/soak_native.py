"""Usage: soak_native.py CYCLES SEED. Starts, stops and kills `alloc --native` against processes whose 16 threads
allocate, fork, take signals, and load and unload libraries. They abort if anything that they check is wrong."""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import memory_mb
from harness import GCTRACE, Child, eventually
from natives import call, is_unhooked, start_stress

RUNTIMES = (8, 10)
ENDINGS = {
    "interrupted": [signal.SIGINT],
    "killed": [signal.SIGKILL],
    "stopped and killed": [signal.SIGSTOP, signal.SIGKILL],
}


def footprint(target: Child) -> str:
    descriptors = len(list(Path(f"/proc/{target.pid}/fd").iterdir()))
    return f"{descriptors} descriptors and {memory_mb(target.pid, 'VmRSS'):.0f} MB"


def soak(runtime: int, cycles: int, seed: int, folder: Path) -> None:
    chance = random.Random(f"{seed} {runtime}")
    target = start_stress(runtime, folder)
    done: Counter[str] = Counter()
    for cycle in range(cycles):
        ending, rounds = chance.choice(list(ENDINGS)), call(target, "stress_rounds")
        trace = Child([GCTRACE, "alloc", "--native", "--live", "--json", "-p", target.pid])
        # A tenth end while gctrace starts, and the rest once the hooks are in place.
        if chance.random() < 0.9:
            trace.wait_for("process")
        for number in ENDINGS[ending]:
            time.sleep(chance.uniform(0, 0.15))
            trace.process.send_signal(number)
        assert trace.wait() in (0, 1, -signal.SIGKILL, -signal.SIGINT), "".join(trace.errors)
        Child.living.remove(trace)
        eventually(lambda: call(target, "stress_rounds") > rounds + 16)
        done[ending] += 1
        if cycle == cycles // 10:
            print(f".NET {runtime} after {cycle + 1} cycles: {footprint(target)}", flush=True)
    eventually(lambda: is_unhooked(target))
    print(f".NET {runtime} after {cycles} cycles: {footprint(target)}; {call(target, 'stress_rounds')} rounds of work")
    print(" ", ", ".join(f"{count} {ending}" for ending, count in done.items()))
    target.send("exit 7")
    assert target.wait() == 7 and not target.errors


def main(cycles: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(RUNTIMES)) as pool:
        list(pool.map(lambda runtime: soak(runtime, cycles // len(RUNTIMES), seed, Path(folder)), RUNTIMES))


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    finally:
        Child.kill_all()
