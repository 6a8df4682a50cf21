"""A launched command keeps its exit status, streams, signals and user."""

import os
import pty
import pwd
import signal

import pytest

from harness import GCTRACE, Child, environment, eventually, gctrace, of_type, only, parse, run, succeed, workload


def launched(*commands, options=()):
    child = Child([GCTRACE, "run", "--json", *options, "--", *workload(*commands, "stdin")])
    child.do("nothing")
    return child


def test_exit_status_and_streams(tmp_path):
    result = gctrace(
        "run", "--json", "--log", tmp_path / "log", "--", *workload("stdin"), input="error oops\ncollect 0 1\nexit 42\n"
    )

    assert (result.returncode, result.stderr) == (42, "oops\n")
    assert [line["type"] for line in parse(result.stdout)] == ["counters", "counters"]
    assert only(parse((tmp_path / "log").read_text()), "summary")["complete"]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"])
def test_a_signal_reaches_the_commands_handler(name):
    child = launched(f"trap {name} 17")
    child.signal(getattr(signal, name))

    assert child.process.wait(60) == 17 and child.wait_for("summary")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_to_gctrace_or_to_its_group_arrives_once(send):
    child = launched("count SIGTERM")
    for index in range(5):
        send(child.pid, signal.SIGTERM)
        child.wait_for("signal", index)
        child.do("sleep 100")

    assert len(of_type(child.lines, "signal")) == 5


def test_death_by_signal_is_passed_on():
    result = gctrace("run", "--json", "--", *workload("collect 0 2", "crash"))

    assert result.returncode == -signal.SIGABRT == run(workload("crash")).returncode
    assert only(parse(result.stdout), "summary")["gcs"] == 2


def test_ctrl_c_at_a_terminal_reaches_the_command_once():
    script = "n=0; trap 'n=$((n+1))' INT; echo ready; until [ $n != 0 ]; do sleep 0.02; done; sleep 0.2; exit $((20+n))"
    pid, terminal = pty.fork()
    if not pid:
        os.execve(GCTRACE, ["gctrace", "run", "--", "sh", "-c", script], environment())
    assert b"ready" in os.read(terminal, 100)
    os.write(terminal, b"\x03")

    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 21


def test_the_command_inherits_nothing_of_gctraces_own():
    script = "grep -E 'SigBlk|SigIgn' /proc/self/status; ulimit -Sn; ls /proc/self/fd"
    limited = ["sh", "-c", 'ulimit -Sn 300; exec "$@"', "sh"]

    assert (
        run([*limited, GCTRACE, "run", "--", "sh", "-c", script]).stdout == run([*limited, "sh", "-c", script]).stdout
    )


def test_children_are_followed_from_their_first_gc():
    lines = parse(succeed("run", "--json", "--", *workload("spawn collect_0_3 counters", "collect 0 5", "counters")))

    for counters in of_type(lines, "counters"):
        assert only(lines, "summary", pid=counters["pid"])["gcs"] == counters["counts"][0]
    assert sorted(summary["gcs"] for summary in of_type(lines, "summary")) == [3, 5]


def test_two_launches_keep_to_their_own_processes():
    first, second = launched("collect 0 1"), launched("collect 0 2")

    assert first.wait() == 0 and second.wait() == 0
    assert (only(first.lines, "summary")["gcs"], only(second.lines, "summary")["gcs"]) == (1, 2)


def test_the_command_outlives_the_duration():
    child = launched(options=["--duration", "500ms"])
    eventually(lambda: "waiting for the command" in "".join(child.errors))
    eventually(lambda: not child.do("nothing")["events_on"])
    child.send("exit 9")

    assert child.wait() == 9


def test_the_command_outlives_gctrace():
    child = launched()
    child.signal(signal.SIGKILL)

    eventually(lambda: not child.do("collect 0 1")["events_on"])


def test_the_command_outlives_results_that_cannot_be_written():
    result = gctrace("run", "--log", "/dev/full", "--", *workload("collect 0 3", "exit 6"))

    assert result.returncode == 6 and "No space left on device" in result.stderr


def test_a_missing_command_is_status_127():
    result = gctrace("run", "--", "no-such-program")

    assert result.returncode == 127 and "no-such-program: command not found" in result.stderr


def test_under_sudo_the_command_and_the_log_are_the_invokers(public):
    nobody = pwd.getpwnam("nobody")
    folder = public / "writable"
    folder.mkdir()
    folder.chmod(0o777)
    sudo = {"SUDO_UID": str(nobody.pw_uid), "SUDO_GID": str(nobody.pw_gid)}
    script = f"id -u; id -G; echo $HOME; exec {public}/dotnet/dotnet {public}/Workload/Workload.dll 'collect 0 4'"
    result = run([public / "gctrace", "run", "--json", "--log", folder / "log", "--", "sh", "-c", script], sudo)
    refused = run([public / "gctrace", "run", "--log", public / "log", "--", "true"], sudo)

    assert result.stdout.split() == [str(nobody.pw_uid), str(nobody.pw_gid), nobody.pw_dir], result.stderr
    assert (folder / "log").stat().st_uid == nobody.pw_uid
    assert only(parse((folder / "log").read_text()), "summary")["gcs"] == 4
    assert refused.returncode == 1 and "Permission denied" in refused.stderr and not (public / "log").exists()
