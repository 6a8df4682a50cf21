"""`gctrace top` and the line of progress, on a real pseudo-terminal."""

import os
import re
import signal
from pathlib import Path

import pytest

from accounts import status_bytes
from cgroups import Cgroup
from harness import DOTNET, GCTRACE, USUAL, eventually, gctrace, run, start_target, succeed, workload
from terminal import Terminal

DOWN, END = "\x1b[B", "\x1b[4~"
CURSOR_SHOWN, OTHER_SCREEN_LEFT = b"\x1b[?25h", b"\x1b[?1049l"


def top(machine, *options, **terminal):
    return Terminal([*machine.enter, GCTRACE, "top", *options], **terminal)


def pids(text):
    return [int(pid) for pid in re.findall(r"^ *(\d+) (?![.%a-zA-Z]{0,2}B|\.NET)", text, re.M)]


def row(text, pid):
    """Its two lines at 80 columns, as one."""
    return " ".join("".join(re.findall(rf"^ *{pid} .*\n.*", text, re.M)).split())


@pytest.mark.glibc
def test_processes_come_and_go_and_are_sorted_and_opened(machine, image):
    small = machine.target()
    with top(machine) as terminal:
        terminal.until(lambda text: pids(text) == [small.inner_pid])
        limit = {"resources": {"memory": {"limit": 400_000_000}}}
        large = machine.pod_container(image, "shop", "orders-1", "app", linux=limit)
        terminal.until("2 .NET processes by RESIDENT")
        large.do("Parts.Freed 200 6000 200 4")
        last = small.do("hold 400")["counts"][0]
        grown = r"\d+ Workload app 2\d\d MB .* 2\d\d MB .* 400 MB [56]\d% .* malloc-retention"
        text = terminal.until(lambda text: re.match(grown, row(text, large.inner_pid)) and "slow-suspend" in text)

        assert pids(text) == [large.inner_pid, small.inner_pid]
        assert re.search(r" [\d.]+% [\d.]+ m?s slow-suspend long-suspension$", row(text, small.inner_pid))
        terminal.type("w")
        terminal.until(lambda text: "by WORST" in text and pids(text) == [small.inner_pid, large.inner_pid])
        terminal.type("M" + DOWN + "\r")
        assert "Threads were slow to stop" in terminal.until(f"Process {small.inner_pid}: .NET {USUAL}")
        terminal.type(" ")
        terminal.until(lambda text: re.search(rf":\d\d\.\d{{3}} +{last} +0 +Induced .* slow-suspend", text))
        terminal.type(END)
        terminal.until("vm.max_map_count")
        small.wait()
        terminal.until("The process has ended.")
        terminal.type("\x1b")
        terminal.until(lambda text: "1 .NET process by" in text and pids(text) == [large.inner_pid])
        terminal.type("q")
        terminal.until("status 0")


def test_a_pause_that_goes_on_is_counted_and_shown():
    target = start_target()
    with Terminal([GCTRACE, "top", "-p", target.pid]) as terminal:
        terminal.until(" MB ")
        target.send("hold 12000")
        terminal.until(lambda text: re.search(r" [1-9]\d\.\d% [\d.]+ s \S+ unfinished-pause", row(text, target.pid)))
        terminal.type("\r")
        terminal.until("A pause had not ended")


def test_it_says_why_a_killed_process_is_gone(machine):
    cgroup = Cgroup("memory")
    cgroup.set_memory_limit(100 << 20)
    target = machine.target(prefix=cgroup.prefix())
    with top(machine, columns=200) as terminal:
        terminal.until(" MB ")
        target.send("Parts.Malloc 300 8000")
        terminal.until(f"the kernel killed process {target.inner_pid} (Workload) for want of memory")


def test_a_resize_lays_the_columns_out_anew(machine):
    target = machine.target()
    with top(machine) as terminal:
        assert "FINDING" in terminal.until("Workload").splitlines()[2]
        terminal.resize(170, 30)
        terminal.until(
            lambda text: re.search(r"PID NAME .* FINDING$", text, re.M) and "q quits" in text.split("\n")[29]
        )
        for size in ((5, 2), (1, 1), (80, 24)):
            terminal.resize(*size)
            terminal.type("\r\r")
        terminal.until(lambda text: pids(text) == [target.inner_pid] and "FINDING" in text.splitlines()[2])


