"""Traces each program of the corpus, and prints the manual's table: corpus_table.py RUNS [NAME...]

The runs go round the runtimes. Each incident's remedy is applied once, in its first run.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from cgroups import Cgroup
from harness import RUNTIMES, USUAL, Child, Line, of_type
from incidents import HEALTHY, INCIDENTS, Incident, finding_names

GOAL_PERCENT = 95


def runtime_of(run: int) -> int:
    """The usual one first, then the older ones, then the newer."""
    return RUNTIMES[(RUNTIMES.index(USUAL) - run) % len(RUNTIMES)]


def complain(name: str, run: int, lines: list[Line]) -> None:
    print(f"{name} on .NET {runtime_of(run)}:", file=sys.stderr)
    for finding in of_type(lines, "finding"):
        print(f"    {finding['name']}: {finding['evidence']}", file=sys.stderr)


def after_remedy(incident: Incident, lines: list[Line], folder: Path) -> str:
    found = of_type(lines, "finding", name=incident.finding)
    if not found:
        return "not tried"
    names = finding_names(incident.remedied(found[0]).trace(folder))
    return "STAYS" if incident.finding in names else "gone" + "".join(f", `{name}` is left" for name in names[:1])


def try_incidents(names: list[str], runs: int, folder: Path) -> bool:
    print("| Planted cause | Finding | First in | After the remedy |\n| --- | --- | --- | --- |")
    hits, remedies = [], []
    for name in names:
        incident = INCIDENTS[name]
        for run in range(runs):
            lines = incident.program.trace(folder, max(runtime_of(run), incident.oldest_runtime))
            hits.append(finding_names(lines)[:1] == [incident.finding])
            if not hits[-1]:
                complain(name, run, lines)
            if not run:
                remedies.append(after_remedy(incident, lines, folder))
            Cgroup.remove_all()
        print(
            f"| {incident.story} | `{incident.finding}` | {sum(hits[-runs:])} of {runs} | {remedies[-1]} |", flush=True
        )
    print(f"| all | | {sum(hits)} of {len(hits)} | |\n")
    return 100 * sum(hits) >= GOAL_PERCENT * len(hits) and "STAYS" not in remedies


def try_healthy(names: list[str], runs: int, folder: Path) -> bool:
    print("| Healthy program | No finding in |\n| --- | --- |")
    clean = []
    for name in names:
        story, trace = HEALTHY[name]
        for run in range(runs):
            lines = trace(folder, runtime_of(run))
            clean.append(bool(of_type(lines, "check")))
            if not clean[-1]:
                complain(name, run, lines)
            Cgroup.remove_all()
        print(f"| {story} | {sum(clean[-runs:])} of {runs} |", flush=True)
    print(f"| all | {sum(clean)} of {len(clean)} |")
    return 100 * sum(clean) >= GOAL_PERCENT * len(clean)


def main() -> int:
    runs = int(sys.argv[1])
    names = sys.argv[2:] or [*INCIDENTS, *HEALTHY]
    try:
        with tempfile.TemporaryDirectory() as folder:
            found = try_incidents([name for name in names if name not in HEALTHY], runs, Path(folder))
            return not (try_healthy([name for name in names if name in HEALTHY], runs, Path(folder)) and found)
    finally:
        Child.kill_all()
        Cgroup.remove_all()


if __name__ == "__main__":
    sys.exit(main())
