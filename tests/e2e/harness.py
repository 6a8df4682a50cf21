"""Real .NET processes and real gctrace processes, for the end-to-end tests and the benchmarks."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Callable, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GCTRACE_BUILD", ROOT / "build"))
DOTNET = Path(os.environ.get("GCTRACE_DOTNET", ROOT / "build/dotnet"))
# Whatever is attached to the library's file reaches every process that has it, so each worker has a copy.
WORKER = os.environ.get("PYTEST_XDIST_WORKER")
GCTRACE = (BUILD / "workers" / WORKER if WORKER else BUILD) / "gctrace"
LIBRARY = GCTRACE.with_name("libgctrace-probe.so")
MISCHIEF = BUILD / "tests/libmischief.so"
LEAKS = BUILD / "tests/libleaks.so"
WORKLOAD = DOTNET / "Workload/Workload.dll"
SDK = Path(os.environ.get("GCTRACE_SDK", "/usr/bin/dotnet")).resolve()
BPFTOOL = os.environ.get("GCTRACE_BPFTOOL", "bpftool")
SANITIZE = os.environ.get("SANITIZE", "")  # what gctrace was built with
ROOMY = ["--ring-size", "1G"] * bool(SANITIZE)  # for a loader that is several times slower
BY_TICKS = ["--sampling", "tick"]  # for figures that owe nothing to chance
FIRST_ON_THE_CPU = ["chrt", "--fifo", "1"]  # for a pause that is to wait for no other test
UNTIERED = {"DOTNET_TieredCompilation": "0"}  # no thread comes and goes, and no method is compiled, in the background
RUNTIMES = (8, 9, 10, 11)
MAIN_RUNTIMES = (8, 10, 11)  # for the tests that take long
# One of them, or `musl` for .NET 10 under musl. Tests that name another are then left out.
CHOSEN = os.environ.get("RUNTIME", "")
ON_MUSL = CHOSEN == "musl"
USUAL = int(CHOSEN) if CHOSEN and not ON_MUSL else 10  # for tests that name none
MUSL_DOTNET = DOTNET / "musl/dotnet"
PATIENCE = int(os.environ.get("GCTRACE_PATIENCE", 60))  # seconds; only a failing test waits this long

# A small gen0 makes GCs frequent on any machine. DATAS ignores it.
GC_MODES = {
    "workstation": {"DOTNET_gcServer": "0", "DOTNET_GCgen0size": "1000000"},
    "server": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0", "DOTNET_GCgen0size": "1000000"},
    "datas": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "1"},
}

# A background job ignores these, and its children would too. A handler is not inherited.
for ignored in (signal.SIGINT, signal.SIGQUIT):
    signal.signal(ignored, signal.default_int_handler)

Line = dict[str, Any]
Env = dict[str, str]
Words = Sequence[object]
T = TypeVar("T")


def environment(extra: Env | None = None) -> Env:
    """Without the variables by which gctrace would take the person who ran `make test` for its user."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
    usual = {
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "DOTNET_GCgen0size": "1000000",
        "DOTNET_ROLL_FORWARD": "Major",
    }
    return {**inherited, **usual, **(extra or {})}


def dotnet(runtime: int = USUAL) -> Path:
    return MUSL_DOTNET if ON_MUSL and runtime == USUAL else DOTNET / str(runtime) / "dotnet"


def workload(*commands: str, runtime: int = USUAL) -> list[object]:
    return [dotnet(runtime), WORKLOAD, *commands]


def dotnet_trace(*arguments: object) -> list[object]:
    return [dotnet(8), DOTNET / "tools/dotnet-trace/dotnet-trace.dll", *arguments]


def dotnet_gcdump(*arguments: object) -> list[object]:
    return [dotnet(8), DOTNET / "tools/dotnet-gcdump/dotnet-gcdump.dll", *arguments]


def compiler(output: Path, runtime: int = USUAL, classes: int = 1500) -> list[object]:
    """The SDK's C# compiler, or for .NET 8 that of its time, on a source file large enough to make it collect."""
    source = output / "big.cs"
    source.write_text(
        "using System.Linq;\n"
        + "".join(
            f"public class C{i} {{ public int M(int[] a) => a.Where(x => x > {i}).Select(x => x * 2).Sum(); }}\n"
            for i in range(classes)
        )
    )
    csc = max(SDK.parent.glob("sdk/*/Roslyn/bincore/csc.dll"), key=lambda path: int(path.parts[-4].split(".")[0]))
    framework = next((DOTNET / "8/shared/Microsoft.NETCore.App").iterdir())
    references = [f"-r:{framework / name}.dll" for name in ("System.Private.CoreLib", "System.Runtime", "System.Linq")]
    program = [dotnet(8), DOTNET / "tools/compiler/csc.dll"] if runtime == 8 else [SDK, csc]
    return [*program, "-nologo", "-t:library", f"-out:{output / 'big.dll'}", *references, source]


def run(words: Words, env: Env | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(word) for word in words],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE,
        **options,
    )


