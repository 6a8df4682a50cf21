"""The table by method, frames as their author wrote them, source lines, and filters."""

import re
import shutil

import pytest

from harness import (
    BY_TICKS,
    DOTNET,
    ROOT,
    RUNTIMES,
    UNTIERED,
    USUAL,
    gctrace,
    load_until,
    of_type,
    only,
    parse,
    run,
    start_web,
    succeed,
    web_counters,
    workload,
)
from test_alloc import start_alloc

PLANTED = "Shop.Invoices.Render"
RESUMED = "[resumed after await]"
# A line's first stack then tends to be that of a GC which it sets off.
FREQUENT_GCS = {"DOTNET_gcServer": "0", "DOTNET_GCgen0size": "40000"}


def line_with(text, file):
    (number,) = [n for n, line in enumerate((ROOT / "tests/workloads" / file).open(), 1) if text in line]
    return number


def serve(program, runtime, capture, env=None):
    service, address = start_web(runtime, env, program=program)
    run(["wrk", "-t1", "-c8", "-d1s", address + "/invoices"])
    trace = start_alloc(service.pid, "-o", capture, *["--sampling", "random"] * (runtime >= 10))
    before = web_counters(address)["allocated"]
    load_until(address + "/invoices", lambda: web_counters(address)["allocated"] > before + 300e6)
    return trace.interrupt()


@pytest.mark.parametrize(
    "runtime, code", [*((runtime, "jit") for runtime in RUNTIMES), (USUAL, "busy"), (8, "r2r"), (10, "r2r")]
)
@pytest.mark.parametrize("error", [0.2, pytest.param(0.05, marks=pytest.mark.statistical)])
def test_a_services_first_row_is_the_planted_method_with_its_line(runtime, code, error, tmp_path):
    program = DOTNET / ("Web/Web.dll" if code != "r2r" else f"Web-r2r-{runtime}/Web.dll")
    env = {"jit": None, "busy": UNTIERED | FREQUENT_GCS}.get(code, UNTIERED)
    lines = serve(program, runtime, tmp_path / "t", env)
    first = of_type(lines, "alloc_method")[0]
    stacks = {
        tuple(name for name in site["stack"] if not name.startswith("System.")) for site in of_type(lines, "alloc")
    }
    ours = {stack for stack in stacks if PLANTED in stack}
    events = of_type(parse(succeed("report", tmp_path / "t", "--json", "--events")), "event")
    compiled = {e["fields"]["MethodNamespace"] for e in events if e["fields"].get("MethodFlags", 0) & 0x4000008 == 8}

    assert first["name"] == PLANTED and first["own_bytes"] > 0.8 * sum(s["bytes"] for s in of_type(lines, "alloc"))
    assert first["lines"][0]["file"].endswith("/Web/Invoices.cs")
    assert {line["line"]: line["bytes"] / first["own_bytes"] for line in first["lines"][:5]} == {
        number: pytest.approx(int(line[-4:-2]) / 100, abs=error)
        for number, line in enumerate((ROOT / "tests/workloads/Web/Invoices.cs").open(), 1)
        if line.endswith("%\n")
    }
    assert sum(line["bytes"] for line in first["lines"][:5]) > 0.95 * first["own_bytes"]
    assert any(name.startswith("Shop.Invoices+<Render>d__") for name in compiled) == (code != "r2r")
    assert only(lines, "alloc_method", name="Shop.Invoices.Total.Describe")["lines"]
    # Total goes on after each Render, which must not look like its caller.
    assert {(PLANTED, RESUMED), (PLANTED, "Shop.Invoices.Total", RESUMED)} <= ours
    assert all(stack.count(PLANTED) == 1 and stack[0] == PLANTED for stack in ours)
    assert not [name for stack in stacks for name in stack if re.search(r"^(Shop|Program).*(<|MoveNext)", name)]
    assert of_type(parse(succeed("alloc", tmp_path / "t", "--json")), "alloc_method") == of_type(lines, "alloc_method")
    assert re.search(r"\nBy method\n.*\n.* Shop.Invoices.Render\n", succeed("alloc", tmp_path / "t"))
    raw = succeed("alloc", tmp_path / "t", "--raw-frames", "--folded", "-")
    assert re.search(r";Shop.Invoices\+<Render>d__\d.MoveNext;", raw)
    assert "ExecutionContext.Run" in raw and RESUMED not in raw


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("env", [{}, {"DOTNET_EnableWriteXorExecute": "0"}], ids=["wx", "no-wx"])
def test_lines_from_an_embedded_pdb_in_loops_that_are_replaced(runtime, env):
    command = workload("allocate 300", "sleep 300", runtime=runtime)
    first = of_type(parse(succeed("alloc", "--json", *BY_TICKS, "--", *command, env=env)), "alloc_method")[0]

    assert first["name"] == "Workloads.Heap.Allocate" and first["lines"][0]["bytes"] == first["own_bytes"]
    assert (
        "new byte["
        in (ROOT / "tests/workloads/Workload/Heap.cs").read_text().split("\n")[first["lines"][0]["line"] - 1]
    )


