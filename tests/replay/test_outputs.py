"""Every command and format on committed captures, against reviewed output. UPDATE=1 writes that anew."""

import gzip
import json
import os
import re
import subprocess

import pytest

from commands import ROOT, replay

EXPECTED = ROOT / "tests/replay/expected"
# Of an output with thousands of like lines, the first of each kind is kept, and how many there were.
COMMANDS = {
    "report.txt": "report 5cd056b-run",
    "report.jsonl": "report 5cd056b-run --json",
    "report-events.txt": "report 5cd056b-run --events",
    "report-events.jsonl": "report 5cd056b-run --events --json",
    "report-min-pause.txt": "report 5cd056b-agent --min-pause 10ms",
    "report-page.txt": "report 5cd056b-agent --html -",
    "report-timeline.txt": "report 5cd056b-agent --timeline -",
    "report-first-release.txt": "report 9b2640d-run",
    "report-of-samples.txt": "report 5cd056b-alloc",
    "report-of-a-snapshot.txt": "report 5cd056b-heap",
    "alloc.txt": "alloc 5cd056b-alloc",
    "alloc.jsonl": "alloc 5cd056b-alloc --json",
    "alloc-folded.txt": "alloc 5cd056b-alloc --folded -",
    "alloc-pprof.txt": "alloc 5cd056b-alloc --pprof -",
    "alloc-page.txt": "alloc 5cd056b-alloc --html -",
    "alloc-live.txt": "alloc 5cd056b-alloc --live",
    "alloc-live.jsonl": "alloc 5cd056b-alloc --live --json",
    "alloc-raw-and-filtered.txt": "alloc 5cd056b-alloc --raw-frames --type Some --top 2",
    "alloc-native.txt": "alloc 20261231-native --live --top 4",
    "alloc-native.jsonl": "alloc 20261231-native --native --live --json",
    "alloc-native-pprof.txt": "alloc 20261231-native --live --type mmap --pprof -",
    "alloc-without-samples.txt": "alloc 5cd056b-agent",
    "heap.txt": "heap 5cd056b-heap --top 8",
    "heap.jsonl": "heap 5cd056b-heap --json",
    "heap-why.txt": "heap 5cd056b-heap-later --why Entry",
    "heap-why.jsonl": "heap 5cd056b-heap-later --why Entry --json",
    "heap-diff.txt": "heap 5cd056b-heap-later --diff 5cd056b-heap --top 4",
    "heap-diff.jsonl": "heap 5cd056b-heap-later --diff 5cd056b-heap --json",
    "report-of-a-forced-gc.txt": "report 20261229-heap",
    "alloc-live-with-state.txt": "alloc 20261229-alloc --live --top 4",
    "heap-full-names.txt": "heap 20261229-heap --top 8",
    "heap-diff-across-releases.txt": "heap 20261229-heap-later --diff 5cd056b-heap --top 4",
    "memory.txt": "memory 20261230-memory",
    "memory.jsonl": "memory 20261230-memory --json",
    "memory-page.txt": "memory 20261230-memory --html -",
    "memory-without-an-account.txt": "memory 5cd056b-agent",
    "report-with-memory.txt": "report 20261230-agent",
    "heap-suspects.txt": "heap 20261231-heap-later --diff 20261231-heap --top 4",
    "heap-suspects.jsonl": "heap 20261231-heap-later --diff 20261231-heap --json",
    "heap-fields.txt": "heap 20261231-heap-later --why Byte[] --top 4",
    "heap-gcdump.txt": "heap 20261231-gcdump --diff 20261231-heap --top 4",
    "heap-without-a-snapshot.txt": "heap 5cd056b-agent",
    "compare.txt": "compare 5cd056b-agent 20261230-agent",
    "compare.jsonl": "compare 20261230-agent 20261230-memory --json",
    "compare-page.txt": "compare 5cd056b-agent 20261230-agent --html -",
}
LIKE_LINES = 12


def abridged(text, kind_of, kept):
    counts = {}
    lines = []
    for line in text.splitlines():
        counts[kind_of(line)] = counts.get(kind_of(line), 0) + 1
        lines += [line] * (counts[kind_of(line)] <= kept)
    return "\n".join([*lines, *(f"[{count} lines of {kind}]" for kind, count in counts.items() if count > kept), ""])


def readable(command, output):
    if "--pprof" in command:
        decode = ["protoc-c", "-I", ROOT / "user/format/pprof", "--decode=pprof.Profile", "profile.proto"]
        text = subprocess.run(decode, input=gzip.decompress(output), capture_output=True, check=True).stdout.decode()
        return re.sub(r"\n +|\n(?=})", " ", text)
    text = output.decode()
    if "--html" in command:  # without its style and script, which are the sources' own
        return re.sub(r"(<style>|<script>).*?(</style>|</script>)", r"\1\2", text, flags=re.S).replace("},{", "},\n{")
    if "--json" in command and "--events" in command:
        return abridged(text, lambda line: json.loads(line).get("name") or json.loads(line)["type"], 1)
    if "--json" in command:
        return abridged(text, lambda line: json.loads(line)["type"], LIKE_LINES)
    if "--events" in command:
        return abridged(text, lambda line: "".join(re.findall(r"^\S+ +\d+/\d+ +(\S+)", line)) or line, 1)
    return text


@pytest.mark.parametrize("name", COMMANDS)
def test_the_output_is_as_reviewed(name, captures):
    command = COMMANDS[name]
    result = replay(captures, command.split())
    seen = (
        f"$ gctrace {command}\n{readable(command, result.stdout)}{result.stderr.decode()}[status {result.returncode}]\n"
    )
    if os.environ.get("UPDATE"):
        (EXPECTED / name).write_text(seen)

    assert seen == (EXPECTED / name).read_text()


def test_no_expected_output_is_left_over():
    assert {path.name for path in EXPECTED.iterdir()} == set(COMMANDS)
