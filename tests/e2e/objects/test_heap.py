"""Snapshots of heaps whose shape is known, beside dotnet-gcdump's, and what taking one does to the process."""

import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from cgroups import Cgroup
from harness import (
    GCTRACE,
    GC_MODES,
    MAIN_RUNTIMES,
    SANITIZE,
    UNTIERED,
    USUAL,
    Child,
    dotnet_gcdump,
    dotnet_trace,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    proc_entries,
    run,
    start_target,
    start_trace,
    succeed,
)

SHAPES = "Workloads.Shapes."
KNOWN = SHAPES + "Known."
STATIC = "static " + KNOWN


def snapshot(*arguments):
    return parse(succeed("heap", "--json", *arguments))


def known_heap(runtime=USUAL, mode="workstation"):
    """Returns the process, and the size of each type of its objects."""
    target = start_target(runtime, GC_MODES[mode] | UNTIERED)
    for command in ("shapes", "collect 2 2", "sleep 100"):
        target.do(command)
    return target, only(target.lines, "sizes")


def amounts(lines):
    return {
        line["type_name"].removeprefix(SHAPES): (line["count"], line["bytes"], line["retained_bytes"])
        for line in of_type(lines, "heap_type")
    }


def paths(file, name):
    return [
        (
            line["count"],
            " ".join([*line["root_flags"], line["root_kind"], line["root_name"] or ""]).strip(),
            [step.removeprefix(SHAPES) for step in line["path"]],
            [(chain["first"], chain["last"]) for chain in line["chains"]],
        )
        for line in of_type(snapshot(file, "--why", SHAPES + name), "root_path")
    ]


@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_a_known_heap_is_exact_three_times_over(runtime, mode, tmp_path):
    target, size = known_heap(runtime, mode)
    start_trace(target)  # while another session lives, the runtime does not by itself describe a type twice
    data = size["Byte[]"]
    fruit, shared, attached = size["Fruit"] + data, size["Shared"] + data, size["Attached"] + data
    rally = 1000 * (size["Ping"] + size["Pong"]) + size["Tail"]
    counts_and_retained = {
        "Tree": (1, size["Tree"] + 2 * (size["Branch"] + fruit) + shared),
        "Branch": (2, 2 * (size["Branch"] + fruit)),
        "Fruit": (2, 2 * fruit),
        "Shared": (1, shared),
        "Link": (1000, 1000 * size["Link"] + size["Tail"]),
        "Ping": (1000, rally),
        "Pong": (1000, rally - size["Ping"]),
        "Tail": (2, 2 * size["Tail"]),
        "Watcher": (1, size["Watcher"]),
        "Watched": (1, size["Watched"] + data),
        "Key": (1, size["Key"] + attached),
        "Attached": (1, attached),
        **{name: (1, size[name]) for name in ("Handled", "Pinned[]", "OnStack", "Inside[]")},
    }
    for number in range(3):
        file = tmp_path / f"{number}.nettrace"
        lines = snapshot("-p", target.pid, "-o", file)
        found, heap = amounts(lines), only(lines, "heap")

        assert only(lines, "process")["gc_mode"] == mode and heap["complete"] and heap["pause_ns"]
        assert heap["number"] == target.do("nothing")["counts"][0]
        assert snapshot(file) == lines and not [name for name in found if "unknown" in name]
        for name, (count, retained) in counts_and_retained.items():
            assert found[name] == (count, count * size[name], retained), name
        assert list(only(lines, "heap_type", type_name=SHAPES + "Large[]")["generations"]) == ["loh"]
        assert list(only(lines, "heap_type", type_name=SHAPES + "Tree")["generations"]) == ["gen2"]
        weak = [root for root in of_type(lines, "heap_root") if "weak" in root["root_flags"]]
        assert weak and not any(root["count"] for root in weak)
        assert paths(file, "Fruit") == 2 * [(1, STATIC + "s_tree", ["Tree", "Branch", "Fruit"], [])]
        assert sorted(paths(file, "Tail")) == [
            (1, STATIC + "s_list", ["Link", "Tail"], [(0, 0)]),
            (1, STATIC + "s_rally", ["Ping", "Pong", "Tail"], [(0, 1)]),
        ]
        assert paths(file, "Watched") == [(1, STATIC + "s_watched", ["Watched"], [])]
        assert paths(file, "Attached") == [(1, STATIC + "s_key", ["Key", "[dependent handle]", "Attached"], [])]
        assert paths(file, "Handled") == [(1, "handle", ["Handled"], [])]
        assert paths(file, "Pinned[]") == [(1, "pinning handle", ["Pinned[]"], [])]
        assert paths(file, "OnStack") == [(1, f"stack {KNOWN}HoldOnStack", ["OnStack"], [])]
        assert paths(file, "Inside[]") == [(1, f"interior stack {KNOWN}HoldOnStack", ["Inside[]"], [])]
        assert paths(file, "Doomed") == [
            (9, "finalizer", ["Doomed"], []),
            (1, f"stack {SHAPES}Doomed.Finalize", ["Doomed"], []),
        ]
        for method, thread in (("Known.HoldOnStack", "Holder"), ("Doomed.Finalize", ".NET Finalizer")):
            names = proc_entries(target.pid, "task/*/comm")
            (tid,) = [path.parent.name for path, name in names.items() if name == thread + "\n"]
            roots = [root for root in of_type(lines, "heap_root", root_name=SHAPES + method) if root["count"]]
            assert {root["root_thread"] for root in roots} == {f"{tid} {thread}"}