def test_a_single_file_application_has_lines_from_the_pdb_beside_it():
    lines = parse(succeed("alloc", "--json", "--", DOTNET / "single-file/Bundled", "shares 100"))

    assert of_type(lines, "alloc_method")[0]["lines"][0]["line"] == line_with("Most MakeMost()", "Workload/Sites.cs")


@pytest.mark.parametrize("pdb", ["of another build", "damaged", "a pipe"])
def test_a_pdb_that_is_not_the_assemblys_gives_no_lines(pdb, tmp_path):
    shutil.copytree(DOTNET / "Web", tmp_path / "app")
    path = tmp_path / "app/Web.pdb"
    content = (
        (DOTNET / "single-file/Bundled.pdb").read_bytes() if pdb == "of another build" else path.read_bytes()[:300]
    )
    path.unlink()
    run(["mkfifo", path]) if pdb == "a pipe" else path.write_bytes(content)
    first = of_type(serve(tmp_path / "app/Web.dll", 10, tmp_path / "t"), "alloc_method")[0]

    assert first["name"] == PLANTED and first["lines"] == []


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("filters") / "t"
    succeed("alloc", *BY_TICKS, "-o", path, "--", *workload("shares 100", "large 20", "allocate 30"))
    return path


@pytest.mark.parametrize(
    "options, takes",
    [
        (["--type", "most"], lambda site: site["type_name"].endswith("Most")),
        (["--type", " byte[] "], lambda site: site["type_name"] == "System.Byte[]"),
        (["--heap", "LOH"], lambda site: site["heap"] == "large"),
        (["--heap", "small, pinned"], lambda site: site["heap"] != "large"),
        (["--frame", "sites.*SOME"], lambda site: "Workloads.Sites.MakeSome" in site["stack"]),
        (
            ["--type", "Byte[]", "--heap", "small", "--frame", "Heap.Allocate"],
            lambda site: site["type_name"] == "System.Byte[]" and "Workloads.Heap.Allocate" in site["stack"],
        ),
    ],
)
def test_a_filter_leaves_its_part_of_the_whole(capture, options, takes):
    whole = of_type(parse(succeed("alloc", capture, "--json")), "alloc")
    lines = parse(succeed("alloc", capture, "--json", *options))

    assert of_type(lines, "alloc") == [site for site in whole if takes(site)] != []
    assert sum(m["own_bytes"] for m in of_type(lines, "alloc_method")) == sum(
        s["bytes"] for s in of_type(lines, "alloc")
    )
    assert re.search(r"\n  Filter +it leaves \d+\.\d% of", succeed("alloc", capture, *options))


def test_filters_that_fit_nothing_or_are_wrong(capture):
    assert "it leaves nothing of" in succeed("alloc", capture, "--type", "Nonesuch")
    assert "give small, large or pinned" in gctrace("alloc", capture, "--heap", "gen2").stderr
    assert "can be given once" in gctrace("alloc", capture, "--frame", "a", "--frame", "b").stderr
