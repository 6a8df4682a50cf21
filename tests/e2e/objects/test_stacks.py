"""Stacks are whole, and their frames have names, wherever the code comes from."""

import shutil
import signal
import struct
from collections import Counter

import pytest

from harness import (
    BUILD,
    DOTNET,
    MUSL_DOTNET,
    RUNTIMES,
    UNTIERED,
    WORKLOAD,
    Child,
    dotnet,
    dotnet_trace,
    eventually,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    start_web,
    succeed,
    workload,
)
from nettrace6 import Writer, block, sized, varint
from oracle import ask
from test_alloc import RUNTIME, start_alloc
from test_rundown import assert_the_image_reader_agrees_with_the_rundown

CALLERS = [f"Workloads.Callers.{name}" for name in ("Bottom", "Small", "Smaller", "Loop", "Outer")]
OWNERS = {"plain": "Workloads.Callers.Through", "loaded": "Workloads.Callers.Through"}
OWNERS |= {"dynamic": "dynamicClass.dynamic", "emitted": "Made.Maker.emitted"}


def late_stacks(lines):
    threads = [gc["late_thread"] for gc in of_type(lines, "gc") if gc["late_thread"]]
    return [thread["stack"] for thread in threads if thread["stack"][:1] == ["Workloads.Callers.Hold"]]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_no_caller_vanishes_above_a_replaced_loop_or_a_frameless_method(runtime):
    lines = parse(succeed("alloc", "--json", "--", *workload("Callers.Allocate", runtime=runtime)))
    (site,) = of_type(lines, "alloc", type_name="System.UInt16[]")

    assert site["stack"][:6] == [*CALLERS, "Workloads.Callers.Allocate"]
    assert site["stack"][-1] == "Workloads.Program.Main"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_stacks_are_whole_while_an_exception_is_on_its_way(runtime):
    """The runtime then calls managed code from deep in its own, and after a fault from a frame that it made up."""
    lines = parse(succeed("alloc", "--sampling", "tick", "--json", "--", *workload("Callers.Catch", runtime=runtime)))
    paths = {("ReadsAtOnce", "Reads", "Catch"), ("Reads", "Catch"), ("Catch",)}

    def paths_of(sites):
        return {tuple(name.split(".")[-1] for name in site["stack"] if ".Callers" in name) for site in sites}

    thrown = [site for site in of_type(lines, "alloc") if site["type_name"].endswith("Exception")]
    assert set() < paths_of(thrown) <= paths <= paths_of(of_type(lines, "alloc"))
    assert [site for site in of_type(lines, "alloc") if "[unknown]" in site["stack"]] == []


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_stacks_go_on_above_native_code_without_frame_pointers(runtime):
    command = workload("broken", runtime=runtime)
    lines = parse(succeed("alloc", "--json", "--", *command, env={"LD_LIBRARY_PATH": str(BUILD / "tests")}))
    stacks = {" ".join(name.split(".")[-1] for name in site["stack"]) for site in of_type(lines, "alloc")}
    above = {stack.partition(" Callback ")[2] for stack in stacks if "Callback" in stack.split()}
    stub = "IL_STUB_PInvoke" if runtime < 11 else "call_without_frame"

    assert above == {"UnderBrokenChain Run Main", f"{stub} UnderBrokenChain Run Main"}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_late_threads_stack_is_whole_and_named_without_a_rundown(runtime, tmp_path):
    """Once the diagnostics socket is gone, there can be none."""
    target = start_target(runtime, {"TMPDIR": str(tmp_path)})
    trace = start_trace(target)
    next(tmp_path.glob("dotnet-diagnostic-*")).unlink()
    for kind in OWNERS:
        target.do(f"Callers.Late {kind}")
    stacks = late_stacks(trace.interrupt())

    assert [stack[1:7] for stack in stacks] == [[*CALLERS, name] for name in OWNERS.values()]
    assert all("[unknown]" not in stack and "<Late>" in stack[7] for stack in stacks)


