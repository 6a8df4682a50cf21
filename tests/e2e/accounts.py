"""Accounts of memory, and the kernel's own figures to hold them against."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from harness import ON_MUSL, Line, only, parse, succeed

MB = 1_000_000
PARTS = "gc_objects gc_free gc_bookkeeping malloc_used malloc_free code stacks images files anonymous".split()
PARTS_WITHOUT_MALLOC = [part for part in PARTS if not part.startswith("malloc")]
# musl's malloc is not told apart.
PARTS, MALLOC = (PARTS_WITHOUT_MALLOC, "anonymous") if ON_MUSL else (PARTS, "malloc_used")
OTHER_ALLOCATORS = [pytest.param(name, marks=pytest.mark.glibc) for name in ("jemalloc", "mimalloc")]


def account(pid: int) -> Line:
    return only(parse(succeed("memory", "--json", "-p", pid)), "memory")


def status_bytes(pid: int, field: str) -> int:
    return int(re.findall(rf"^{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)[0]) * 1024


def assert_adds_up(memory: Line, pid: int) -> None:
    resident = status_bytes(pid, "VmRSS")

    assert sum(memory["parts"].values()) == memory["resident_bytes"]
    assert abs(memory["resident_bytes"] - resident) <= resident / 100


def assert_rose(before: Line, after: Line, part: str, megabytes: int) -> None:
    """That part rose by so much, within a twentieth, and no other by over 15 MB."""
    risen = {name: (after["parts"][name] - before["parts"][name]) / MB for name in after["parts"]}

    assert abs(risen[part] - megabytes) <= megabytes / 20, (part, risen)
    assert all(rise <= 15 for name, rise in risen.items() if name != part), (part, risen)
