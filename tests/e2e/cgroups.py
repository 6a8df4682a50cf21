"""Cgroups of the tests' own, under either version of the kernel's interface."""

from __future__ import annotations

import itertools
import os
from pathlib import Path

from harness import eventually, run

ROOT = Path("/sys/fs/cgroup")
UNIFIED = (ROOT / "cgroup.controllers").exists()
_numbers = itertools.count()


def own_path(controller: str) -> str:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return next(path for _, controllers, path in lines if controller in controllers.split(",")).rstrip("/")


class Cgroup:
    """`Cgroup.remove_all` removes every one, once their processes have ended."""

    made: list[Cgroup] = []

    def __init__(self, controller: str, parent: Cgroup | None = None, name: str | None = None) -> None:
        # In version 2 a cgroup that has processes, as this one's has, cannot have children with limits.
        above = parent.path if parent else "" if UNIFIED else own_path(controller)
        self.path: str = f"{above}/{name or f'gctrace-test-{os.getpid()}-{next(_numbers)}'}"
        self.folder = (ROOT if UNIFIED else ROOT / controller) / self.path[1:]
        if UNIFIED:
            (self.folder.parent / "cgroup.subtree_control").write_text(f"+{controller}")
        self.folder.mkdir()
        self.memory_limits: set[int] = set()  # that it has had
        Cgroup.made.append(self)

    def prefix(self) -> list[object]:
        """Words that run a command in it."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.folder / "cgroup.procs"]

    def set_quota(self, quota_us: int, period_us: int) -> None:
        if UNIFIED:
            (self.folder / "cpu.max").write_text(f"{quota_us} {period_us}")
        else:
            (self.folder / "cpu.cfs_period_us").write_text(str(period_us))
            (self.folder / "cpu.cfs_quota_us").write_text(str(quota_us))

    def set_weight(self, times_the_default: int) -> None:
        if UNIFIED:
            (self.folder.parent / "cgroup.subtree_control").write_text("+cpu")
        name, default = ("cpu.weight", 100) if UNIFIED else ("cpu.shares", 1024)
        (self.folder / name).write_text(str(default * times_the_default))

    def set_memory_limit(self, limit_bytes: int) -> None:
        file = self.folder / ("memory.max" if UNIFIED else "memory.limit_in_bytes")
        file.write_text(str(limit_bytes))
        self.memory_limits.add(int(file.read_text()))

    def squeeze_to(self, size_bytes: int) -> None:
        """By a limit that kills nothing if the kernel cannot get there at once."""
        if UNIFIED:
            (self.folder / "memory.high").write_text(str(size_bytes))
            (self.folder / "memory.high").write_text("max")
        else:
            self.set_memory_limit(size_bytes)

    def statistic(self, file: str, name: str) -> int:
        return int(dict(line.split() for line in (self.folder / file).read_text().splitlines())[name])

    def throttled_ns(self) -> int:
        if UNIFIED:
            return self.statistic("cpu.stat", "throttled_usec") * 1000
        return self.statistic("cpu.stat", "throttled_time")

    def unreclaimable_bytes(self) -> int:
        """What is charged to it but for the pages of files on disk."""
        usage = int((self.folder / ("memory.current" if UNIFIED else "memory.usage_in_bytes")).read_text())
        return usage - self.statistic("memory.stat", "active_file") - self.statistic("memory.stat", "inactive_file")

    @classmethod
    def remove_all(cls) -> None:
        while cls.made:
            folder = cls.made.pop().folder
            # The processes of a pid namespace end a moment after the one that made it.
            eventually(lambda: run(["rmdir", folder]).returncode == 0)
