"""`make test-corpus`: the reader on TraceEvent's own test traces, which are not part of this repository."""

import os
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from harness import gctrace, of_type, only, parse
from oracle import ask, assert_agrees_with_traceevent

RUNTIME = "Microsoft-Windows-DotNETRuntime"
BASELINES = sorted(Path(os.environ.get("CORPUS", "")).glob("*.baseline.txt"))
assert BASELINES, "set CORPUS to a folder that has NAME.nettrace.zip and NAME.nettrace.baseline.txt files"


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.name)
def test_counts_equal_the_baselines(baseline, tmp_path):
    with zipfile.ZipFile(str(baseline).replace(".baseline.txt", ".zip")) as archive:
        path = tmp_path / "baseline.nettrace"
        path.write_bytes(archive.read(archive.namelist()[0]))
    theirs = of_type(ask("events", path), "event")
    ours = of_type(parse(gctrace("report", path, "--json", "--events").stdout), "event")
    rows = [row.split(", ", 2) for row in baseline.read_text(encoding="utf-8-sig").splitlines()]
    names = {(e["provider"], e["id"]): f"{e['provider']}/{e['name']}" for e in theirs}
    names.update({(RUNTIME, 200): f"{RUNTIME}/GC", (RUNTIME, 201): f"{RUNTIME}/GC"})
    counts = Counter(names[e["provider"], e["id"]] for e in ours)

    assert {row[0]: counts[row[0]] for row in rows} == {row[0]: int(row[1]) for row in rows}
    # The baselines leave out the events that TraceEvent uses up for naming methods.
    assert Counter((e["provider"], e["id"]) for e in ours) == Counter((e["provider"], e["id"]) for e in theirs)
    if any(e["name"] == "GCStart" for e in ours):
        total = only(assert_agrees_with_traceevent(path), "summary")["allocated_bytes"]
        sampled = of_type(parse(gctrace("alloc", "--json", path).stdout), "alloc")

        assert total == pytest.approx(sum(gc["allocated_mb"] for gc in ask("gcs", path)) * 1e6, rel=0.03)
        assert not sampled or sum(line["bytes"] for line in sampled) == pytest.approx(total, abs=len(sampled))
