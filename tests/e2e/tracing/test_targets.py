"""Finding and reaching processes: all of them, young ones, other users', and those in other namespaces."""

import os
import shutil
from datetime import datetime, timezone

import pytest

from harness import (
    GCTRACE,
    LIBRARY,
    Child,
    eventually,
    gctrace,
    of_type,
    only,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_bare_run_takes_present_and_future_processes(machine):
    """On a machine of its own, where the only .NET processes are this test's."""
    outside, present = start_target(), machine.target(runtime=8)
    trace = machine.trace()
    future = machine.target()
    trace.wait_for("process", 1)
    counts = {present.inner_pid: 3, future.inner_pid: 5}
    for target in (present, future):
        target.do(f"collect 2 {counts[target.inner_pid]}")
    machine.target(env={"DOTNET_EnableDiagnostics": "0"})
    eventually(lambda: "DOTNET_EnableDiagnostics=0" in "".join(trace.errors))

    assert {summary["pid"]: summary["gcs"] for summary in of_type(trace.interrupt(), "summary")} == counts
    assert LIBRARY.name not in open(f"/proc/{outside.pid}/maps").read()


@pytest.mark.statistical
def test_attach_right_after_the_process_starts():
    """gctrace gives a process half a second to become .NET."""
    target = Child(["sh", "-c", 'sleep 0.2; exec "$@"', "sh", *workload("stdin")])
    trace = start_trace(target)
    target.do("collect 0 2")

    assert only(trace.interrupt(), "summary")["gcs"] == 2


def test_another_user_who_cannot_read_the_librarys_folder(public, tmp_path):
    private, temp = tmp_path / "private", public / "temp"
    private.mkdir(mode=0o700)
    temp.mkdir()
    temp.chmod(0o1777)
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, private)
    target = Child(
        [*AS_NOBODY, public / "dotnet/dotnet", public / "Workload/Workload.dll", "stdin"], {"TMPDIR": str(temp)}
    )
    target.do("nothing")
    files = set(os.listdir(temp))
    trace = Child([private / "gctrace", "run", "--json", "-p", target.pid])
    trace.wait_for("process")
    target.do("collect 0 2")

    assert only(trace.interrupt(), "summary")["gcs"] == 2
    assert set(os.listdir(temp)) == files and str(temp) not in open("/proc/self/mountinfo").read()


def test_a_process_in_its_own_pid_mount_and_time_namespaces(public):
    script = f'mount -t tmpfs -o noexec none {public}/Workload/empty && TMPDIR={public}/Workload/empty exec "$@"'
    (public / "Workload/empty").mkdir(exist_ok=True)
    outer = start_target(
        prefix=[
            "unshare",
            "--pid",
            "--fork",
            "--mount-proc",
            "--time",
            "--monotonic=100000",
            "--boottime=100000",
            "sh",
            "-c",
            script,
            "sh",
        ]
    )
    pid = int(open(f"/proc/{outer.pid}/task/{outer.pid}/children").read())
    trace = Child([GCTRACE, "run", "--json", "-p", pid])
    trace.wait_for("process")
    earliest = datetime.now(timezone.utc)
    assert outer.do("collect 0 1")["pid"] == 1
    gc = only(trace.interrupt(), "gc")

    assert gc["pid"] == pid
    assert earliest <= datetime.fromisoformat(gc["time"][:26] + "+00:00") <= datetime.now(timezone.utc)


def test_a_library_that_is_mapped_is_reused_even_when_its_file_is_gone(tmp_path):
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, tmp_path)
    target = start_target()
    assert run([tmp_path / "gctrace", "load", "-p", target.pid]).returncode == 0
    (tmp_path / LIBRARY.name).unlink()
    succeed("load", "-p", target.pid)
    trace = start_trace(target)
    target.do("collect 0 2")

    assert only(trace.interrupt(), "summary")["gcs"] == 2
    assert str(LIBRARY) not in open(f"/proc/{target.pid}/maps").read()


def test_traces_that_start_together_share_one_library():
    target = start_target()
    traces = [Child([GCTRACE, "run", "--json", "-p", target.pid]) for _ in range(4)]
    for trace in traces:
        trace.wait_for("process")
    target.do("collect 0 3")

    assert [only(trace.interrupt(), "summary")["gcs"] for trace in traces] == [3] * 4


def test_alloc_leaves_ticks_on_in_a_process_that_collects_often():
    """The first GC that it sees tells of bytes from before the trace, for which no tick came."""
    target = start_target()
    target.do("churn 0")
    for _ in range(3):
        result = gctrace("alloc", "--json", "-p", target.pid, "--duration", "200ms")
        assert result.returncode == 0 and "random sampling" not in result.stderr
