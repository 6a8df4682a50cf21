"""gctrace alloc --native, on leaks whose size is known."""

import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from accounts import MB, OTHER_ALLOCATORS
from harness import (
    GCTRACE,
    LEAKS,
    MAIN_RUNTIMES,
    MUSL_DOTNET,
    WORKLOAD,
    Child,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    succeed,
    workload,
)
from natives import call, is_unhooked, malloc_used_bytes, start_native, start_stress

LEAKER = "Workloads.Natives.LeakOne"
# How often each is leaked, and the library that then calls the allocator.
KINDS = {
    "hglobal": (12_000, None),
    "nativememory": (30_000, None),
    "openssl": (70_000, "libcrypto"),
    "brotli": (1500, "libSystem.IO.Compression.Native"),
    "sqlite": (30_000, "libsqlite3"),
    "mmap": (1500, "libc.so"),
}
FUNCTIONS = "malloc calloc realloc aligned_alloc memalign posix_memalign valloc mmap".split()


def bytes_with(lines, frame, **fields):
    return sum(s["bytes"] for s in of_type(lines, "alloc", **fields) if any(frame in name for name in s["stack"]))


def start_other(allocator):
    if allocator == "musl":
        return Child([MUSL_DOTNET, WORKLOAD, "stdin"])
    return start_target(env={"LD_PRELOAD": f"lib{allocator}.so.2"} if allocator != "glibc" else {})


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.glibc] * (kind != "mmap")) for kind in KINDS])
def test_the_leaking_method_has_the_live_bytes(kind, runtime):
    """The calls have been bound and optimised before the trace begins."""
    count, library = KINDS[kind]
    target = start_target(runtime, {"DOTNET_GCgen0size": "100000"})  # or the finalizer queue grows by megabytes
    for _ in range(3):
        target.do(f"Natives.Leak {kind} 100")
        target.do("sleep 150")
    trace = start_native(target, "--live")
    before = kind == "mmap" or malloc_used_bytes(target)
    target.do(f"Natives.Leak {kind} {count}")
    truth = count * 65536 if kind == "mmap" else malloc_used_bytes(target) - before
    lines = trace.interrupt()
    total = only(lines, "native")["alive_bytes"]
    sites = [site for site in of_type(lines, "alloc") if LEAKER in site["stack"]]

    assert only(lines, "summary")["lost"] == 0 and total == sum(site["bytes"] for site in of_type(lines, "alloc"))
    assert only(lines, "alloc_method", name=LEAKER)["inclusive_bytes"] > 0.9 * total
    assert bytes_with(lines, "Natives.Borrow") < 0.02 * total
    assert total == pytest.approx(truth, rel=0.1)
    # From .NET 11 on the stub of a P/Invoke is a method of that name.
    taker = "sqlite3_prepare_v2" if kind == "sqlite" and runtime >= 11 else "Take"
    assert of_type(lines, "alloc_method")[0]["name"] == f"Workloads.Natives.{taker}"
    assert sites[0]["stack"][-1] == "Workloads.Program.Main" and sites[0]["heap"] == "native"
    assert library is None or sites[0]["stack"][0].startswith(library)


@pytest.mark.parametrize("allocator", ["glibc", *OTHER_ALLOCATORS])
def test_each_function_of_a_library_that_is_loaded_later(allocator):
    target = start_other(allocator)
    trace = start_native(target, "--live")
    for name in [*FUNCTIONS, "strdup", "large_malloc", "parts"]:
        call(target, f"leak_by_{name}", 80 * MB)
    call(target, "_ZN4Shop4Cart3AddEm", 80 * MB)
    call(target, "free_on_another_thread", 200 * MB)
    lines = trace.interrupt()

    def assert_has_80_mb(function, **fields):
        """A loader that falls behind, as under emulation, gets fewer samples, whose sum then has a larger error."""
        sites = [s for s in of_type(lines, "alloc", **fields) if f"libleaks.so!{function}" in s["stack"]]
        error = sum(site["samples"] for site in sites) ** -0.5
        assert sum(site["bytes"] for site in sites) == pytest.approx(80 * MB, rel=max(0.1, 5 * error)), function

    for name in FUNCTIONS:
        assert_has_80_mb(f"leak_by_{name}", type_name=name)
    for name in ("strdup", "large_malloc", "parts"):
        assert_has_80_mb(f"leak_by_{name}")
    assert_has_80_mb("Shop::Cart::Add(unsigned long)", type_name="new")
    assert bytes_with(lines, "free_on_another_thread") < MB
    assert bytes_with(lines, "Workloads.Natives.Call") == pytest.approx(12 * 80 * MB, rel=0.03)


