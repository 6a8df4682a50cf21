"""Each part of the account, against planted loads, the kernel's count, and what the GC and malloc say of themselves."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from accounts import (
    MB,
    OTHER_ALLOCATORS,
    PARTS,
    PARTS_WITHOUT_MALLOC,
    account,
    assert_adds_up,
    assert_rose,
    status_bytes,
)
from harness import (
    DOTNET,
    GC_MODES,
    MUSL_DOTNET,
    ON_MUSL,
    RUNTIMES,
    UNTIERED,
    USUAL,
    WORKLOAD,
    Child,
    eventually,
    gctrace,
    load_until,
    of_type,
    only,
    parse,
    start_target,
    start_web,
    succeed,
    web_counters,
)
from agents import fetch
from machine import APP, bind, tmpfs

SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}
# DATAS needs regions.
KINDS = {**GC_MODES, **{f"{mode}-segments": GC_MODES[mode] | SEGMENTS for mode in ("workstation", "server")}}
CGROUPS = {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]}
IN_CI = {(8, "server-segments"), (9, "workstation"), (USUAL, "datas")}


@pytest.fixture(scope="session")
def files(public):
    """A native library and a plain file of 300 MB each."""
    folder = public / "files"
    folder.mkdir()
    source = ".section .rodata\n.globl table\ntable: .space 300000000\n"
    subprocess.run(
        ["cc", "-shared", "-Wl,-z,noexecstack", "-x", "assembler", "-", "-o", folder / "libtable.so"],
        input=source.encode(),
        check=True,
    )
    with open(folder / "data", "wb") as data:
        data.truncate(300 * MB)
    return folder


@pytest.mark.parametrize(
    "runtime, kind",
    [
        pytest.param(runtime, kind, marks=[] if (runtime, kind) in IN_CI else pytest.mark.statistical)
        for runtime in RUNTIMES
        for kind in KINDS
    ],
)
@pytest.mark.glibc
def test_each_part_rises_by_what_is_put_into_it(machine, image, files, runtime, kind):
    # The GC takes ever longer to find room for a handle.
    handles = 30 if (runtime, kind) in IN_CI else 300
    loads = [
        ("gc_objects", 300, "Objects 300"),
        ("gc_free", 300, "Holes 300"),
        ("malloc_used", 300, "Malloc 300 8000"),
        ("malloc_used", 300, "Malloc 300 1000000"),
        ("malloc_free", 300, "Freed 300 6000 200 2"),
        ("code", 300, "LoaderHeap 300"),
        ("stacks", 300, "Stacks 300"),
        ("images", 300, "Library /data/libtable.so 300"),
        ("files", 300, "File /data/data 300"),
        ("anonymous", 300, "Map 300"),
        ("gc_bookkeeping", handles, f"Handles {handles}"),
    ]
    target = machine.container(
        image,
        APP,
        KINDS[kind] | UNTIERED,
        mounts=[tmpfs("/tmp"), CGROUPS, bind(DOTNET / str(runtime), "/opt/dotnet"), bind(files, "/data")],
        linux={"resources": {"memory": {"limit": 6 << 30}}},
    )
    assert target.do("Parts.Settle")["runtime"].startswith(f"{runtime}.")
    before = account(target.real_pid)
    for part, megabytes, load in loads:
        target.do(f"Parts.{load}")
        after = account(target.real_pid)
        assert_rose(before, after, part, megabytes)
        assert_adds_up(after, target.real_pid)
        before = after

    assert list(after["parts"]) == PARTS and after["limit_bytes"] == 6 << 30
    assert after["gc_limit_bytes"] == (6 << 30) * 3 // 4


@pytest.mark.parametrize(
    "load, part, megabytes",
    [
        pytest.param(
            "Freed 60 56 50 1", "malloc_free", 60, marks=pytest.mark.glibc
        ),  # these wait in the lists for small blocks
        pytest.param("Freed 100 200 50 3", "malloc_free", 100, marks=pytest.mark.glibc),
        pytest.param("Malloc 60 24", "malloc_used", 60, marks=pytest.mark.glibc),
        ("Untouched 200", "gc_objects", 0),
        ("MapZeroes 200", "anonymous", 0),
    ],
)
def test_loads_that_could_mislead(load, part, megabytes):
    target = start_target(env=UNTIERED)
    target.do("Parts.Settle")
    before = account(target.pid)
    target.do(f"Parts.{load}")
    after = account(target.pid)

    assert_adds_up(after, target.pid)
    if megabytes:
        assert_rose(before, after, part, megabytes)
    else:
        assert after["resident_bytes"] - before["resident_bytes"] < 15 * MB


@pytest.mark.glibc
def test_large_blocks_are_told_from_mappings_that_they_have_merged_with():
    target = start_target(env=UNTIERED)
    before = account(target.pid)
    for _ in range(5):
        target.do("Parts.Malloc 20 2000000")
        target.do("Parts.Map 10")
    after = account(target.pid)
    risen = [after["parts"][part] - before["parts"][part] for part in ("malloc_used", "anonymous")]

    assert after["mappings"] - before["mappings"] < 50
    assert risen == [pytest.approx(100 * MB, rel=0.03), pytest.approx(50 * MB, rel=0.03)]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_code_is_found_without_write_xor_execute(runtime):
    target = start_target(runtime, {"DOTNET_EnableWriteXorExecute": "0"})
    before = account(target.pid)
    target.do("Parts.LoaderHeap 60")

    assert_rose(before, account(target.pid), "code", 60)
    assert before["parts"]["anonymous"] < (1 + 2 * ON_MUSL) * MB and MB < before["parts"]["code"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_idle_process_answers_without_a_gc_and_without_events(runtime):
    target = start_target(runtime, GC_MODES["server"])
    fresh = account(target.pid)
    target.do("Parts.Objects 20")
    counters = target.do("sleep 300")
    memory, after = account(target.pid), target.do("nothing")
    objects = sum(generation["objects_bytes"] for generation in memory["generations"].values())

    assert (fresh["gc_number"], fresh["gc_age_ns"], fresh["parts"]["gc_objects"]) == (0, None, 0)
    assert after["counts"] == counters["counts"] and not after["events_on"]
    assert memory["gc_number"] == counters["counts"][0] and 0.3e9 <= memory["gc_age_ns"] < 120e9
    assert objects == counters["heap"] - counters["free"]
    assert f"as GC {memory['gc_number']} left them" in succeed("memory", "-p", target.pid)


def test_a_no_gc_region_is_neither_refused_nor_ended():
    target = start_target()
    target.do("Regions.Enter 50000000")

    assert account(target.pid)["gc_limit_bytes"] and target.do("Regions.Leave")


def test_a_large_budget_is_named():
    target = start_target(env={"DOTNET_GCgen0size": f"{120 << 20:x}"})
    target.do("allocate 600")
    lines = parse(succeed("memory", "--json", "-p", target.pid))
    memory = only(lines, "memory")

    assert memory["gen0_budget_bytes"] == 120 << 20 and memory["parts"]["gc_free"] > 120 * MB
    assert [finding["name"] for finding in of_type(lines, "finding")] == ["gc-budget"]


@pytest.mark.parametrize("runtime, mode", [(8, "server"), (USUAL, "datas")])
@pytest.mark.glibc
def test_a_service_under_load_agrees_with_the_gc_and_with_malloc(runtime, mode):
    service, address = start_web(runtime, GC_MODES[mode] | UNTIERED)
    for path in ("orders", "reports/2026"):
        load_until(f"{address}/{path}", lambda: True)
    load = Child(["wrk", "-t1", "-c16", "-d60s", f"{address}/reports/2026"])
    busy = account(service.pid)
    load.signal(signal.SIGINT)
    load.wait()

    def quiet_figures():
        """The runtime gives the JIT's memory back to malloc some time after a GC."""
        counters, before = web_counters(address), fetch(f"{address}/malloc")
        memory, after = account(service.pid), fetch(f"{address}/malloc")
        malloc, later = (only(parse(text), "malloc") for text in (before, after))
        in_use = [figures["heaps"] - figures["free"] + figures["large"] for figures in (malloc, later)]
        return abs(in_use[0] - in_use[1]) < 50_000 and (counters, malloc, memory)

    counters, malloc, memory = eventually(quiet_figures)
    committed = memory["committed_parts"]

    assert busy["parts"]["anonymous"] < busy["resident_bytes"] / 20
    assert_adds_up(memory, service.pid)
    assert memory["gc_number"] == counters["counts"][0]
    assert committed["gc_objects"] == counters["heap"] - counters["free"]
    assert committed["gc_objects"] + committed["gc_free"] == pytest.approx(counters["committed"], rel=0.02, abs=2 * MB)
    assert memory["arenas"] == malloc["arenas"]
    used = malloc["heaps"] - malloc["free"] + malloc["large"]
    assert committed["malloc_used"] == pytest.approx(used, rel=0.05)
    # A heap that has shrunk stays writable, and malloc no longer counts that.
    assert memory["parts"]["malloc_free"] - used / 20 <= malloc["free"] <= committed["malloc_free"] + used / 20


