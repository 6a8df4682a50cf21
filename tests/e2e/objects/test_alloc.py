"""gctrace alloc, on workloads whose allocations are known, and on programs written by others."""

import os
import re
import shutil
import signal

import pytest
from selenium.webdriver.common.by import By

from harness import (
    BUILD,
    BY_TICKS,
    GCTRACE,
    GC_MODES,
    MAIN_RUNTIMES,
    RUNTIMES,
    UNTIERED,
    USUAL,
    WORKLOAD,
    Child,
    compiler,
    dotnet,
    dotnet_trace,
    eventually,
    gctrace,
    load_until,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_web,
    succeed,
    web_counters,
    workload,
)
from oracle import ask, record_with_dotnet_trace

RUNTIME = "Microsoft-Windows-DotNETRuntime"


def profile(*commands, options=(), runtime=USUAL, env=None):
    words = workload(*commands, runtime=runtime)
    return parse(succeed("alloc", "--json", *BY_TICKS, *options, "--", *words, env=env))


def start_alloc(pid, *options):
    trace = Child([GCTRACE, "alloc", "--json", "-p", pid, *BY_TICKS, *options])
    trace.wait_for("process")
    return trace


def assert_shares(lines, allocated=None):
    sites = of_type(lines, "alloc")
    total = sum(site["bytes"] for site in sites)
    for name, share in (("Most", 0.6), ("Some", 0.3), ("Few", 0.1)):
        found = sum(
            s["bytes"]
            for s in sites
            if s["type_name"].endswith(name) and s["stack"][:1] == [f"Workloads.Sites.Make{name}"]
        )
        assert found / total == pytest.approx(share, abs=0.03)
    assert allocated is None or total == pytest.approx(allocated, rel=0.03)


def named_share(lines):
    frames = [(name, site["samples"]) for site in of_type(lines, "alloc") for name in site["stack"]]
    assert sum(samples for _, samples in frames) > 3000
    return sum(samples for name, samples in frames if name != "[unknown]") / sum(samples for _, samples in frames)


@pytest.mark.parametrize(
    "runtime, sampling",
    [
        (8, "tick"),
        (9, "tick"),
        (USUAL, "tick"),
        (USUAL, "random"),
        (8, "high"),
        (USUAL, "high"),
        (9, "low"),
        (USUAL, "low"),
    ],
)
def test_call_sites_get_their_shares_live_and_from_the_capture(runtime, sampling, tmp_path):
    lines = profile(
        "shares 2000", "counters", options=["--sampling", sampling, "-o", tmp_path / "a.nettrace"], runtime=runtime
    )

    assert_shares(lines, only(lines, "counters")["allocated"])
    assert only(lines, "summary")["lost"] == 0
    assert of_type(parse(succeed("alloc", tmp_path / "a.nettrace", "--json")), "alloc") == of_type(lines, "alloc")


@pytest.mark.parametrize("keywords", ["0x1", "0x80000000001"])
def test_dotnet_traces_files_with_their_rundown_at_the_end(keywords, tmp_path):
    record_with_dotnet_trace(
        tmp_path / "t.nettrace", ["--providers", f"{RUNTIME}:{keywords}:5"], workload("shares 1000")
    )

    assert_shares(parse(succeed("alloc", tmp_path / "t.nettrace", "--json")))


def test_another_tools_random_sampling_is_accepted(tmp_path):
    target = start_target()
    Child(dotnet_trace("collect", "-p", target.pid, "--providers", f"{RUNTIME}:0x80000000000:4", "-o", tmp_path / "t"))
    eventually(lambda: target.do("nothing")["events_on"])
    trace = start_alloc(target.pid)
    target.do("shares 2000")

    assert_shares(trace.interrupt())
    assert "another tool has turned on random sampling" in "".join(trace.errors)