def test_a_late_threads_stack_passes_musl_which_has_no_call_frame_information():
    target = Child([MUSL_DOTNET, WORKLOAD, "stdin"])
    target.do("nothing")
    trace = start_trace(target)
    target.do("Callers.Late plain")

    assert [stack[1:7] for stack in late_stacks(trace.interrupt())] == [[*CALLERS, OWNERS["plain"]]]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_code_that_is_unloaded_before_it_is_asked_about_gets_no_other_name(runtime):
    target = start_target(runtime)
    trace = start_trace(target)
    target.do("many 1")  # keeps the heap of dynamic code alive, so that a freed block is used again
    for rounds, commands in enumerate([["LateAndGone dynamic0", "Late dynamic1"], ["LateAndGone emitted"]], 2):
        trace.signal(signal.SIGSTOP)
        for command in commands:
            target.do(f"Callers.{command}")
        trace.signal(signal.SIGCONT)
        eventually(lambda: len(late_stacks(trace.lines)) == rounds)

    assert [stack[6] for stack in late_stacks(trace.interrupt())] == ["[unknown]", "dynamicClass.dynamic1", "[unknown]"]
    assert target.wait() == 0


def test_precompiled_code_of_a_single_file_application_has_names():
    program = DOTNET / "single-file/Bundled"
    sites = of_type(
        parse(succeed("alloc", "--json", "--", program, "named Late", env=UNTIERED)), "alloc", type_name="Late"
    )
    target = Child([program, "generic", "stdin"])
    target.do("nothing")
    methods = assert_the_image_reader_agrees_with_the_rundown(target.pid)

    assert any("System.RuntimeType" in site["stack"][0] for site in sites)
    assert all("[unknown]" not in site["stack"] for site in sites)
    assert len(methods) > 1000 and any("System.Text.Json" in method["name"] for method in methods)


def test_precompiled_code_of_a_composite_image_has_names(tmp_path):
    """Of two assemblies, so that the workload is not the first."""
    crossgen = next(DOTNET.glob("packages/microsoft.netcore.app.crossgen2.*/*/tools/crossgen2"))
    references = [word for folder in DOTNET.glob("8/shared/*/*") for word in ("-r", folder / "*.dll")]
    inputs = [DOTNET / "Web/Web.dll", WORKLOAD]
    result = run([crossgen, "--composite", *inputs, *references, "-O", "-o", tmp_path / "Both.r2r.dll"])
    assert result.returncode == 0, result.stderr
    shutil.copy(WORKLOAD.with_suffix(".runtimeconfig.json"), tmp_path)
    command = [dotnet(8), tmp_path / WORKLOAD.name]
    sites = of_type(parse(succeed("alloc", "--json", "--", *command, "shares 10")), "alloc", type_name="Most")
    target = Child([*command, "generic", "shapes", "stdin"])
    target.do("nothing")
    own = [m for m in assert_the_image_reader_agrees_with_the_rundown(target.pid) if "Workloads." in m["name"]]

    assert {tuple(site["stack"][:2]) for site in sites} == {("Workloads.Sites.MakeMost", "Workloads.Sites.Shares")}
    assert len(own) > 20 and any(method["generic"] for method in own)


