"""Each release's captures open whole: beside each is what that release printed of it, and all of that still shows."""

import json
import lzma
import re

import pytest

from commands import CAPTURES, READERS, replay

# Results that releases had wrong. The expected outputs have the right ones.
CORRECTED = re.compile(
    r"(gc|summary)\.allocated_bytes(_per_second)?"
    # Waits for a CPU counted against a late thread that slept.
    r"|(gc|summary)\.breakdown\.(suspend|cpu_wait)_ns"
    # Objects that the runtime made for tracing counted as the program's.
    r"|heap(_type)?\.(generations|retained_bytes)|heap_root\.(roots|count|bytes)"
    # Words that quote those.
    r"|gc\.evidence\.text|summary\.worst_pauses\.text|finding\.evidence"
    # Advice is no part of a capture, and names today's commands.
    r"|(finding|suspect)\.advice"
)


def with_tracing(line):
    """Objects that are now set apart were part of the totals."""
    return line | {key: line[key] + line[f"tracing_{key}"] for key in ("count", "bytes") if f"tracing_{key}" in line}


def parse(output):
    return [with_tracing(json.loads(line)) for line in output.splitlines()]


def holds(new, old, path):
    """Whether the new value is the old one, but for members that it adds or corrects."""
    if CORRECTED.fullmatch(path):
        return True
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and holds(new[key], old[key], f"{path}.{key}") for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(holds(*pair, path) for pair in zip(new, old))
    return new == old


@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in CAPTURES.glob("*.jsonl.xz")))
def test_it_opens_whole(name, captures):
    result = replay(captures, [*READERS[name.split("-", 1)[1]], "--json", name])
    then, now = parse(lzma.decompress((CAPTURES / f"{name}.jsonl.xz").read_bytes())), parse(result.stdout)

    assert result.returncode == 0 and any("complete" in old for old in then)
    assert [old for old in then if not any(holds(new, old, old["type"]) for new in now)] == []
