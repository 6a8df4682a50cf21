"""A measured figure, and ways of measuring a process."""

from __future__ import annotations

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness import Words, environment


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    peer: float | None = None  # the same figure for the peer, from the same run
    at_most: float | None = None
    aim: float | None = None  # a lower ratio to the peer, which is shown but fails no run

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def __str__(self) -> str:
        text = f"  {self.name:<58} {self.value:9.3f} {self.unit:<3}"
        if self.peer:
            text += f"  peer {self.peer:9.3f}, ratio {self.value / self.peer:.3f}"
        if self.at_most is not None:
            text += f"  goal at most {self.at_most:.4g}: {'MISSED' if self.missed else 'met'}"
        if self.aim and self.peer:
            text += f"  aim of {self.aim}: {'reached' if self.value <= self.aim * self.peer else 'not reached'}"
        return text


def memory_mb(pid: int, field: str = "VmHWM") -> float:
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid gives, which unlike /proc/PID/stat is not rounded to ticks."""
    return time.clock_gettime(~pid << 3 | 2)


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure_command(words: Words) -> Usage:
    """Through GNU time, since a child's peak memory otherwise starts at that of the Python which forked it."""
    with tempfile.NamedTemporaryFile("r") as log:
        started = time.monotonic()
        subprocess.run(
            ["time", "-f", "%U %S %M", "-o", log.name, *map(str, words)],
            env=environment(),
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        seconds = time.monotonic() - started
        user, system, peak_kb = map(float, log.read().split())
    return Usage(seconds, user + system, peak_kb * 1024 / 1e6)
