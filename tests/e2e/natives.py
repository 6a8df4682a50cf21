"""Targets that call the library of native leaks, and traces of their native allocations."""

from __future__ import annotations

import shutil
from pathlib import Path

from harness import GCTRACE, LEAKS, Child, of_type, start_target


def start_native(target: Child, *options: object) -> Child:
    """Returns once the hooks are in place."""
    trace = Child([GCTRACE, "alloc", "--native", "--json", "-p", target.pid, *options])
    trace.wait_for("process")
    return trace


def call(target: Child, function: str, first: int = 0, second: int = 0) -> int:
    target.do(f"Natives.Call {LEAKS} {function} {first} {second}")
    return int(of_type(target.lines, "result")[-1]["value"])


def is_unhooked(target: Child) -> bool:
    return bool(call(target, "is_unhooked") & 1)


def malloc_used_bytes(target: Child) -> int:
    """By glibc's own count."""
    return call(target, "malloc_used_bytes")


def start_stress(runtime: int, folder: Path) -> Child:
    """Its 16 threads allocate, fork, take signals, start threads, and load and unload libraries."""
    copies = [str(shutil.copy(LEAKS, folder / f"libcopy{runtime}-{number}.so")) for number in range(4)]
    target = start_target(runtime)
    target.do(f"native {LEAKS} start_stress {':'.join(copies)}")
    return target
