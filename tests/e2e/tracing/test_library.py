"""libgctrace, as a program that embeds it meets it."""

import errno
import os
import re
import shutil

from harness import (
    BUILD,
    GCTRACE,
    LIBRARY,
    ROOT,
    Child,
    collection_counts,
    counted_between,
    eventually,
    of_type,
    only,
    run,
    start_target,
    start_trace,
)

EMBEDDER = BUILD / "tests/embedder"


def call(embedder, line):
    answered = len(of_type(embedder.lines, "result"))
    embedder.send(line)
    return embedder.wait_for("result", answered)


def succeed(embedder, *lines):
    assert [call(embedder, line)["message"] for line in lines] == [""] * len(lines)


def test_gcs_and_events_arrive_and_provider_state_changes():
    target, embedder = start_target(), Child([EMBEDDER])
    succeed(embedder, f"pid {target.pid}", "start")
    start = embedder.wait_for("start")
    trace = start_trace(target)
    before = target.do("nothing")
    after = target.do("allocate 100")
    succeed(embedder, f"enable {target.pid} Runtime:GC+Exception")
    eventually(lambda: target.do("throw oops") and of_type(embedder.lines, "event", id=80))
    succeed(embedder, "finish")
    gcs, printed = of_type(embedder.lines, "gc"), of_type(trace.interrupt(), "gc")
    keys = ("number", "generation", "reason", "pause_ns", "after_bytes")

    assert embedder.wait() == 0 and embedder.errors == []
    assert (start["runtime"], start["nested"]) == (after["runtime"], -errno.EDEADLK)
    assert collection_counts(gcs) == counted_between(before, after)
    assert [[gc[key] for key in keys] for gc in gcs] == [[gc[key] for key in keys] for gc in printed]
    assert embedder.wait_for("event", id=80)["fields"]["ExceptionMessage"] == "oops"
    assert only(embedder.lines, "end") == {"type": "end", "pid": target.pid, "gcs": len(gcs), "complete": 1}


def test_a_provider_that_is_turned_off_costs_the_target_nothing():
    target, embedder = start_target(), Child([EMBEDDER])
    succeed(embedder, "start", f"pid {target.pid}")
    embedder.wait_for("start")
    assert target.do("nothing")["events_on"]
    succeed(embedder, "disable 0 runtime")

    assert eventually(lambda: not target.do("nothing")["events_on"])


def test_a_container_can_be_chosen_before_it_starts(machine, image):
    embedder = machine.start([EMBEDDER])
    succeed(embedder, "container never,later", "start")
    assert embedder.wait_for("problem")["code"] == -errno.ENOENT
    machine.container(image, id="other", cgroup="{id}")
    container = machine.container(image, id="later", cgroup="{id}")
    embedder.wait_for("start")
    container.do("collect 0 3")
    container.wait()

    assert embedder.wait_for("end")["gcs"] == 3 and only(embedder.lines, "start")["container"] == "later"


def test_failures_are_returned_and_nothing_is_printed():
    embedder, unprivileged = Child([EMBEDDER]), Child(["setpriv", "--bounding-set=-sys_admin", EMBEDDER])

    assert "CAP_SYS_ADMIN" in call(unprivileged, "start")["message"]
    for line, code, words in (
        ("finish", errno.EINVAL, "gctrace_start first"),
        ("enable 0 runtime:nonsense", errno.EINVAL, "nonsense"),
        ("enable 1 runtime", errno.ESRCH, "no target"),
        ("pid -3", errno.EINVAL, "positive"),
        ("start", 0, ""),
        ("start", errno.EALREADY, "already"),
        ("container late", errno.EALREADY, "already"),
        (f"pid {unprivileged.pid}", 0, ""),
    ):
        result = call(embedder, line)
        assert result["code"] == -code and words in result["message"]
    assert "not a .NET process" in embedder.wait_for("problem", pid=unprivileged.pid)["message"]
    for child in (embedder, unprivileged):
        assert child.wait() == 0 and child.errors == [] and len(child.output) == len(child.lines)


def test_a_refused_process_does_not_inherit_the_counts_of_its_slot(tmp_path):
    """Slots go round, and a pid that does not exist takes one too."""
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, tmp_path)
    os.truncate(tmp_path / LIBRARY.name, 1 << 40)
    first, refused = start_target(), start_target(prefix=[tmp_path / "gctrace", "load", "--"])
    embedder = Child([EMBEDDER])
    succeed(embedder, "start", f"pid {first.pid}")
    embedder.wait_for("start")
    first.do("collect 0 3")
    first.wait()
    embedder.wait_for("end")
    embedder.send("\n".join([f"pid {2**22 + 1}"] * 4095 + [f"pid {refused.pid}"]))
    embedder.wait_for("problem", pid=refused.pid)

    assert call(embedder, "finish")["code"] == 0


def test_it_shows_only_the_headers_names_and_has_no_way_to_print_or_exit():
    declared = set(re.findall(r"\b(gctrace_\w+)\(", (ROOT / "include/gctrace.h").read_text()))
    page = (ROOT / "docs/embedding.md").read_text()

    for library, table in (("libgctrace.so.0", "--dynamic"), ("libgctrace.a", "--extern-only")):
        symbols = re.findall(r" ([A-Z]) (\w+)", run(["nm", table, BUILD / library]).stdout)
        assert {name for kind, name in symbols if kind != "U"} == declared
        assert not {"stdout", "stderr", "printf", "puts", "perror", "exit", "abort", "__assert_fail", "sigaction"} & {
            name for _, name in symbols
        }
    assert all(name in page for name in declared)
    assert (
        run(["clang", "-fsyntax-only", "-pedantic", "-Werror", "-x", "c++", ROOT / "include/gctrace.h"]).returncode == 0
    )