def outside_account(pid, reason):
    result = gctrace("memory", "--json", "-p", pid)

    assert result.returncode == 0 and "its heap is not split" in result.stderr and reason in result.stderr
    return only(parse(result.stdout), "memory")


def test_with_diagnostics_off_all_but_the_heap_is_split():
    target = start_target(env={"DOTNET_EnableDiagnostics": "0"})
    before = outside_account(target.pid, "DOTNET_EnableDiagnostics=0")
    target.do("Parts.Objects 60")
    after = outside_account(target.pid, "DOTNET_EnableDiagnostics=0")

    assert_rose(before, after, "gc_heap", 60)
    assert_adds_up(after, target.pid)
    assert list(after["parts"]) == ["gc_heap", *PARTS[2:]] and after["gc_number"] is None
    assert "Not split: the GC could not be asked" in gctrace("memory", "-p", target.pid).stdout
    assert "gctrace" not in Path(f"/proc/{target.pid}/maps").read_text()


def test_a_native_aot_program_is_accounted_for():
    target = Child([DOTNET / "Aot/Aot", 60])
    eventually(lambda: target.output)
    memory = outside_account(target.pid, "NativeAOT")

    assert_adds_up(memory, target.pid)
    assert memory["parts"]["gc_heap"] == pytest.approx(60 * MB, rel=0.02) and memory["parts"]["anonymous"] < MB