def test_heaps_and_callers_of_collect():
    lines = profile("large 100", "variety")

    def bytes_on(heap):
        return sum(site["bytes"] for site in of_type(lines, "alloc", heap=heap))

    assert bytes_on("large") == pytest.approx(100e6, rel=0.01) and 240_000 <= bytes_on("pinned") < 400_000
    assert sum(call["calls"] for call in of_type(lines, "collect") if "Workloads.Variety.Run" in call["stack"]) == 4
    assert re.search(
        r"Callers of GC.Collect.*\n.*\n +4  Workloads.Variety.Run", succeed("alloc", "--", *workload("variety"))
    )


@pytest.mark.parametrize("mode", ["workstation", "server"])
def test_a_plain_capture_names_the_callers_of_collect(mode, tmp_path):
    succeed("run", "-o", tmp_path / "t", "--", *workload("sleep 300", "variety", "sleep 200"), env=GC_MODES[mode])

    assert re.search(r" 4  Workloads.Variety.Run", succeed("report", tmp_path / "t"))


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_the_compilers_frames_have_names_for_us_and_for_perfview(runtime, tmp_path):
    lines = parse(succeed("alloc", "--json", "-o", tmp_path / "c.nettrace", "--", *compiler(tmp_path, runtime)))
    theirs = [
        name
        for event in of_type(ask("stacks", tmp_path / "c.nettrace"), "event", name="GC/AllocationTick")
        for name in event["stack"]
    ]

    assert named_share(lines) >= 0.995 and sum(map(bool, theirs)) / len(theirs) >= 0.995


def test_the_compilers_frames_have_names_after_a_late_attach_and_kill_9(tmp_path):
    compiling = Child(compiler(tmp_path, classes=20_000))
    eventually(lambda: "Microsoft.CodeAnalysis.CSharp.dll" in open(f"/proc/{compiling.pid}/maps").read())
    trace = start_alloc(compiling.pid, "-o", tmp_path / "c.nettrace")
    eventually(lambda: (tmp_path / "c.nettrace").stat().st_size > 4_000_000)
    compiling.signal(signal.SIGKILL)

    assert trace.wait() == 0 and only(trace.lines, "summary")["tail"] == "killed"
    assert named_share(trace.lines) >= 0.995


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_kestrels_frames_have_names_after_a_late_attach_and_kill_9(runtime, tmp_path):
    service, address = start_web(runtime)
    run(["wrk", "-t1", "-c8", "-d1s", address + "/orders"])
    trace = start_alloc(service.pid, "-o", tmp_path / "k.nettrace")
    before = web_counters(address)["allocated"]
    load_until(address + "/orders", lambda: web_counters(address)["allocated"] > before + 100e6)
    service.signal(signal.SIGKILL)
    trace.wait()
    theirs = [name for event in ask("stacks", tmp_path / "k.nettrace") for name in event["stack"]]

    assert named_share(trace.lines) >= 0.995 and sum(map(bool, theirs)) / len(theirs) >= 0.995
    assert any(
        "Microsoft.AspNetCore.Server.Kestrel" in name
        for site in of_type(trace.lines, "alloc")
        for name in site["stack"]
    )


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_no_sample_gets_the_name_of_an_earlier_occupant(runtime, tmp_path):
    lines = profile("passing 200", options=["-o", tmp_path / "p"], runtime=runtime)
    sites = [site for site in of_type(lines, "alloc") if re.fullmatch(r"Made\d+\[\]", site["type_name"])]
    loads = [
        e["fields"]
        for e in of_type(
            parse(succeed("report", tmp_path / "p", "--json", "--events")), "event", name="MethodLoadVerbose"
        )
    ]
    addresses = [load["MethodStartAddress"] for load in loads if re.fullmatch(r"Make\d+", load["MethodName"])]

    assert len(addresses) == 200 and len(set(addresses)) < 150 and len({site["type_name"] for site in sites}) == 200
    assert [site for site in sites if not site["stack"][0].endswith(f".Make{site['type_name'][4:-2]}")] == []


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_deep_recursion_and_a_broken_frame_chain(runtime):
    lines = profile("deep 20000 50", "broken", runtime=runtime, env={"LD_LIBRARY_PATH": str(BUILD / "tests")})
    sites = of_type(lines, "alloc")

    assert sum(s["bytes"] for s in sites if s["stack"].count("Workloads.Sites.Descend") > 250) == pytest.approx(
        50e6, rel=0.03
    )
    assert sum(s["bytes"] for s in sites if "Workloads.Sites.Callback" in s["stack"]) == pytest.approx(70e6, rel=0.03)