def gcdump_counts(file):
    """It splits a type by the size of its objects, and writes generics as C# does."""
    counts = Counter()
    for count, name in re.findall(
        r"^ +[\d,]+ +([\d,]+)  (.*?)  \[.*\]$", run(dotnet_gcdump("report", file)).stdout, re.M
    ):
        counts[re.sub(r" \(Bytes > \w+\)", "", name)] += int(count.replace(",", ""))
    return counts


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_dotnet_gcdump_converts_the_file_and_counts_the_same(runtime, tmp_path):
    target, _ = known_heap(runtime)
    for _ in range(2):  # the first of each makes the runtime set up its events
        lines = snapshot("-p", target.pid, "-o", tmp_path / "ours.nettrace", "--force")
        assert run(dotnet_gcdump("collect", "-p", target.pid, "-o", tmp_path / "theirs.gcdump")).returncode == 0
    assert run(dotnet_gcdump("convert", tmp_path / "ours.nettrace", "-o", tmp_path / "ours.gcdump")).returncode == 0
    ours, unnested = Counter(), Counter()
    for line in of_type(lines, "heap_type"):
        # The runtime's own events leave out what a type is nested in.
        for counts, name in ((ours, line["type_name"]), (unnested, re.sub(r"^[^[]*\+", "", line["type_name"]))):
            name = re.sub(r"`\d+", "", name).translate(str.maketrans("[]", "<>")).replace("<>", "[]")
            counts[name] += line["count"] + line["tracing_count"]

    assert ours[SHAPES + "Link"] == 1000 and gcdump_counts(tmp_path / "ours.gcdump") == ours
    assert gcdump_counts(tmp_path / "theirs.gcdump") == unnested


def test_a_file_of_dotnet_traces_is_read(tmp_path):
    target, size = known_heap()
    keywords = "Microsoft-Windows-DotNETRuntime:0x1980001:5"
    file = tmp_path / "theirs.nettrace"
    run(dotnet_trace("collect", "-p", target.pid, "--providers", keywords, "--duration", "00:00:00:02", "-o", file))

    assert amounts(snapshot(file))["Link"] == (1000, 1000 * size["Link"], 1000 * size["Link"] + size["Tail"])