def test_a_stopped_process_is_accounted_for_and_stays_stopped():
    target = start_target()
    target.signal(signal.SIGSTOP)

    assert_adds_up(outside_account(target.pid, "is stopped"), target.pid)
    assert re.search(r"State:\s+T", Path(f"/proc/{target.pid}/status").read_text())


@pytest.mark.parametrize("allocator", [*OTHER_ALLOCATORS, "musl"])
def test_another_malloc_is_named_and_is_within_anonymous(allocator):
    if allocator == "musl":
        target = Child([MUSL_DOTNET, WORKLOAD, "stdin"])
    else:
        target = start_target(env={"LD_PRELOAD": f"lib{allocator}.so.2"})
    target.do("Parts.Settle")
    before = account(target.pid)
    for part, load in (("anonymous", "Malloc 100 1000000"), ("stacks", "Stacks 100"), ("gc_objects", "Objects 100")):
        target.do(f"Parts.{load}")
        after = account(target.pid)
        assert_rose(before, after, part, 100)
        before = after

    assert_adds_up(after, target.pid)
    assert after["allocator"] == allocator and after["arenas"] is None
    assert list(after["parts"]) == PARTS_WITHOUT_MALLOC
    assert "Not split: malloc is not glibc's" in succeed("memory", "-p", target.pid)


def test_a_single_file_program_has_its_gc_found():
    target = Child([DOTNET / "single-file/Bundled", "stdin"])
    target.do("Parts.Objects 20")
    memory = account(target.pid)

    assert memory["parts"]["gc_objects"] == pytest.approx(20 * MB, rel=0.05)
    assert memory["resident_bytes"] == pytest.approx(status_bytes(target.pid, "VmRSS"), rel=0.01)
