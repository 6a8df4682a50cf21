"""The names in snapshots, beside those that the runtime's reflection gives."""

from collections import Counter

import pytest

from harness import (
    GC_MODES,
    MAIN_RUNTIMES,
    UNTIERED,
    USUAL,
    Child,
    dotnet_trace,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    succeed,
)

OWNER = "Workloads.Namesakes"
RUNTIME = "Microsoft-Windows-DotNETRuntime"


def snapshot(*arguments):
    return parse(succeed("heap", "--json", *arguments))


def namesakes(runtime=USUAL, mode="workstation"):
    target = start_target(runtime, GC_MODES[mode])
    target.do("Namesakes.Build")
    return target, Counter(only(target.lines, "names")["names"])


def their_snapshot(target, file, keywords):
    """Returns when the file has its walk, and leaves the session running."""
    Child(dotnet_trace("collect", "-p", target.pid, "--providers", f"{RUNTIME}:{keywords}:5", "-o", file))
    eventually(lambda: file.exists() and file.stat().st_size > 100_000)
    # The end of the walk can wait in that tool's buffer until more events come.
    eventually(lambda: gctrace("heap", file).returncode == 0 or not target.do("collect 0 1"), 0.1)


@pytest.mark.parametrize("runtime, mode", [(8, "server"), (9, "workstation"), (USUAL, "server")])
def test_statics_have_their_classes_and_types_their_whole_names(runtime, mode, tmp_path):
    target, names = namesakes(runtime, mode)
    target.do("Namesakes.Plug")
    lines = snapshot("-p", target.pid, "-o", tmp_path / "heap.nettrace")
    large = [root for root in of_type(lines, "heap_root") if OWNER in (root["root_name"] or "") and root["bytes"] > 1e5]

    assert {root["root_name"]: (root["root_kind"], root["roots"], root["bytes"] // 1000) for root in large} == {
        f"{OWNER}+Order.Cache": ("static", 1, 100),
        f"{OWNER}+Quote.Cache": ("static", 1, 200),
        f"{OWNER}+Quote.Pair": ("static", 1, 300),
        f"{OWNER}+Pool`1[System.Char[]].Items": ("static", 1, 400),
        f"{OWNER}+Pool`1[System.Int32].Items": ("static", 1, 500),
        f"{OWNER}+Pool`1[System.String].Items": ("static", 1, 600),
        f"{OWNER}.t_scratch": ("thread-static", 2, 2 * 700),
        f"{OWNER}+Pool`1[System.String].Spare": ("thread-static", 2, 2 * 800),
        f"{OWNER}+Plugin.Cache": ("static", 1, 900),
        f"{OWNER}+Unfinished.Cache": ("static", 1, 1000),
    }
    assert {name: only(lines, "heap_type", type_name=name)["count"] for name in names} == names
    # The runtime's own list of statics has none that the library missed.
    assert all("." in root["root_name"] for root in of_type(lines, "heap_root", root_kind="static"))
    assert snapshot(tmp_path / "heap.nettrace") == lines


@pytest.mark.parametrize("runtime, mode", [(8, "workstation"), (9, "server"), (USUAL, "workstation")])
def test_each_reference_has_the_field_that_reflection_put_it_in(runtime, mode, tmp_path):
    """The fields are inherited, generic and within structs, of classes, boxes and arrays, with nulls between."""
    target = start_target(runtime, GC_MODES[mode])
    target.do("fields")
    expected = only(target.lines, "fields")["expected"]
    live = snapshot("-p", target.pid, "-o", tmp_path / "t", "--why", "Mark<*>", "--top", "1000")

    assert {path["type_name"]: path["fields"][-1] for path in of_type(live, "root_path")} == expected
    assert {"_hidden", "Generic.Tag", "Nested.Last.Value.Item2", "Tuple.Item2.Value.key", "[].End"} < {
        *expected.values()
    }
    assert snapshot(tmp_path / "t", "--why", "Mark<*>", "--top", "1000") == live


def test_beside_a_tool_that_holds_the_type_keyword(tmp_path):
    """The heap stays as it is, so nothing of the program's has grown, however each snapshot names it."""
    target, _ = namesakes()
    short, unnamed, ours = (tmp_path / f"{name}.nettrace" for name in ("short", "unnamed", "ours"))
    their_snapshot(target, short, "0x1980001")
    lines = snapshot("-p", target.pid, "-o", ours)
    run(
        dotnet_trace(
            "collect",
            "-p",
            target.pid,
            "--providers",
            f"{RUNTIME}:0x900001:5",
            "--duration",
            "00:00:00:01",
            "-o",
            unnamed,
        )
    )

    assert not [line for line in of_type(lines, "heap_type") if "unknown" in line["type_name"]]
    assert only(snapshot(short), "heap_type", type_name="Line")["count"] == 500
    assert len([line for line in of_type(snapshot(unnamed), "heap_type") if "unknown" in line["type_name"]]) > 100
    for old, new in ((short, ours), (ours, short), (unnamed, ours), (ours, unnamed)):
        changes = snapshot(new, "--diff", old)
        for change in of_type(changes, "type_growth") + of_type(changes, "root_growth"):
            assert abs(change["bytes"]) < 50_000 and OWNER not in str(change) and "Line" not in str(change), (old, new)


def test_why_takes_c_sharp_and_tells_only_of_that_type(tmp_path):
    target, _ = namesakes()
    file = tmp_path / "heap.nettrace"
    snapshot("-p", target.pid, "-o", file)
    lines = [f"{OWNER}+Order+Line", f"{OWNER}+Quote+Line"]
    for query, names in {
        "order.line": lines[:1],
        "Quote+Line": lines[1:],
        "Namesakes.*.Line": lines,
        "int?[]": ["System.Nullable`1[System.Int32][]"],
        "List<long?>": ["System.Collections.Generic.List`1[System.Nullable`1[System.Int64]]"],
        "(int id, string? name)": ["System.ValueTuple`2[System.Int32,System.String]"],
        "int*[]": ["System.Int32*[]"],
        "Pool<*>.Slot<*>[,]": [f"{OWNER}+Pool`1+Slot`1[System.Int32,{lines[0]}][,]"],
    }.items():
        found = snapshot(file, "--why", query)
        assert {line["type"] for line in found} <= {"process", "heap", "heap_type", "root_path", "summary"}
        for kind in ("heap_type", "root_path"):
            assert sorted(line["type_name"] for line in of_type(found, kind)) == names, query
    assert "fits several" in gctrace("heap", file, "--why", "Line").stderr


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_what_tracing_made_is_set_apart(runtime):
    """The runtime's own measure of the heap, before any event was on, is the reference."""
    target = start_target(runtime, UNTIERED)
    target.do("Namesakes.Measure")
    target.do("Namesakes.Measure")
    untraced = of_type(target.lines, "measured")[-1]["bytes"]
    lines = snapshot("-p", target.pid)
    heap = only(lines, "heap")
    on_heap = heap["bytes"] - heap["generations"]["other"]["bytes"]

    assert heap["tracing_bytes"] > 150_000 and abs(on_heap - untraced) < heap["tracing_bytes"] / 10
    assert only(lines, "heap_root", root_kind="tracing")["bytes"] == heap["tracing_bytes"]
    assert only(lines, "heap_type", type_name="System.Diagnostics.Tracing.NativeRuntimeEventSource")["count"] == 0