def gctrace(*arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return run([GCTRACE, *arguments], **options)


def succeed(*arguments: object, **options: Any) -> str:
    result = gctrace(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def parse(text: str) -> list[Line]:
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


def of_type(lines: Sequence[Line], kind: str, /, **fields: object) -> list[Line]:
    return [line for line in lines if line["type"] == kind and all(line[key] == fields[key] for key in fields)]


def only(lines: Sequence[Line], kind: str, /, **fields: object) -> Line:
    (line,) = of_type(lines, kind, **fields)
    return line


def collection_counts(gcs: Sequence[Line]) -> list[int]:
    """As GC.CollectionCount counts: a GC also counts for each younger generation."""
    return [sum(gc["generation"] >= generation for gc in gcs) for generation in range(3)]


def counted_between(before: Line, after: Line) -> list[int]:
    return [later - earlier for earlier, later in zip(before["counts"], after["counts"])]


def proc_entries(pid: int, pattern: str, read: Callable[[Path], str] = Path.read_text) -> dict[Path, str]:
    """A thread or a descriptor can go between the listing and the read, and is then left out."""
    entries = {}
    folder, _, name = pattern.partition("/*")
    for entry in os.listdir(f"/proc/{pid}/{folder}"):
        path = Path(f"/proc/{pid}/{folder}/{entry}{name}")
        with suppress(FileNotFoundError, ProcessLookupError):
            entries[path] = read(path)
    return entries


def eventually(condition: Callable[[], T | None], interval: float = 0.02) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(interval)
    return result


class Child:
    """A process whose output is gathered as it comes. `Child.kill_all` ends every one, with its descendants."""

    living: list[Child] = []

    def __init__(self, words: Words, env: Env | None = None, **options: Any) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in words],
            env=environment(env),
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            **options,
        )
        self.pid = self.process.pid
        self.output: list[str] = []
        self.errors: list[str] = []
        self.lines: list[Line] = []
        self._news = threading.Condition()
        self._ended = False
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True)
            for pair in ((self.process.stdout, self.output), (self.process.stderr, self.errors))
        ]
        for reader in self._readers:
            reader.start()
        Child.living.append(self)

    def _read(self, stream: IO[str], into: list[str]) -> None:
        for text in stream:
            into.append(text)
            if text.startswith('{"type"') and text.endswith("\n"):
                with self._news:
                    self.lines.append(json.loads(text))
                    self._news.notify_all()
        stream.close()
        with self._news:
            self._ended |= into is self.output
            self._news.notify_all()

    def wait_for(self, kind: str, index: int = 0, /, **fields: object) -> Line:
        deadline = time.monotonic() + PATIENCE
        matches: list[Line] = []
        seen = 0
        with self._news:
            while True:
                matches += of_type(self.lines[seen:], kind, **fields)
                seen = len(self.lines)
                if len(matches) > index:
                    return matches[index]
                assert not self._ended, f"no {kind} line before the end; errors: {''.join(self.errors)}"
                assert self._news.wait(deadline - time.monotonic()), f"no {kind} line came"

    def send(self, text: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(text + "\n")
        self.process.stdin.flush()

    def do(self, command: str) -> Line:
        """For a workload that reads its input: has it carry out a command, and returns its counters."""
        answered = len(of_type(self.lines, "counters"))
        self.send(command)
        return self.wait_for("counters", answered)

    def signal(self, number: int) -> None:
        self.process.send_signal(number)
        if number == signal.SIGSTOP:  # its threads stop one by one
            os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self) -> int:
        assert self.process.stdin
        self.process.stdin.close()
        status = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join(PATIENCE)
        return status

    def interrupt(self) -> list[Line]:
        self.signal(signal.SIGINT)
        assert self.wait() == 0, "".join(self.errors)
        return self.lines

    def interrupt_bpftrace(self) -> None:
        """Version 0.17 misses a signal that comes between two of its polls."""
        self.signal(signal.SIGINT)
        try:
            self.process.wait(PATIENCE / 3)
        except subprocess.TimeoutExpired:
            self.signal(signal.SIGINT)

    @classmethod
    def kill_all(cls, spare: int = 0) -> None:
        while len(cls.living) > spare:
            child = cls.living.pop()
            try:
                os.killpg(child.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            child.process.wait()


def start_target(runtime: int = USUAL, env: Env | None = None, prefix: Words = ()) -> Child:
    target = Child([*prefix, *workload("stdin", runtime=runtime)], env)
    target.do("nothing")
    return target


def start_trace(target: Child, *options: object) -> Child:
    """Returns once the runtime has the trace's state."""
    trace = Child([GCTRACE, "run", "--json", "-p", target.pid, *options])
    trace.wait_for("process")
    return trace


def start_web(
    runtime: int = USUAL, env: Env | None = None, prefix: Words = (), program: Path = DOTNET / "Web/Web.dll"
) -> tuple[Child, str]:
    service = Child([*prefix, dotnet(runtime), program], env)
    return service, eventually(lambda: [line for line in service.output if line.startswith("http")])[0].strip()


def load_until(address: str, condition: Callable[[], object]) -> None:
    """Sends requests for as long as this machine needs."""

    def load() -> object:
        printed = run(["wrk", "-t1", "-c16", "-d1s", address]).stdout
        assert "Requests/sec" in printed and "errors" not in printed and "Non-2xx" not in printed
        return condition()

    eventually(load)


def web_counters(address: str) -> Line:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return only(parse(opener.open(address + "/counters").read().decode()), "counters")


def status_of(trace: Child) -> list[Line]:
    lines = parse(succeed("status", "--json"))
    trace_id = only(lines, "trace", loader_pid=trace.pid)["trace"]
    return [line for line in lines if line["trace"] == trace_id]


def trace_id(trace: Child) -> int:
    return int(status_of(trace)[0]["trace"])
