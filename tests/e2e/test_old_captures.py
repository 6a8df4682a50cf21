"""Each release's capture in tests/captures, beside what that release's `report --json` printed of it."""

import pytest

from harness import ROOT, line_holds, only, parse
from oracle import report


@pytest.mark.parametrize("capture", sorted(ROOT.glob("tests/captures/*.nettrace")), ids=lambda path: path.stem)
def test_it_opens_whole(capture):
    then, now = parse(capture.with_suffix(".jsonl").read_text()), report(capture)

    assert only(then, "summary")["gcs"] and len(now) == len(then) and all(map(line_holds, now, then))
