"""The committed captures, the commands that read each kind, and running them without root or .NET."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CAPTURES = ROOT / "tests/captures"
BUILD = Path(os.environ.get("GCTRACE_BUILD", ROOT / "build"))
GCTRACE = BUILD / "gctrace"
READERS = {
    "run": ["report"],
    "agent": ["report"],
    "memory": ["memory"],
    "alloc": ["alloc", "--live", "--raw-frames"],
    "native": ["alloc", "--native", "--live"],
    "heap": ["heap"],
    "heap-later": ["heap"],
    "gcdump": ["heap"],
}


def replay(folder: Path, words: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [GCTRACE, *words], cwd=folder, env={**os.environ, "TZ": "UTC"}, capture_output=True, timeout=60
    )