def test_diff_shows_what_grew_and_under_which_root(tmp_path):
    target, size = known_heap()
    target.do("grow 100")
    snapshot("-p", target.pid, "-o", tmp_path / "old.nettrace")
    target.do("grow 5000")
    lines = snapshot("-p", target.pid, "--diff", tmp_path / "old.nettrace", "-o", tmp_path / "new.nettrace")
    grown, entries = of_type(lines, "type_growth")[0], only(lines, "type_growth", type_name=SHAPES + "Entry")
    text = succeed("heap", tmp_path / "new.nettrace", "--diff", tmp_path / "old.nettrace")

    assert (grown["type_name"], grown["root_name"]) == ("System.Byte[]", KNOWN + "s_cache")
    assert (entries["count"], entries["retained_bytes"]) == (5000, entries["bytes"] + 5000 * size["Byte[]"])
    assert of_type(lines, "root_growth")[0]["root_name"] == KNOWN + "s_cache"
    assert of_type(lines, "root_growth")[0]["count"] == 10000
    assert re.search(r"\+5\.\d+ MB +\+120 kB +\+5000 +\S+s_cache +Workloads.Shapes.Entry\n", text)
    assert "No type grew" in succeed("heap", tmp_path / "new.nettrace", "--diff", tmp_path / "new.nettrace")


def test_types_as_people_write_them(public, tmp_path):
    target, _ = known_heap()
    for command in ("grow 1", "named a\x1b[2Jb"):
        target.do(command)
    file = public / "heap.nettrace"
    text = succeed("heap", "-p", target.pid, "-o", file, "--force", "--top", "10000")
    spellings = {
        "System.Byte[]": ["byte[]", " BYTE [] ", "system.byte[]"],
        SHAPES + "Known+Nested": ["Known.Nested", "Nested"],
        SHAPES + "Fruit": ["fruit", "Shapes.Fruit"],
        f"System.Collections.Generic.List`1[{SHAPES}Entry]": ["List<Entry>", "list< Shapes.Entry >", "List`1[Entry]"],
    }

    assert re.search(r"Paused +[\d.]+ [mu]s, in GC \d+", text) and STATIC + "s_tree" in text and "\x1b" not in text
    assert run([public / "gctrace", "heap", file, "--top", "10000"], user=65534).stdout == text
    for name, others in spellings.items():
        assert {succeed("heap", file, "--why", other) for other in others} == {succeed("heap", file, "--why", name)}
    assert f"from {STATIC}s_list\n    {SHAPES}Link  (a chain of them)\n" in succeed("heap", file, "--why", "tail")
    for query, message in (
        ("twin", "fits several"),
        ("Watche", "only part of"),
        ("List<T>", "List`1["),
        ("Nonesuch", "no object is"),
    ):
        result = gctrace("heap", file, "--why", query)
        assert result.returncode == 1 and message in result.stderr


def test_wrong_calls_and_files(tmp_path):
    plain = tmp_path / "plain.nettrace"
    target = start_target()
    succeed("collect", "-p", target.pid, "-o", plain)
    before = target.do("nothing")["counts"]
    for arguments, status, message in (
        (["heap"], 2, "give -p PID"),
        (["collect"], 2, "give -p PID"),
        (["collect", "--", "true"], 2, "running process"),
        (["heap", "-p", f"{target.pid},1"], 2, "one process at a time"),
        (["heap", plain, "-p", target.pid], 2, "taken for a file"),
        (["heap", plain, "--why", " "], 2, "name of a type"),
        (["heap", plain], 1, "has no heap snapshot"),
        (["heap", "-p", target.pid, "--diff", plain], 1, "has no heap snapshot"),
        (["alloc", "--live", plain], 1, "alloc --live"),
    ):
        result = gctrace(*arguments)
        assert result.returncode == status and message in result.stderr, arguments
    assert target.do("nothing")["counts"] == before


@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_each_knows_its_own_gc_among_the_targets(runtime, mode):
    """The target's GCs have another reason than the one that a tool forces."""
    target, size = known_heap(runtime, mode)
    trace = start_trace(target)
    target.do("collecting 1")
    numbers = []
    for _ in range(5):
        (gc,) = parse(succeed("collect", "--json", "-p", f"{target.pid},{target.pid}"))
        lines = snapshot("-p", target.pid)
        numbers += [gc["number"], only(lines, "heap")["number"]]
        assert (gc["generation"], gc["kind"], gc["reason"]) == (2, "blocking", "gctrace")
        assert amounts(lines)["Link"][:2] == (1000, 1000 * size["Link"])
    gcs = of_type(trace.interrupt(), "gc", generation=2)

    assert numbers == [gc["number"] for gc in gcs if gc["reason"] == "gctrace"] and len(gcs) > 2 * len(numbers)


