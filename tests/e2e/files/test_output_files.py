"""No old file is touched until its replacement is good, and a recording is made whole or is a failure."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import GCTRACE, Child, eventually, gctrace, of_type, only, parse, run, start_target, succeed, workload
from machine import tmpfs
from oracle import report

OLD = b"old" * 30_000
RESULTS = [("report", "--html"), ("report", "--timeline"), *(("alloc", f"--{f}") for f in ("folded", "pprof", "html"))]


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    succeed("alloc", "-o", folder / "good", "--", *workload("allocate 50", "collect 0 300"))
    succeed("run", "--no-stacks", "-o", folder / "empty", "--", *workload("nothing"))
    # As a capture without an account of memory, the event that has one gets an id that means nothing.
    provider = "GCTrace\0".encode("utf-16-le")
    (folder / "empty").write_bytes((folder / "empty").read_bytes().replace(provider + b"\x0d\0", provider + b"\x63\0"))
    head, _, tail = (folder / "good").read_bytes().rpartition(b"EventBlock")
    (folder / "corrupt").write_bytes(head + b"EventBlokk" + tail)
    (folder / "text").write_text("hello\n")
    return folder


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_bytes(OLD)
    return tmp_path / "old"


def shell(script, *prefix):
    return run([*prefix, "bash", "-o", "pipefail", "-c", script])


def launch(*commands):
    return shlex.join(map(str, workload(*commands)))


@pytest.mark.parametrize("command, option", RESULTS)
def test_only_a_good_result_replaces_an_old_one(traces, old, command, option):
    for bad in ("empty", "text", "corrupt", "missing"):
        assert gctrace(command, traces / bad, option, old).returncode == 1
    for useless in ("empty", "text"):
        assert gctrace(command, traces / useless, option, old.with_name("new")).returncode == 1
    assert old.read_bytes() == OLD and os.listdir(old.parent) == ["old"]

    os.chown(old, 123, 456)
    old.chmod(0o662)
    old.with_name("link").symlink_to("old")
    for name in ("link", "new"):
        succeed(command, traces / "good", option, old.with_name(name))
    assert old.read_bytes() == old.with_name("new").read_bytes() and old.with_name("link").is_symlink()
    assert (old.stat().st_uid, old.stat().st_gid, old.stat().st_mode & 0o777) == (123, 456, 0o662)
    assert sorted(os.listdir(old.parent)) == ["link", "new", "old"]


@pytest.mark.parametrize("command, option", RESULTS)
def test_a_full_disk_leaves_the_old_result(traces, tmp_path, command, option):
    script = f"""mount -t tmpfs -o size=4k none {tmp_path}; cd {tmp_path}; echo old > old
        {GCTRACE} {command} {traces}/good {option} old > /dev/null; echo $? * $(cat old)"""
    result = shell(script, "unshare", "--mount")

    assert result.stdout == "1 old old\n" and "No space left" in result.stderr


def test_an_interrupted_report_leaves_things_as_they_were(old):
    command = Child([GCTRACE, "report", "-", "--html", old, "--timeline", old.with_name("new")])
    eventually(old.with_name("new").exists)
    eventually(lambda: open(f"/proc/{command.pid}/stat").read().split()[2] == "S")
    command.signal(signal.SIGINT)

    assert command.wait() == -signal.SIGINT and old.read_bytes() == OLD and os.listdir(old.parent) == ["old"]


def test_a_file_that_cannot_give_up_its_name_is_written_over(traces, old):
    point, expected = old.with_name("point"), succeed("report", traces / "good", "--html", "-")
    point.touch()
    script = f"mount --bind {old} {point} && {GCTRACE} report {traces}/good --html {point}"

    assert shell(script, "unshare", "--mount").returncode == 0
    assert old.read_text() == expected and sorted(os.listdir(old.parent)) == ["old", "point"]


def test_a_user_may_replace_a_file_of_theirs_in_a_folder_of_anothers(traces, public):
    path = public / "nobodys.html"
    path.write_bytes(OLD)
    sudo = {"SUDO_UID": "65534", "SUDO_GID": "65534"}

    assert "Permission denied" in gctrace("report", traces / "good", "--html", path, env=sudo).stderr
    os.chown(path, 65534, 65534)
    succeed("report", traces / "good", "--html", path, env=sudo)
    assert path.read_text() == succeed("report", traces / "good", "--html", "-")


def test_a_redirected_stream_is_written_where_it_stands(traces, old):
    assert shell(f"{GCTRACE} alloc {traces}/good --folded /dev/stdout >> {old}").returncode == 0
    assert old.read_bytes() == OLD + succeed("alloc", traces / "good", "--folded", "-").encode()


@pytest.mark.parametrize(
    "words",
    [
        "run -o new --log new -- true",
        "run -o new --log ./folder/../new -- true",
        "run -o new --log dangling -- true",
        "run -o old --force --log hard -- true",
        "run -o /dev/stdout -- true",
        "alloc -o new --pprof new -- true",
        "alloc --log old --folded soft -- true",
        "alloc GOOD --html new --pprof new",
        "report GOOD --html old --timeline soft",
        "report GOOD --json --html -",
    ],
)
def test_one_file_for_two_outputs_is_refused(traces, old, words):
    old.with_name("folder").mkdir()
    old.with_name("soft").symlink_to("old")
    old.with_name("dangling").symlink_to("new")
    os.link(old, old.with_name("hard"))
    before = sorted(os.listdir(old.parent))
    result = gctrace(*words.replace("GOOD", str(traces / "good")).split(), cwd=old.parent)

    assert result.returncode == 1 and "the same file" in result.stderr
    assert sorted(os.listdir(old.parent)) == before and old.read_bytes() == OLD


def without_reader(*arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        return subprocess.run([GCTRACE, *map(str, arguments)], stdout=pipe, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("command, option", [("report", "--html"), ("alloc", "--pprof")])
def test_a_result_outlives_the_reader_of_the_text(traces, tmp_path, command, option):
    succeed(command, traces / "good", "--json", option, tmp_path / "expected")

    assert without_reader(command, traces / "good", "--json", option, tmp_path / "got").returncode == 0
    assert (tmp_path / "got").read_bytes() == (tmp_path / "expected").read_bytes()


def test_a_recording_outlives_the_reader_of_the_text(tmp_path):
    target = start_target()
    snapshot = without_reader("heap", "--json", "-p", target.pid, "-o", tmp_path / "heap")
    assert snapshot.returncode == 0 and gctrace("heap", tmp_path / "heap").returncode == 0

    trace = Child(["bash", "-o", "pipefail", "-c", f"{GCTRACE} run --json -p {target.pid} -o {tmp_path}/run | head -1"])
    eventually(lambda: trace.errors)
    assert "the recording goes on" in trace.errors[0]
    target.do("collect 2 7")
    assert target.wait() == 0 and trace.wait() == 0
    assert len(of_type(report(tmp_path / "run"), "gc", reason="Induced")) == 7


def test_a_recording_is_not_held_up_by_a_reader_that_stalls(tmp_path):
    """The text of each round is several times what may wait when there is no recording."""
    target = start_target()
    words = [GCTRACE, "run", "--json", "--events", "--no-stacks", "-p", str(target.pid), "-o", tmp_path / "run"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as trace:
        try:
            trace.stdout.readline()
            for gcs in (500, 1000):
                target.do("collect 0 500")
                eventually(lambda: gctrace("report", "--json", tmp_path / "run").stdout.count('"type":"gc"') == gcs)
        finally:
            trace.terminate()


@pytest.mark.parametrize("option", ["-o new", "-o old --force", "--log new", "--log old"])
def test_a_recording_that_is_lost_to_a_full_disk_is_a_failure(tmp_path, option):
    script = f"""mount -t tmpfs -o size=4k none {tmp_path}; cd {tmp_path}; echo old > old
        {GCTRACE} run {option} -- {launch("collect 0 3")} > /dev/null; echo $? * $(cat old)"""
    result = shell(script, "unshare", "--mount")

    assert result.stdout == "1 old old\n" and "No space left" in result.stderr


def test_a_recording_whose_pipe_breaks_is_a_failure():
    result = without_reader("run", "-o", "/dev/stdout", "--log", "/dev/null", "--", *workload("collect 0 3"))

    assert result.returncode == 1 and "Broken pipe" in result.stderr


def test_after_kill_9_both_the_old_capture_and_the_new_are_there(old):
    target = start_target()
    trace = Child([GCTRACE, "run", "--json", "-p", target.pid, "-o", old, "--force"])
    trace.wait_for("process")
    target.do("collect 0 7")
    assert old.read_bytes() == OLD
    new = old.with_name(f"old.{trace.pid}.part")
    eventually(lambda: len(of_type(parse(gctrace("report", new, "--json").stdout), "gc")) == 7)
    trace.signal(signal.SIGKILL)
    trace.wait()

    assert old.read_bytes() == OLD and only(report(new), "summary")["gcs"] == 7


def test_a_log_takes_its_place_with_its_first_line(old):
    target = start_target()
    trace = Child([GCTRACE, "run", "--json", "-p", target.pid, "--log", old])
    eventually(lambda: old.read_text().startswith('{"type":"process"'))
    target.do("collect 0 2")
    trace.interrupt()

    assert only(parse(old.read_text()), "summary")["gcs"] == 2 and os.listdir(old.parent) == ["old"]


@pytest.mark.parametrize("command, option", [("run", "--log"), ("alloc", "--log"), ("alloc", "--pprof")])
def test_a_live_trace_of_nothing_leaves_the_old_result(old, command, option):
    assert gctrace(command, "-p", 2**22 + 1, option, old).returncode == 1
    assert "is left as it was" in gctrace(command, option, old, "--", "true").stderr
    assert old.read_bytes() == OLD and os.listdir(old.parent) == ["old"]


@pytest.mark.parametrize("options", [[], ["--json"], ["--html", "-"], ["--timeline", "-"]])
def test_a_file_without_gcs_is_a_failure_in_every_form(traces, options):
    result = gctrace("report", traces / "empty", *options)

    assert result.returncode == 1 and "has no GCs: none ran" in result.stderr and "gctrace run" in result.stderr
    assert gctrace("report", traces / "empty", "--events").returncode == 0


def test_alloc_says_what_a_file_lacks(traces, tmp_path):
    session = {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputPath": str(tmp_path / "no-rundown"),
        "DOTNET_EventPipeConfig": "Microsoft-Windows-DotNETRuntime:1:5",
        "DOTNET_EventPipeRundown": "0",
    }
    run(workload("allocate 5"), session)
    succeed("run", "--no-stacks", "--providers", "runtime:gc:5", "-o", tmp_path / "bare", "--", *workload("allocate 5"))

    for path, status, words in (
        (traces / "empty", 1, "has no allocation samples"),
        (tmp_path / "bare", 0, "has no stacks"),
        (tmp_path / "no-rundown", 0, "has no rundown"),
    ):
        for options in ([], ["--json"], ["--html", "-"]):
            result = gctrace("alloc", path, *options)
            assert result.returncode == status and words in result.stderr and "gctrace alloc -p" in result.stderr
    assert gctrace("alloc", traces / "good").stderr == ""


def test_only_a_perf_map_that_was_written_replaces_the_old_one(machine, image):
    target = machine.container(image, mounts=[tmpfs("/tmp", "size=8k")])
    path = Path(f"/proc/{target.real_pid}/root/tmp/perf-1.map")
    path.write_text("old")
    result = machine.gctrace("rundown", "--perf-map", "-p", target.inner_pid)

    assert result.returncode == 1 and "No space left" in result.stderr
    assert path.read_text() == "old" and list(path.parent.glob("perf-*")) == [path]
