"""Earlier releases beside this one. `make test-releases` builds them from the repository's history."""

import pytest

from harness import ROOT, gctrace, line_holds, only, parse, run, start_target, succeed, workload

RELEASES = pytest.mark.parametrize(
    "old", sorted(ROOT.glob("build/releases/*/build/gctrace")), ids=lambda path: path.parts[-3]
)


@RELEASES
def test_its_captures_open_whole(old, tmp_path):
    file = tmp_path / "old.nettrace"
    run([old, "run", "-o", file, "--providers", "runtime:gc:5", "--", *workload("mixed 20 2", "collect 2 1")])
    for command in (["report", "--events"], ["alloc"]):
        then = parse(run([old, *command, file, "--json"]).stdout)
        now = [line for line in parse(succeed(*command, file, "--json")) if line["type"] in {x["type"] for x in then}]
        assert only(then, "summary")["complete"] and len(now) == len(then) and all(map(line_holds, now, then))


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
