"""Each way of going wrong gets a message with the cause and the remedy, and the right exit status."""

import signal

import pytest

from harness import DOTNET, GCTRACE, Child, eventually, gctrace, run, start_target, start_trace, workload


def assert_says(result, status, *phrases):
    assert result.returncode == status and result.stdout == "", result
    assert all(phrase in result.stderr for phrase in phrases), result.stderr


@pytest.mark.parametrize("command", [["run"], ["status"], ["enable", "runtime"]])
def test_not_root(public, command):
    assert_says(run([public / "gctrace", *command], user=65534), 1, "root", "sudo")


def test_no_btf():
    hide = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    result = run(["unshare", "--mount", "sh", "-c", hide, "sh", GCTRACE, "run", "--", "true"])

    assert_says(result, 1, "no BTF", "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize("command", ["run", "load"])
def test_no_such_pid(command):
    assert_says(gctrace(command, "-p", 2**22 + 1), 1, "no process 4194305", "check the id")


def test_not_dotnet():
    other = Child(["sleep", "60"])

    assert_says(gctrace("run", "-p", other.pid), 1, "not a .NET process", "without -p")


def test_a_thread_id():
    target = start_target()
    tid = max(int(line) for line in run(["ls", f"/proc/{target.pid}/task"]).stdout.split() if int(line) != target.pid)

    assert_says(gctrace("run", "-p", tid), 1, "is a thread", f"-p {target.pid}")


def test_native_aot():
    program = Child([DOTNET / "Aot/Aot"])
    eventually(lambda: program.output)

    assert_says(gctrace("run", "-p", program.pid), 1, "NativeAOT", "EventSourceSupport")


@pytest.mark.parametrize(
    "variable",
    [
        "DOTNET_EnableDiagnostics",
        "DOTNET_EnableDiagnostics_IPC",
        "COMPlus_EnableDiagnostics",
    ],
)
def test_diagnostics_disabled(variable):
    target = start_target(env={variable: "0"})

    assert_says(gctrace("run", "-p", target.pid), 1, f"{variable}=0", "restart it without")


@pytest.mark.parametrize("variable", ["DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler"])
def test_diagnostics_disabled_for_a_launched_command(variable):
    trace = Child([GCTRACE, "run", "--", *workload("stdin", "exit 3")], {variable: "0"})
    eventually(lambda: f"{variable}=0" in "".join(trace.errors))

    assert trace.wait() == 3


def test_a_removed_socket(tmp_path):
    target = start_target(env={"TMPDIR": str(tmp_path)})
    next(tmp_path.glob("dotnet-diagnostic-*")).unlink()

    assert_says(gctrace("run", "-p", target.pid), 1, "no diagnostics socket", "restart")


def test_a_stopped_target_is_left_as_it_was():
    target = start_target()
    target.signal(signal.SIGSTOP)
    eventually(lambda: "T (stopped)" in open(f"/proc/{target.pid}/status").read())

    assert_says(gctrace("run", "-p", target.pid), 1, "is stopped", f"kill -CONT {target.pid}")
    target.signal(signal.SIGCONT)
    target.do("sleep 200")
    assert "libgctrace-probe" not in open(f"/proc/{target.pid}/maps").read()


def test_one_trace_more_than_the_limit():
    target = start_target()
    for _ in range(16):
        start_trace(target, "--ring-size", "128K")

    assert_says(gctrace("run", "-p", target.pid), 1, "16 traces", "end one")


@pytest.mark.parametrize(
    "arguments, phrases",
    [
        (["run", "--providers", "runtim"], ["unknown provider 'runtim'", "runtime, rundown, stress and private"]),
        (["run", "--providers", "runtime:gc,loader"], ["'loader' is a keyword", "runtime:loader"]),
        (["run", "--providers", "runtime:gcc"], ["unknown keyword 'gcc'", "gc gchandle"]),
        (["enable", "runtime:gc:loud"], ["unknown level 'loud'", "verbose"]),
        (["disable", "runtime:gc"], ["more than a provider's name", "enable"]),
        (["run", "--duration", "5 parsecs"], ["not a duration", "hh:mm:ss"]),
        (["run", "--duration", "1:30"], ["hh:mm or mm:ss"]),
        (["run", "--min-pause", "-1ms"], ["--min-pause", "not a duration"]),
        (["run", "--ring-size", "1K"], ["out of range", "128K"]),
        (["run", "-p", "12x"], ["not a process id"]),
        (["run", "-p", ""], ["no process id"]),
        (["run", "1234"], ["-p 1234"]),
        (["run", "dotnet", "app.dll"], ["gctrace run -- dotnet"]),
        (["run", "--"], ["no command follows"]),
        (["run", "-p", "1", "--", "true"], ["not both"]),
        (["run", "--bogus"], ["--bogus", "--help"]),
        (["load"], ["-p PID"]),
        (["trace"], ["unknown command 'trace'", "run"]),
        ([], ["Usage"]),
    ],
)
def test_a_wrong_call(arguments, phrases):
    assert_says(gctrace(*arguments), 2, *phrases)
