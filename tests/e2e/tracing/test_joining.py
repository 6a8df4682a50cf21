"""Joining a process that cannot be joined without harm, or that holds another version of the library."""

import re
import shutil

import pytest

from harness import BUILD, GCTRACE, LIBRARY, RUNTIMES, gctrace, only, start_target, start_trace

OTHER_VERSION = BUILD / "tests/other-version.so"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_no_gc_region_outlasts_an_attempt_to_join(runtime):
    target = start_target(runtime)
    before = target.do("SmallRegion.Enter")
    refused = gctrace("run", "-p", target.pid, "--duration", "100ms")
    after = target.do("SmallRegion.Leave")
    trace = start_trace(target)
    target.do("collect 2 1")

    assert refused.returncode == 1 and "is in a no-GC region" in refused.stderr
    assert after["counts"] == before["counts"] and not after["events_on"]
    assert only(trace.interrupt(), "gc", reason="Induced")


def test_a_library_of_another_version_is_refused_with_the_remedy(tmp_path):
    shutil.copy(GCTRACE, tmp_path)
    shutil.copy(OTHER_VERSION, tmp_path / LIBRARY.name)
    target = start_target(prefix=[tmp_path / "gctrace", "load", "--"])

    for command in (["run", "--duration", "100ms"], ["collect"], ["rundown"], ["load"]):
        result = gctrace(*command, "-p", target.pid)
        assert result.returncode == 1 and re.search("library of an older gctrace.*restart the process", result.stderr)
    assert target.do("nothing")["counts"] == [0, 0, 0]