def test_a_file_of_collect_linux_names_frames_by_its_symbols(tmp_path):
    """That tool needs a kernel with user_events. It takes its events from the perf map and mappings used here."""

    def event(provider, id, payload, version=0):
        header = {"keywords": 1, "level": 4, "pid": 7, "tid": 7, "ms": len(events)}
        events.append({"provider": provider, "id": id, "version": version, "payload": payload.hex(), **header})

    def describe(id, numbers, name):
        event("Universal.System", id, b"".join(map(varint, numbers)) + sized(name.encode()) + varint(0) * (id == 3))

    def code(words):
        return next(start for start, _, name in symbols if words in name) + 5

    succeed("run", "--no-stacks", "-o", tmp_path / "gc", "--", *workload("collect 0 1"))
    target = start_target(env={"DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapJitDumpPath": str(tmp_path)})
    target.do("generic")
    mappings = [line.split(maxsplit=5) for line in open(f"/proc/{target.pid}/maps") if " r-x" in line]
    target.wait()
    rows = [line.rstrip().split(" ", 2) for line in open(tmp_path / f"perf-{target.pid}.map")]
    symbols = [(int(start, 16), int(size, 16), name) for start, size, name in rows]
    events, starts = [], {}
    for number, (bounds, *_, path) in enumerate(mappings):
        start, end = (int(bound, 16) for bound in bounds.split("-"))
        starts[path.strip().split("/")[-1]] = start
        describe(3, [number, start, end - 1, 0], path.strip())
    native, image = starts["libcoreclr.so"], starts["System.Private.CoreLib.dll"]
    symbols += [(native, 64, "WKS::gc_heap::fire(int)"), (image, 64, "void [S.P.CoreLib]System.GC::Collect(int32)")]
    for number, (start, size, name) in enumerate(symbols):
        describe(4, [number, 0, start, start + size], name)
    stack = [0xFFFFFFFF81000010, native + 5, image + 5, code("::Pair"), image + 999, code("Program::Main"), native + 99]
    tick = struct.pack("<IIHQQ", 100_000, 0, 0, 100_000, 1) + "Order\0".encode("utf-16-le") + bytes(20)
    event(RUNTIME, 10, tick, version=4)
    event(RUNTIME, 35, struct.pack("<IH", 1, 0))
    for gc in of_type(ask("events", tmp_path / "gc"), "event", provider=RUNTIME):
        if gc["id"] != 35:
            event(RUNTIME, gc["id"], bytes.fromhex(gc["payload"]), gc["version"])
    path = Writer().write(events, tmp_path / "t.nettrace")
    blocks = (block(5, struct.pack(f"<III{len(s)}Q", 1, 1, 8 * len(s), *s)) for s in ([0x0706050403020100], stack))
    path.write_bytes(path.read_bytes().replace(*blocks))
    lines = parse(succeed("alloc", path, "--json"))
    pair = "Workloads.Emitted+Outer`1+Inner[System.Double].Pair"

    assert only(lines, "alloc")["stack"] == ["System.GC.Collect", pair, "[unknown]", "Workloads.Program.Main"]
    assert f" 1  {pair}" in succeed("report", path)


@pytest.mark.statistical
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_services_stacks_are_those_that_dotnet_trace_takes(runtime, tmp_path):
    """Both see the same ticks, while the code goes from precompiled to optimised. The runtime stops at 100 frames."""

    def samples(lines):
        counts = Counter()
        for site in of_type(lines, "alloc"):
            counts[(site["type_name"], *site["stack"][:100])] += site["samples"]
        return counts

    service, address = start_web(runtime)
    trace = start_alloc(service.pid)
    other = Child(dotnet_trace("collect", "-p", service.pid, "--providers", f"{RUNTIME}:0x19:5", "-o", tmp_path / "t"))
    eventually(lambda: (tmp_path / "t").exists() and (tmp_path / "t").stat().st_size)
    while (tmp_path / "t").stat().st_size < 8_000_000:
        for page in ("orders", "reports/2020", "failures"):
            assert " requests in " in run(["wrk", "-t1", "-c8", "-d2s", f"{address}/{page}"]).stdout
    other.interrupt()
    ours, theirs = samples(trace.interrupt()), samples(parse(succeed("alloc", tmp_path / "t", "--json")))
    share = (ours & theirs).total() / max(ours.total(), theirs.total())
    print(f".NET {runtime}: {share:.2%} of {theirs.total()} samples with {len(theirs)} stacks")

    assert theirs.total() > 2000 and share >= 0.99, ((theirs - ours).most_common(2), (ours - theirs).most_common(2))