@pytest.mark.parametrize("locale, wide", [("C.UTF-8", "日"), ("C", "???")])
def test_hostile_names_stay_text_in_their_column(machine, locale, wide):
    names = ["\x1b]0;owned\x07", "a\nb\x9b2J\u202e", "日" * 30]
    for name in names:
        machine.start(["bash", "-c", 'exec -a "$0" "$@"', name, DOTNET / "single-file/Bundled", "stdin"]).do("nothing")
    with top(machine, "--sort", "Pid", env={"LC_ALL": locale}) as terminal:
        text = terminal.until(lambda text: len(re.findall(r"^ *\d+ .* MB", text, re.M)) == 3)

        assert "\\x1b]0;owned" in text and "a\\x0ab" in text and wide in text
        assert [terminal.screen.buffer[line][22].data for line in (3, 5, 7)] == ["-"] * 3
        terminal.type("\r")
        terminal.until("Process ")
        assert not terminal.screen.title and not {b"\x07", "\x9b".encode(), "\u202e".encode()} & set(
            re.findall(rb"\x07|\xc2\x9b|\xe2\x80\xae", terminal.written)
        )
        assert not re.search(rb"\x1b\[(\d+;)*[34][0-7](;\d+)*m", terminal.written), "it has used a colour"


@pytest.mark.parametrize("end", ["q", "\x03", "\x1c", signal.SIGTERM, signal.SIGHUP, signal.SIGSEGV, signal.SIGKILL])
def test_the_terminal_is_restored_however_it_ends(end):
    target = start_target()
    words = ["prlimit", "--core=0", GCTRACE, "top", "-p", target.pid]
    with Terminal(words, env={"TERM": "xterm"}) as terminal:
        terminal.until("Workload")
        assert terminal.modes() != terminal.first_modes
        terminal.written = b""
        if isinstance(end, str):
            terminal.type(end)
        else:
            os.kill(int(Path(f"/proc/{terminal.shell.pid}/task/{terminal.shell.pid}/children").read_text()), end)

        eventually(
            lambda: terminal.text() and CURSOR_SHOWN in terminal.written and OTHER_SCREEN_LEFT in terminal.written
        )
        eventually(lambda: terminal.modes() == terminal.first_modes)
    eventually(lambda: not target.do("nothing")["events_on"])


def test_into_a_pipe_it_prints_one_table(machine):
    idle, busy = machine.target(), machine.target()
    busy.do("churn 5")
    aot = machine.start([DOTNET / "Aot/Aot"])
    eventually(lambda: aot.output)
    aot.settle()
    idle.settle()
    headings, *rows = (re.split(r"  +", line.strip()) for line in machine.must(GCTRACE, "top").splitlines())
    table = {int(row[0]): dict(zip(headings, row, strict=True)) for row in rows}

    assert table.keys() == {idle.inner_pid, busy.inner_pid, aot.inner_pid}
    assert float(table[idle.inner_pid]["RESIDENT"].split()[0]) == pytest.approx(
        status_bytes(idle.real_pid, "VmRSS") / 1e6, rel=0.05
    )
    assert table[busy.inner_pid]["ALLOCATES"].endswith("B/s") and table[idle.inner_pid]["WORST"] == "-"


def test_wrong_calls():
    assert "is no column" in gctrace("top", "--sort", "cpu").stderr
    assert "launches no command" in gctrace("top", "--", "true").stderr


def test_a_timed_trace_shows_progress_and_leaves_none():
    target = start_target()
    with Terminal([GCTRACE, "run", "-p", target.pid, "--duration", "1h"], columns=200, lines=60) as terminal:
        terminal.until(lambda text: re.search(r"^tracing: 0% of .*, 3\d\d\d s to go$", text, re.M))
        target.do("collect 0 1")
        terminal.until(lambda text: "Induced" in text and "to go" in text)
        terminal.type("\x03")

        assert "tracing:" not in terminal.until("status 0")
    assert "\r" not in gctrace("run", "-p", target.pid, "--duration", "1s").stderr


def test_reading_shows_progress_and_leaves_none(tmp_path):
    succeed("run", "-o", tmp_path / "t", "--", *workload("collect 0 3000"))
    run(["mkfifo", tmp_path / "pipe"])
    trace = (tmp_path / "t").read_bytes()
    with Terminal([GCTRACE, "report", tmp_path / "pipe", "--min-pause", "1h"], columns=200, lines=200) as terminal:
        with (tmp_path / "pipe").open("wb") as pipe:
            pieces = (trace[at : at + 50_000] for at in range(0, len(trace), 50_000))
            terminal.until(lambda text: re.search(r"^reading: \d+ events$", text, re.M) or not pipe.write(next(pieces)))
            pipe.writelines(pieces)

        assert "reading:" not in terminal.until("status 0") and "Summary of process" in terminal.text()