def memory_bytes(target, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{target.pid}/status").read_text())[1]) * 1024


# ASan's realloc copies, which for larger arrays takes longer than a walk waits for its loader.
MANY = 8_000_000 if SANITIZE else 20_000_000


@pytest.fixture
def large(request):
    """A process with that many objects, and its cgroup."""
    cgroup = Cgroup("memory")
    target = start_target(env=GC_MODES[getattr(request, "param", "workstation")], prefix=cgroup.prefix())
    for command in (f"objects {MANY // 1000}", "collect 2 2"):
        target.do(command)
    return target, cgroup


@pytest.mark.parametrize("large", ["workstation", "server"], indirect=True)
def test_20_million_objects_come_whole_from_a_process_that_is_nearly_full(large):
    target, cgroup = large
    cgroup.set_memory_limit(int(cgroup.unreclaimable_bytes() / 0.9))
    Path(f"/proc/{target.pid}/clear_refs").write_text("5")  # the peak starts afresh
    before = memory_bytes(target, "VmRSS")
    result = gctrace("heap", "--json", "-p", target.pid, "--why", "Link")
    assert result.returncode == 0, result.stderr
    lines = parse(result.stdout)
    link = amounts(lines)["Link"]

    assert only(lines, "heap")["complete"] and "objects so far" in result.stderr
    assert link[0] == MANY // 2 and link[2] == link[1] and only(lines, "heap")["count"] > MANY
    assert [(line["count"], line["root_name"]) for line in of_type(lines, "root_path")] == [
        (MANY // 2, KNOWN + "s_list")
    ]
    assert memory_bytes(target, "VmHWM") - before < 16e6 and target.do("nothing")


def test_a_walk_that_could_get_the_process_killed_is_refused():
    cgroup = Cgroup("memory")
    target = start_target(prefix=cgroup.prefix())
    target.do("array 20000000")
    cgroup.set_memory_limit(cgroup.unreclaimable_bytes() + 100_000_000)
    refused = gctrace("heap", "-p", target.pid)

    assert refused.returncode == 1 and "an object of up to 160 MB" in refused.stderr and target.do("nothing")
    forced = gctrace("heap", "-p", target.pid, "--unguarded")
    assert forced.returncode == 1 and "killed or crashed during the walk" in forced.stderr
    assert target.wait() == -signal.SIGKILL


def test_many_large_arrays_are_not_taken_for_one():
    cgroup = Cgroup("memory")
    target = start_target(prefix=cgroup.prefix())
    target.do("arrays 100")
    cgroup.set_memory_limit(cgroup.unreclaimable_bytes() + 15_000_000)

    assert amounts(snapshot("-p", target.pid))["System.Object[]"][1] > 80e6


def signal_in_mid_walk(target, file, number):
    heap = Child([GCTRACE, "heap", "--json", "-p", target.pid, "-o", file])
    eventually(lambda: file.exists() and file.stat().st_size > 200e6, 0.005)
    heap.signal(number)
    return heap


@pytest.mark.statistical
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGINT])
def test_the_target_goes_on_soon(large, number, tmp_path):
    target, _ = large
    signal_in_mid_walk(target, tmp_path / "heap.nettrace", number)
    signalled = time.monotonic()
    target.do("nothing")

    assert time.monotonic() - signalled < 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGINT])
def test_the_target_goes_on_whatever_happens_in_mid_walk(large, number, tmp_path):
    target, _ = large
    file = tmp_path / "heap.nettrace"
    heap = signal_in_mid_walk(target, file, number)
    target.do("nothing")
    heap.signal(signal.SIGCONT)
    assert heap.wait() == (-number if number == signal.SIGKILL else 1)
    replayed = gctrace("heap", "--json", file)
    assert replayed.returncode == 1 and "incomplete" in replayed.stderr and "INCOMPLETE" in gctrace("heap", file).stdout
    for lines in [parse(replayed.stdout), heap.lines][: 1 if number == signal.SIGKILL else 2]:
        assert not only(lines, "heap")["complete"] and 0 < only(lines, "heap")["count"] < MANY
        assert {line["retained_bytes"] for line in of_type(lines, "heap_type")} == {None}
    file.unlink()