def test_an_image_that_is_replaced_on_disk_still_names_its_code(tmp_path):
    shutil.copytree(dotnet().parent, tmp_path / "dotnet", ignore=shutil.ignore_patterns("Microsoft.AspNetCore.App"))
    target = Child([tmp_path / "dotnet/dotnet", WORKLOAD, "stdin"], UNTIERED)
    target.do("nothing")
    corelib = next(tmp_path.glob("dotnet/shared/*/*/System.Private.CoreLib.dll"))
    corelib.unlink()
    corelib.write_bytes(b"MZ" + os.urandom(100_000))
    trace = start_alloc(target.pid)
    target.do("sleep 300")
    target.do("named Late")

    assert any(
        "System.RuntimeType" in site["stack"][0] for site in of_type(trace.interrupt(), "alloc", type_name="Late")
    )


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    options = ["--folded", folder / "folded", "--pprof", folder / "pprof", "--html", folder / "flame.html"]
    return folder, of_type(profile("shares 300", "named </script>;<img>", options=options), "alloc")


def test_folded_stacks(outputs):
    folder, sites = outputs
    rows = [line.rsplit(" ", 1) for line in (folder / "folded").read_text().splitlines()]

    assert [(stack.split(";")[-2::-1], int(size)) for stack, size in rows] == [
        (site["stack"], site["bytes"]) for site in sites
    ]


def test_go_tool_pprof_reads_the_profile(outputs):
    folder, sites = outputs
    result = run(
        ["go", "tool", "pprof", "-top", "-unit=B", "-tagfocus=type=Most", folder / "pprof"], {"HOME": str(folder)}
    )

    assert result.returncode == 0 and "Type: alloc_space" in result.stdout, result.stderr
    assert re.search(r"(\d+)B .* Workloads.Sites.MakeMost", result.stdout)[1] == str(
        sum(s["bytes"] for s in sites if s["type_name"].endswith("Most"))
    )


def test_the_flame_graph_has_the_shares_of_the_json(outputs, browser):
    folder, sites = outputs
    browser.get((folder / "flame.html").as_uri())
    share = sum(s["bytes"] for s in sites if "Workloads.Sites.MakeSome" in s["stack"]) / sum(s["bytes"] for s in sites)
    status = browser.find_element(By.CLASS_NAME, "status")
    browser.find_element(By.TAG_NAME, "input").send_keys("makesome")

    assert re.search(rf"match(es)?: .*, {100 * share:.1f}% of all", status.text)
    assert not browser.find_elements(By.TAG_NAME, "img")


def test_wrong_calls_and_a_file_without_samples(tmp_path):
    succeed("run", "-o", tmp_path / "t", "--", *workload("collect 0 1"))

    assert "launch the program" in gctrace("alloc", "-p", "1", "--sampling", "high").stderr
    assert "auto, tick, random, high or low" in gctrace("alloc", "--sampling", "fast").stderr
    assert "put -- before a command" in gctrace("alloc", "dotnet", "-d", "1").stderr
    assert "has no allocation samples" in gctrace("alloc", tmp_path / "t").stderr


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_frameless_method_is_named_under_a_caller_that_native_code_called(runtime):
    lines = parse(succeed("alloc", "--json", "--", *workload("outermost", runtime=runtime)))

    assert {line["stack"][0] for line in of_type(lines, "alloc", type_name="System.Int16[]")} == {
        "Workloads.Outermost.Frameless"
    }
