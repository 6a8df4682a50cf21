"""How long an account of memory takes, and how long it holds up a thread of the target."""

import json
import statistics
import subprocess
import time
from typing import Iterator

from figures import Figure
from harness import GCTRACE, Child, environment, start_target

ROUNDS = 7
SAMPLING_S = 10


def answer_seconds(pid: int) -> tuple[float, float]:
    """Until its line has come, and until the command has ended."""
    started = time.monotonic()
    with subprocess.Popen(
        [GCTRACE, "memory", "--json", "-p", str(pid)], env=environment(), stdout=subprocess.PIPE
    ) as run:
        assert run.stdout and any(json.loads(line)["type"] == "memory" for line in run.stdout)
        answered = time.monotonic()
        run.stdout.read()
    return answered - started, time.monotonic() - started


def longest_hold_ms(target: Child, words: list[object], then: str = "nothing") -> float:
    """The longest that one round of malloc, mmap and a page fault took, while the command ran."""
    target.do("Latency.TakeAsJson")
    subprocess.run([str(word) for word in words], env=environment(), check=True, capture_output=True)
    target.do(then)
    target.do("Latency.TakeAsJson")
    return float([line for line in target.lines if line["type"] == "latency"][-1]["ns"]) / 1e6


def measure_holds(name: str, target: Child) -> Iterator[Figure]:
    target.do("Latency.Start")
    target.do("sleep 3000")
    idle = longest_hold_ms(target, ["sleep", SAMPLING_S])
    held = longest_hold_ms(target, [GCTRACE, "memory", "--duration", SAMPLING_S, "-p", target.pid])
    yield Figure(f"{name}: longest hold-up, beside that of no sampling", held, "ms", idle, at_most=10)


def measure() -> Iterator[Figure]:
    target = start_target()
    for load in ("Objects 4000", "Malloc 1000 8000", "Malloc 1000 1000000", "Map 2000", "Mappings 20000 200"):
        target.do(f"Parts.{load}")
    first = answer_seconds(target.pid)
    rounds = [answer_seconds(target.pid) for _ in range(ROUNDS)]
    name = "10 GB in 20,000 mappings"

    yield Figure(f"{name}: the first answer, with the loading", first[0], "s", at_most=0.5)
    yield Figure(f"{name}: a later answer", statistics.median(each[0] for each in rounds), "s", at_most=0.5)
    yield Figure(f"{name}: the command's end", statistics.median(each[1] for each in rounds), "s")
    yield from measure_holds(name, target)
    Child.kill_all()

    # With one arena, the thread that is timed needs the lock that malloc_info takes.
    target = start_target(env={"MALLOC_ARENA_MAX": "1"})
    target.do("Parts.Freed 400 200 2 1")
    name = "2 million free blocks"
    yield Figure(f"{name}: the first answer", answer_seconds(target.pid)[0], "s")
    yield from measure_holds(name, target)
    yield Figure(f"{name}: the same under malloc_info", longest_hold_ms(target, ["true"], "MallocInfo.AsJson"), "ms")