def test_under_musl_calls_within_the_allocator_count_once():
    """It has no call frame information, its calloc calls malloc, and its malloc maps memory all the time."""
    target = start_other("musl")
    target.do("nothing")
    trace = start_native(target)
    target.do("Natives.Leak nativememory 10000")
    target.do("Natives.Leak mmap 1000")
    lines = trace.interrupt()
    by_calloc = sum(site["bytes"] for site in of_type(lines, "alloc", type_name="calloc"))

    assert only(lines, "native")["allocated_bytes"] == pytest.approx(4 * (10_000 * 3000 + 1000 * 65536), rel=0.1)
    # A busy machine leaves so few samples of these that their sum can be off by an eighth.
    assert by_calloc == pytest.approx(4 * 10_000 * 3000, rel=0.25)
    assert bytes_with(lines, "Natives.Take", type_name="calloc") > 0.9 * by_calloc
    assert bytes_with(lines, "Natives.LeakOne", type_name="mmap") == pytest.approx(1000 * 65536, rel=0.1)
    assert of_type(lines, "alloc_method")[0]["own_bytes"] > 0.9 * only(lines, "native")["allocated_bytes"]


@pytest.mark.glibc  # which uses the address again at once
def test_a_block_that_a_pinvoke_frees_is_no_leak():
    target = start_target()
    trace = start_native(target, "--live")
    target.do("Natives.FreeDirectly 2000")
    native = only(trace.interrupt(), "native")

    assert native["allocated_bytes"] > 90 * MB and native["alive_bytes"] < 5 * MB


def test_a_leak_is_older_than_a_working_set():
    target = start_target()
    trace = start_native(target, "--live")
    for command in ("Natives.WorkingSet 100", "Natives.Leak hglobal 1000", "sleep 2000"):
        target.do(command)
    lines = trace.interrupt()
    leak = only(lines, "alloc_method", name="Workloads.Natives.Take")
    held = only(lines, "alloc_method", name="Workloads.Natives.WorkingSet (lambda 0)")

    assert 2e9 <= leak["mean_age_ns"] <= leak["max_age_ns"] <= only(lines, "native")["duration_ns"]
    assert held["own_bytes"] > 5 * MB and held["mean_age_ns"] < leak["mean_age_ns"] / 2


def test_a_private_allocator_shows_as_unexplained(tmp_path):
    target = start_target()
    trace = start_native(target, "--live", "-o", tmp_path / "t")
    trace.wait_for("memory")
    call(target, "leak_by_calloc", 100 * MB)
    call(target, "leak_privately", 200 * MB)
    native = only(trace.interrupt(), "native")

    assert native["grown_bytes"] == pytest.approx(300 * MB, rel=0.05)
    assert native["explained_bytes"] == pytest.approx(100 * MB, rel=0.1)
    assert re.search(r"explain 3\d%\n  Unexplained (19|20|21)\d MB", succeed("alloc", "--live", tmp_path / "t"))


def test_a_launched_command_and_every_output(tmp_path):
    """The process has gone before the last of its samples are read."""
    files = {option: tmp_path / option.strip("-") for option in ("--folded", "--pprof", "--html", "-o")}
    options = [word for pair in files.items() for word in pair]
    command = workload(f"Natives.Call {LEAKS} leak_by_calloc {50 * MB} 0")
    lines = parse(succeed("alloc", "--native", "--live", "--json", *options, "--", *command))
    replayed = parse(succeed("alloc", "--live", "--json", files["-o"]))
    site = of_type(lines, "alloc")[0]
    pprof = run(["go", "tool", "pprof", "-raw", files["--pprof"]], {"HOME": str(tmp_path)}).stdout

    assert site["stack"][:2] == ["libleaks.so!leak_by_calloc", "Workloads.Natives.Call"]
    assert of_type(lines, "alloc_method")[0]["lines"][0]["file"].endswith("/Natives.cs")
    for kind in ("alloc", "alloc_method", "native"):
        assert of_type(replayed, kind) == of_type(lines, kind)
    assert f"{';'.join(site['stack'][::-1])};calloc {site['bytes']}\n" in files["--folded"].read_text()
    assert "libleaks.so!leak_by_calloc" in files["--html"].read_text()
    assert f"{LEAKS} {build_id(LEAKS)}" in pprof and re.search(r"Workloads.Natives.Call /\S+/Natives.cs:\d+", pprof)
    assert "By the function that was called" in succeed("report", files["-o"])


def build_id(library):
    return re.search(r"Build ID: (\w+)", run(["readelf", "-n", library]).stdout)[1]


def test_a_capture_has_nothing_of_what_the_stacks_held(tmp_path):
    """leak_by_strdup has thousands of ones on its stack."""
    command = workload(f"Natives.Call {LEAKS} leak_by_strdup {10 * MB} 0")
    lines = parse(succeed("alloc", "--native", "--json", "-o", tmp_path / "t", "--", *command))

    assert bytes_with(lines, "leak_by_strdup") > 5 * MB and b"\1" * 64 not in (tmp_path / "t").read_bytes()


