"""Runs the benchmarks named on the command line, or all, and fails if a figure misses its goal."""

import os
import platform
import sys

import accounting
import control
import evidence
import fleet
import native
import overhead
import pages
import reading
import saturated
import snapshots
from figures import Figure
from harness import Child

BENCHMARKS = {
    "control": control.measure,
    "reading": reading.measure,
    "page": pages.measure,
    "loop": overhead.measure_loop,
    "pause": overhead.measure_pause,
    "compiler": overhead.measure_compiler,
    "service": overhead.measure_service,
    "malloc": native.measure_loop,
    "https": native.measure_service,
    "memory": accounting.measure,
    "heap": snapshots.measure,
    "large-heap": snapshots.measure_many,
    "switches": evidence.measure_switches,
    "page-cache": evidence.measure_page_cache,
    "evidence": evidence.measure_pause,
    "agent": fleet.measure_steady,
    "saturated": saturated.measure,
    "churn": fleet.measure_churn,
}


def main(names: list[str]) -> int:
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores")
    figures: list[Figure] = []
    for name in names or BENCHMARKS:
        print(f"\n{name}")
        try:
            for figure in BENCHMARKS[name]():
                print(figure, flush=True)
                figures.append(figure)
        finally:
            Child.kill_all()
    return int(any(figure.missed for figure in figures))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
