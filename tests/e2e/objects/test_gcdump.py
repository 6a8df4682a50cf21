""".gcdump files: dotnet-gcdump's in gctrace, and gctrace's in dotnet-gcdump."""

import struct

import pytest

from gcdumps import assert_agrees_with_report
from harness import MAIN_RUNTIMES, dotnet_gcdump, gctrace, of_type, only, run, succeed
from test_heap import KNOWN, SHAPES, amounts, known_heap, snapshot


def collect(target, file):
    assert run(dotnet_gcdump("collect", "-p", target.pid, "-o", file)).returncode == 0
    return file


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_dotnet_gcdumps_file_has_sizes_paths_and_growth(runtime, tmp_path):
    target, size = known_heap(runtime)
    target.do("grow 100")
    older = collect(target, tmp_path / "older.gcdump")
    snapshot("-p", target.pid, "-o", tmp_path / "older.nettrace")
    target.do("grow 5000")
    newer = collect(target, tmp_path / "newer.gcdump")
    lines = snapshot(newer)
    (fruit,) = of_type(snapshot(newer, "--why", "fruit"), "root_path")

    assert_agrees_with_report(newer)
    assert amounts(lines)["Link"] == (1000, 1000 * size["Link"], 1000 * size["Link"] + size["Tail"])
    assert (fruit["root_kind"], fruit["root_name"], len(fruit["path"])) == ("static", "s_tree", 3)
    assert of_type(lines, "suspect")[0]["type_name"] == f"System.Collections.Generic.List<{SHAPES}Entry>"
    assert only(snapshot(newer, "--why", "List<Entry>"), "heap_type")["count"] == 1
    for changes in (
        snapshot(newer, "--diff", older),
        snapshot(newer, "--diff", tmp_path / "older.nettrace"),
        snapshot("-p", target.pid, "--diff", older),
    ):
        assert (only(changes, "suspect")["owner"], only(changes, "suspect")["count"]) == ("s_cache", 5000)
        assert only(changes, "type_growth", type_name=SHAPES + "Entry")["count"] == 5000
        assert {c["owner"] for c in of_type(changes, "type_growth") if abs(c["bytes"]) > 50_000} == {"s_cache"}


@pytest.fixture
def written(tmp_path):
    target, _ = known_heap()
    for command in ("grow 2000", "named é中\U0001f600"):
        target.do(command)
    return snapshot("-p", target.pid, "-o", tmp_path / "ours.GCDump"), tmp_path / "ours.GCDump"


def test_ours_is_read_by_dotnet_gcdump_and_by_us(written, tmp_path):
    live, file = written
    read = snapshot(file)
    theirs = file.rename(tmp_path / "ours.gcdump")

    assert_agrees_with_report(theirs)
    for key in ("pid", "count", "bytes", "generations", "tracing_bytes"):
        assert only(read, "heap")[key] == only(live, "heap")[key]
    assert sorted(amounts(read).values()) == sorted(amounts(live).values())
    assert [name for name in amounts(read) if name.endswith("é中\U0001f600")]
    assert of_type(read, "suspect")[0]["owner"] == KNOWN + "s_cache"
    assert {(r["root_kind"], r["root_name"]) for r in of_type(read, "heap_root") if r["bytes"] > 10_000} >= {
        (r["root_kind"], r["root_name"]) for r in of_type(live, "heap_root", root_kind="static") if r["bytes"] > 10_000
    }


def test_a_saved_snapshot_becomes_one(tmp_path):
    target, _ = known_heap()
    assert succeed("heap", "-p", target.pid, "--save-only", "-o", tmp_path / "t") == ""
    lines = snapshot(tmp_path / "t", "-o", tmp_path / "t.gcdump")

    assert amounts(snapshot(tmp_path / "t.gcdump"))["Tree"] == amounts(lines)["Tree"]


def test_a_samples_multipliers_count(written, tmp_path):
    """A file of ours ends with no multipliers, two end tags and three words."""
    _, file = written
    data = file.read_bytes()
    (types,) = struct.unpack_from("<i", data, data.index(b"Graphs.MemoryGraph") + 31)
    (tmp_path / "sample").write_bytes(data[:-18] + struct.pack(f"<i{types}f", types, *[2.5] * types) + data[-14:])
    whole, sample = snapshot(file), snapshot(tmp_path / "sample")

    assert only(sample, "heap")["sampled"] and "estimates" in succeed("heap", tmp_path / "sample")
    assert amounts(sample)["Entry"] == pytest.approx([2.5 * figure for figure in amounts(whole)["Entry"]], rel=0.001)
    assert of_type(snapshot(tmp_path / "sample", "--why", "Shapes.Entry"), "root_path")[0]["count"] == 5000


def test_a_damaged_one_is_refused_with_a_remedy(written, tmp_path):
    data = written[1].read_bytes()
    for content, message in (
        (data[: len(data) // 2], "stops early or is damaged"),
        (data.replace(b"\n", b"\r\n"), "gctrace"),
        (data[:31] + struct.pack("<i", 11) + data[35:], "use a newer gctrace"),
    ):
        (tmp_path / "bad").write_bytes(content)
        result = gctrace("heap", tmp_path / "bad")
        assert result.returncode == 1 and message in result.stderr and not result.stdout
    assert "`gctrace heap FILE` reads a .gcdump" in gctrace("report", written[1]).stderr