@pytest.mark.parametrize("debug_file", [None, "libleaks.so.dbg", "linked.debug", "of-another-build"])
def test_a_stripped_library_is_named_by_its_debug_file_or_else_by_offsets(debug_file, tmp_path):
    library = tmp_path / LEAKS.name
    assert not run(["objcopy", "--only-keep-debug", LEAKS, tmp_path / "linked.debug"]).stderr
    assert not run(["objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/linked.debug", LEAKS, library]).stderr
    (tmp_path / "linked.debug").rename(tmp_path / (debug_file or "elsewhere"))
    if debug_file == "of-another-build":
        shutil.copy(GCTRACE, tmp_path / "linked.debug")
    command = workload(f"Natives.Call {library} leak_unexported {10 * MB} 0")
    lines = parse(succeed("alloc", "--native", "--json", "-o", tmp_path / "t", "--", *command))
    inner, outer = next(site["stack"][:2] for site in of_type(lines, "alloc") if "libleaks" in site["stack"][0])

    assert (
        outer == "libleaks.so!leak_unexported" and build_id(LEAKS).encode("utf-16-le") in (tmp_path / "t").read_bytes()
    )
    if debug_file in ("libleaks.so.dbg", "linked.debug"):
        assert inner == "libleaks.so!leak_in_static"
    else:
        assert run(["addr2line", "-f", "-e", LEAKS, inner.split("+")[1]]).stdout.startswith("leak_in_static\n")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_hooks_are_there_only_while_they_are_asked_for(ending):
    def protections():
        rows = [line.split() for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()]
        return [row[:2] for row in rows if row[-1].endswith(("libleaks.so", "libc.so.6"))]

    target = start_target()
    assert is_unhooked(target)
    before = protections()
    succeed("alloc", "-d", "100ms", "-p", target.pid)
    assert is_unhooked(target)
    first, second = start_native(target), start_native(target, "--live")
    first.signal(ending)
    first.wait()
    target.do("sleep 200")
    call(target, "leak_by_calloc", 80 * MB)
    assert not is_unhooked(target) and protections() == before
    second.signal(ending)
    second.wait()

    assert ending == signal.SIGKILL or bytes_with(second.lines, "leak_by_calloc") == pytest.approx(80 * MB, rel=0.1)
    eventually(lambda: is_unhooked(target))
    assert protections() == before and target.wait() == 0


def test_a_process_that_forks_and_unloads_libraries_is_unharmed(tmp_path):
    """`make soak-native` does this thousands of times."""
    target = start_stress(10, tmp_path)
    for ending in (signal.SIGINT, signal.SIGKILL) * 2:
        trace = start_native(target, "--live")
        goal = call(target, "stress_rounds") + 300
        eventually(lambda: call(target, "stress_rounds") > goal)
        trace.signal(ending)
        assert trace.wait() in (0, -signal.SIGKILL)

    eventually(lambda: is_unhooked(target))
    assert not target.errors


@pytest.mark.glibc  # musl unmaps at each of these frees, and every unmapping is sent
def test_a_busy_site_loses_nothing_while_the_loader_is_stopped():
    target = start_target()
    trace = start_native(target)
    trace.signal(signal.SIGSTOP)
    for size in (10_000, 40_000, 100_000):
        call(target, "time_malloc_and_free", size, 3_000_000)
    trace.signal(signal.SIGCONT)
    lines = trace.interrupt()

    assert only(lines, "summary")["lost"] == 0 and 0 < only(lines, "native")["allocated_bytes"]


def test_options_that_do_not_go_together(tmp_path):
    succeed("alloc", "-o", tmp_path / "t", "--", *workload("shares 10"))

    assert "leave one of them out" in gctrace("alloc", "--native", "--sampling", "random").stderr
    assert "leave one of them out" in gctrace("alloc", "--native", "--heap", "large").stderr
    result = gctrace("alloc", "--native", tmp_path / "t")
    assert result.returncode == 1 and "has no samples of native allocations" in result.stderr


@pytest.mark.statistical
def test_the_leaked_bytes_by_stack_are_heaptracks(tmp_path):
    def by_function(rows):
        sums = Counter()
        for stack, size in rows:
            if "leak_pattern" in stack:
                sums[re.search(r"leak_by_\w+|Shop::Cart::Add|free_on_another_thread", stack)[0]] += size
        return +sums

    command = workload(f"Natives.Call {LEAKS} leak_pattern {1000 * MB} 0")
    assert run(["heaptrack", "-o", tmp_path / "theirs", *command]).returncode == 0
    options = ["--flamegraph-cost-type", "leaked", "-F", tmp_path / "folded"]
    assert run(["heaptrack_print", "-f", *tmp_path.glob("theirs.*"), *options]).returncode == 0
    folded = [line.rsplit(" ", 1) for line in (tmp_path / "folded").read_text().splitlines()]
    theirs = by_function((stack, int(size)) for stack, size in folded)
    lines = parse(succeed("alloc", "--native", "--live", "--json", "--", *command))
    ours = by_function((";".join(site["stack"]), site["bytes"]) for site in of_type(lines, "alloc"))
    print({name: f"{ours[name] / theirs[name]:.3f}" for name in theirs})

    assert len(theirs) >= 5
    assert all(ours[name] == pytest.approx(theirs[name], rel=0.1, abs=MB) for name in ours | theirs), (ours, theirs)
