"""gctrace beside the other tools that a process may have."""

import signal

import pytest

from harness import (
    BUILD,
    GCTRACE,
    LIBRARY,
    RUNTIMES,
    Child,
    collection_counts,
    counted_between,
    dotnet_gcdump,
    dotnet_trace,
    eventually,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)

MAIN_PROFILER = {
    "CORECLR_ENABLE_PROFILING": "1",
    "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
    "CORECLR_PROFILER_PATH": str(BUILD / "tests/main-profiler.so"),
}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_launch_beside_a_main_profiler(runtime):
    lines = parse(succeed("run", "--json", "--", *workload("collect 2 9", runtime=runtime), env=MAIN_PROFILER))

    assert only(lines, "profiler")["collections"] == only(lines, "summary")["gcs"] == 9


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_attach_beside_a_main_profiler(runtime):
    target = start_target(runtime, MAIN_PROFILER)
    trace = start_trace(target)
    target.do("collect 2 9")

    assert target.wait() == 0 and trace.wait() == 0
    assert only(target.lines, "profiler")["collections"] == only(trace.lines, "summary")["gcs"] == 9


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_beside_dotnet_trace_with_its_sampling_suspensions(runtime, tmp_path):
    target = start_target(runtime)
    other = Child(
        dotnet_trace(
            "collect",
            "-p",
            target.pid,
            "-o",
            tmp_path / "theirs.nettrace",
            "--providers",
            "Microsoft-Windows-DotNETRuntime:1:5,Microsoft-DotNETCore-SampleProfiler",
        )
    )
    eventually(lambda: target.do("nothing")["events_on"])
    before = target.do("collect 2 1")
    trace = start_trace(target, "--events")
    target.do("mixed 20 2")
    other.signal(signal.SIGINT)
    assert other.wait() == 0
    target.do("mixed 20 2")
    after = target.do("collect 2 1")
    lines = trace.interrupt()

    assert any(event["fields"]["Reason"] == 0 for event in of_type(lines, "event", name="GCSuspendEEBegin"))
    assert collection_counts(of_type(lines, "gc")) == counted_between(before, after)
    assert not of_type(lines, "event", level=5)
    assert "System.Byte[]".encode("utf-16-le") in (tmp_path / "theirs.nettrace").read_bytes()


@pytest.mark.parametrize("first", ["gctrace", "the other"])
def test_another_tools_keywords_go_off_when_it_has_left(first):
    """While the keyword of random sampling is on, the runtime makes no ticks."""

    def ticks():
        seen = len(of_type(trace.lines, "event", name="GCAllocationTick"))
        target.do("allocate 5")
        trace.wait_for("gc", number=target.do("collect 0 1")["counts"][0])
        return len(of_type(trace.lines, "event", name="GCAllocationTick")) - seen

    target = start_target()
    verbose = ["--events", "--providers", "runtime:gc:5"]
    trace = start_trace(target, *verbose) if first == "gctrace" else None
    providers = "Microsoft-Windows-DotNETRuntime:0x80000000000:4"
    other = Child(dotnet_trace("collect", "-p", target.pid, "-o", "/dev/null", "--providers", providers))
    eventually(lambda: target.do("nothing")["events_on"])
    trace = trace or start_trace(target, *verbose)
    eventually(lambda: not ticks())
    other.signal(signal.SIGKILL)

    eventually(ticks)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_dump_of_dotnet_gcdump_has_its_type_names(runtime):
    target = start_target(runtime)
    target.do("shapes")
    start_trace(target)

    for _ in range(2):
        assert "Workloads.Shapes.Link" in run(dotnet_gcdump("report", "-p", target.pid)).stdout
    assert runtime < 10 or target.do("nothing")["counts"][2] == 2  # before, the end of a dump forces a GC too


def test_a_launch_inside_a_launch_loads_the_library_once(tmp_path):
    inner = [GCTRACE, "run", "--json", "--log", tmp_path / "inner", "--", *workload("collect 2 4")]
    succeed("run", "--log", tmp_path / "outer", "--", *inner)

    assert only(parse((tmp_path / "inner").read_text()), "summary")["gcs"] == 4


def test_the_library_loads_under_musl():
    result = run([BUILD / "tests/musl-dlopen", LIBRARY])

    assert result.returncode == 0, result.stderr
    assert "NEEDED" not in run(["readelf", "-d", LIBRARY]).stdout
