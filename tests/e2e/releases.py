"""Earlier releases beside this one. `make test-releases` builds them from the repository's history."""

import pytest

from harness import ROOT, gctrace, run, start_target, succeed

RELEASES = pytest.mark.parametrize(
    "old", sorted(ROOT.glob("build/releases/*/build/gctrace")), ids=lambda path: path.parts[-3]
)


@RELEASES
def test_a_process_that_holds_its_library_is_to_be_restarted(old):
    target = start_target()
    assert run([old, "load", "-p", target.pid]).returncode == 0
    result = gctrace("run", "-p", target.pid)

    assert result.returncode == 1 and "an older gctrace" in result.stderr and "restart the process" in result.stderr


@RELEASES
def test_its_loader_does_not_steer_this_library(old):
    target = start_target()
    succeed("load", "-p", target.pid)

    assert run([old, "run", "-p", target.pid]).returncode == 1 and not target.do("nothing")["events_on"]
