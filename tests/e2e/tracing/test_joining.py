"""Joining a process that cannot be joined without harm, or that holds another version of the library."""

import re
import shutil
import signal

import pytest

from harness import BUILD, GCTRACE, LIBRARY, RUNTIMES, Child, dotnet_trace, eventually, gctrace, only
from harness import start_target, start_trace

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


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("heaps", [[""], ["SOH", "LOH", "POH"]], ids=["one-limit", "each-heap"])
def test_under_a_hard_limit_no_managed_code_runs_unless_its_events_are_wanted(runtime, heaps):
    """The runtime's EventSource allocates as it is enabled, which in a full heap can kill the process."""
    target = start_target(runtime, {f"DOTNET_GCHeapHardLimit{heap}": "4000000" for heap in heaps})
    trace = start_trace(target)
    assert not target.do("collect 2 1")["events_on"]
    threading = start_trace(target, "--providers", "runtime:gc+threading")
    assert target.do("nothing")["events_on"]
    threading.interrupt()

    assert only(trace.interrupt(), "gc", reason="Induced")
    eventually(lambda: not target.do("nothing")["events_on"])


def test_under_a_hard_limit_another_tool_still_reaches_managed_code():
    target = start_target(env={"DOTNET_GCHeapHardLimit": "4000000"})
    trace = start_trace(target)
    peer = Child(dotnet_trace("collect", "-p", target.pid, "--profile", "gc-collect", "-o", "/dev/null"))
    eventually(lambda: target.do("nothing")["events_on"])
    peer.signal(signal.SIGKILL)
    trace.interrupt()

    eventually(lambda: not target.do("collect 0 1")["events_on"])


def test_a_library_of_another_version_is_refused_with_the_remedy(tmp_path):
    shutil.copy(GCTRACE, tmp_path)
    shutil.copy(OTHER_VERSION, tmp_path / LIBRARY.name)
    target = start_target(prefix=[tmp_path / "gctrace", "load", "--"])

    for command in (["run", "--duration", "100ms"], ["collect"], ["rundown"], ["load"]):
        result = gctrace(*command, "-p", target.pid)
        assert result.returncode == 1 and re.search("library of an older gctrace.*restart the process", result.stderr)
    assert target.do("nothing")["counts"] == [0, 0, 0]
