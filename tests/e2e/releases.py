"""Earlier releases beside this one. `make test-releases` builds them from the repository's history."""

import pytest

from harness import (
    ROOT,
    Child,
    gctrace,
    line_holds,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)

RELEASES = pytest.mark.parametrize(
    "old", sorted(ROOT.glob("build/releases/*/build/gctrace")), ids=lambda path: path.parts[-3]
)
FIRST = ROOT / "build/releases/9b2640d/build/gctrace"


@RELEASES
def test_its_captures_open_whole(old, tmp_path):
    file = tmp_path / "old.nettrace"
    run([old, "run", "-o", file, "--providers", "runtime:gc:5", "--", *workload("mixed 20 2", "collect 2 1")])
    for command in (["report", "--events"], ["alloc"]):
        then = parse(run([old, *command, file, "--json"]).stdout)
        now = [line for line in parse(succeed(*command, file, "--json")) if line["type"] in {x["type"] for x in then}]
        assert only(then, "summary")["complete"] and len(now) == len(then) and all(map(line_holds, now, then))


@RELEASES
@pytest.mark.parametrize("library", ["old", "new"])
def test_both_loaders_share_either_library(old, library):
    target = start_target()
    assert (
        run([old, "load", "-p", target.pid]) if library == "old" else gctrace("load", "-p", target.pid)
    ).returncode == 0
    traces = [Child([old, "run", "--json", "-p", target.pid]), start_trace(target)]
    traces[0].wait_for("process")
    for command in ("collect 1 20", "hold 100"):
        target.do(command)

    assert "Workloads.Holder.Hold" in run([old, "rundown", "-p", target.pid]).stdout
    assert "Workloads.Holder.Hold" in succeed("rundown", "-p", target.pid)
    for lines in (trace.interrupt() for trace in traces):
        assert len(of_type(lines, "gc", reason="Induced")) == 21 and only(lines, "summary")["complete"]


def test_what_the_first_library_cannot_do_is_said():
    target = start_target()
    run([FIRST, "load", "-p", target.pid])
    trace = start_trace(target)
    target.do("collect 2 1")
    lines = trace.interrupt()

    assert only(lines, "process")["missing_evidence"] == ["boundaries"] and only(lines, "gc")["cause"] == "unexplained"
    for command in ("collect", "heap"):
        result = gctrace(command, "-p", target.pid)
        assert result.returncode == 1 and "older probe library" in result.stderr
