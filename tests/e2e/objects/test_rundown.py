"""Rundown, the image reader and the identity tables, against dotnet-trace, the runtime and reflection."""

import os
import signal
import struct

import pytest

from cgroups import Cgroup
from harness import (
    BUILD,
    GCTRACE,
    LIBRARY,
    MAIN_RUNTIMES,
    PATIENCE,
    RUNTIMES,
    Child,
    compiler,
    dotnet_trace,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)
from oracle import ask

RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
QUIET = {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0", "DOTNET_TC_CallCounting": "0", "DOTNET_TieredCompilation": "0"}


def methods_of(pid, *options):
    lines = parse(succeed("rundown", "-p", pid, "--json", *options))
    assert only(lines, "summary")["complete"] and lines[-1]["rundown"] == "complete"
    return of_type(lines, "method")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_same_methods_and_addresses_as_dotnet_traces(runtime, tmp_path):
    def theirs():
        assert (
            run(
                dotnet_trace(
                    "collect",
                    "-p",
                    target.pid,
                    "--providers",
                    "Nobody",
                    "--duration",
                    "00:00:00:01",
                    "-o",
                    tmp_path / "t",
                )
            ).returncode
            == 0
        )
        payloads = [
            bytes.fromhex(e["payload"])
            for e in of_type(ask("events", tmp_path / "t"), "event", provider=RUNDOWN, id=144)
        ]
        return {
            (
                struct.unpack_from("<QII", payload, 16),
                ".".join(payload[36:].decode("utf-16-le", "ignore").split("\0")[:2]).lstrip("."),
            )
            for payload in payloads
        }

    target = start_target(runtime, QUIET)
    target.do("generic")
    methods_of(target.pid)
    ours, expected = methods_of(target.pid), theirs()

    assert {((m["address"], m["size"], m["token"]), m["name"]) for m in ours} == expected
    assert any(m["type_arguments"] == ["System.__Canon"] for m in of_type(ours, "method", code="r2r", generic=True))
    assert of_type(ours, "method", name="Workloads.Emitted.Generic", code="jit")[0]["module"].endswith("/Workload.dll")


def test_100000_methods_through_a_small_ring_lose_none():
    target = start_target()
    target.do("many 100000")
    names = {method["name"].split(".")[-1] for method in methods_of(target.pid, "--ring-size", "128K")}

    assert names >= {f"Many{index}" for index in range(100_000)}


def test_turning_the_provider_on_gives_a_rundown_to_that_trace_alone_through_the_filter():
    target = start_target()
    asking, other = start_trace(target, "--events"), start_trace(target, "--events")
    trace_id = next(
        line["trace"] for line in parse(succeed("status", "--json")) if line.get("loader_pid") == asking.pid
    )
    succeed("enable", "rundown:loader", "--trace", trace_id)
    asking.wait_for("event", name="DCEndComplete")
    names = {event["name"] for event in of_type(asking.interrupt(), "event", provider=RUNDOWN)}

    assert (
        "ModuleDCEnd" in names and "MethodDCEndVerbose" not in names and only(asking.lines, "summary")["filtered"] > 100
    )
    assert not of_type(other.interrupt(), "event", provider=RUNDOWN) and only(other.lines, "summary")["complete"]


def test_a_stopped_loader_gets_an_incomplete_rundown_and_the_target_goes_on():
    target = start_target()
    target.do("many 30000")
    trace = start_trace(target, "--providers", "rundown", "--ring-size", "128K")
    trace.signal(signal.SIGSTOP)
    start_trace(target).interrupt()  # is served only once the library has given up on the first
    trace.signal(signal.SIGCONT)
    summary = only(trace.interrupt(), "summary")

    assert (summary["rundown"], summary["complete"]) == ("incomplete", False)
    assert len(methods_of(target.pid)) > 30000


def test_without_the_diagnostics_socket_it_says_so_and_leaves_the_old_perf_map():
    target = Child([GCTRACE, "load", "--", *workload("stdin")], {"DOTNET_EnableDiagnostics_IPC": "0"})
    target.do("nothing")
    with open(f"/tmp/perf-{target.pid}.map", "w") as old:
        result = gctrace("rundown", "--perf-map", "-p", target.pid)
        assert os.path.samestat(os.stat(old.name), os.stat(old.fileno()))
        os.unlink(old.name)

    assert result.returncode == 1 and "diagnostics socket" in result.stderr


def test_the_perf_map_has_what_the_runtimes_own_has(tmp_path):
    target = start_target(env={**QUIET, "DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(tmp_path)})
    path = f"/tmp/perf-{target.pid}.map"
    os.symlink(tmp_path / "victim", path)
    succeed("rundown", "-p", target.pid, "--perf-map")
    ours = {tuple(int(number, 16) for number in line.split()[:2]): line.split(" ", 2)[2] for line in open(path)}
    os.unlink(path)
    target.wait()
    line = next(line for line in open(tmp_path / f"perf-{target.pid}.map") if "Program::Converse" in line)

    assert ours[tuple(int(number, 16) for number in line.split()[:2])] == "Workloads.Program.Converse\n"
    assert not (tmp_path / "victim").exists()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_nested_generic_method_is_as_reflection_says(runtime):
    def plain(described):
        return {
            "module": described["module"],
            "token": described["token"],
            "arguments": list(map(plain, described["arguments"])),
        }

    lines = parse(succeed("rundown", "--json", "--", *workload("generic", runtime=runtime)))
    expected = only(lines, "reflection")
    (method,) = [m for m in of_type(lines, "method") if m["name"].endswith("+Inner[System.Double].Pair")]

    assert (method["module"], method["token"], method["generic"]) == (expected["module"], expected["token"], True)
    assert (
        list(map(plain, method["type_argument_details"])) == expected["arguments"]
        and plain(method["owner"]) == expected["owner"]
    )
    assert method["type_arguments"][1] == "System.DayOfWeek"


def assert_the_image_reader_agrees_with_the_rundown(pid):
    """The first, last and middle bytes of each precompiled method must name it. Returns those methods."""
    methods = of_type(methods_of(pid), "method", code="r2r")
    addresses = [m["address"] + offset for m in methods for offset in (0, m["size"] // 2, m["size"] - 1)]
    named = parse(run([BUILD / "tests/name-addresses", pid], input="".join(f"{a:x}\n" for a in addresses)).stdout)
    wrong = [
        (method["name"], found)
        for index, found in enumerate(named)
        for method in [methods[index // 3]]
        if (f"{found.get('owner')}.{found.get('name')}", found.get("address"), found.get("token"))
        != (method["name"], method["address"], method["token"])
    ]

    assert (len(wrong), wrong[:9:3], len(named)) == (0, [], len(addresses))
    return methods


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_the_image_reader_alone_names_each_precompiled_method_of_the_compiler(runtime, tmp_path):
    """The compiler is held after Main."""
    held = Child(compiler(tmp_path, runtime), {"DOTNET_STARTUP_HOOKS": str(workload()[1]), "WORKLOAD_HOLD": "1"})
    held.send("go")
    eventually(lambda: held.errors)
    methods = assert_the_image_reader_agrees_with_the_rundown(held.pid)

    assert len(methods) > 5000 and sum(m["generic"] for m in methods) > 500
    assert any("Microsoft.CodeAnalysis.CSharp" in m["name"] for m in methods)


def start_with_little_room(runtime, room_bytes):
    """Its rundown takes over 40 MB."""
    cgroup = Cgroup("memory")
    target = start_target(runtime, prefix=cgroup.prefix())
    target.do("Emitted.LongNames 6000")
    cgroup.set_memory_limit(cgroup.unreclaimable_bytes() + room_bytes)
    return target


@pytest.mark.parametrize("runtime, room_bytes", [(8, 20_000_000), (10, 20_000_000), (10, 8_000_000)])
def test_a_rundown_does_not_take_a_process_over_its_memory_limit(runtime, room_bytes):
    target = start_with_little_room(runtime, room_bytes)
    result = gctrace("rundown", "--json", "-p", target.pid)
    target.do("nothing")

    assert result.returncode == 1 and "does not fit under its memory limit" in result.stderr
    assert bool(of_type(parse(result.stdout), "method")) == (room_bytes > 10_000_000)
    assert only(parse(result.stdout), "summary")["rundown"] == "no-room" and target.wait() == 0


def test_nor_does_the_rundown_that_bpftrace_asks_for():
    target = start_with_little_room(10, 20_000_000)
    succeed("load", "-p", target.pid)
    probe = f'usdt:{LIBRARY}:dotnet:method_rundown /pid == {target.pid}/ {{ printf("method\\n"); exit(); }}'

    assert "method" in run(["timeout", PATIENCE, "bpftrace", "-p", target.pid, "-e", probe]).stdout
    start_trace(target).interrupt()  # is served only after the rundown
    assert target.wait() == 0
