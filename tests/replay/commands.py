"""The committed captures, the commands that read each kind, and running them without root or .NET."""

import lzma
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


def unpack_captures(folder: Path) -> Path:
    """Each under its name without an extension."""
    for path in [*CAPTURES.glob("*.nettrace.xz"), *CAPTURES.glob("*.gcdump.xz")]:
        (folder / path.name.split(".")[0]).write_bytes(lzma.decompress(path.read_bytes()))
    return folder


def replay(folder: Path, words: list[str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [GCTRACE, *words], cwd=folder, env={**os.environ, "TZ": "UTC"}, capture_output=True, timeout=60
    )
