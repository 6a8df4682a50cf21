"""Every one-liner in the docs and every script, under real bpftrace with no gctrace running."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    GCTRACE,
    GC_MODES,
    LIBRARY,
    ROOT,
    USUAL,
    Child,
    counted_between,
    eventually,
    of_type,
    parse,
    run,
    start_target,
    succeed,
)
from natives import is_unhooked

PAGE = (ROOT / "docs/bpftrace.md").read_text()
ONE_LINERS = dict(re.findall(r"^(.+):\n\n```sh\nsudo (bpftrace .*)\n```", PAGE, re.M))
SCRIPTS = {
    path.name: f"bpftrace -p $PID {path} 0" if "MS" in path.read_text() else f"bpftrace -p $PID {path}"
    for path in (ROOT / "bpf/bpftrace").glob("*.bt")
}


class Observed:
    """What a command printed while the workload made 2 full, 5 gen1 and 7 gen0 GCs, and some by allocating."""

    def __init__(self, command, folder, runtime=USUAL, mode="workstation", extra_work="nothing"):
        for file in (GCTRACE, LIBRARY):  # a copy, so that attaching by path reaches only this test's process
            shutil.copy(file, folder)
        self.target = start_target(runtime, {**GC_MODES[mode], "DOTNET_gcConcurrent": "0"})
        assert run([folder / "gctrace", "load", "-p", self.target.pid]).returncode == 0
        assert not self.target.do("sleep 200")["events_on"]
        tool = Child(
            ["bash", "-c", f"exec {command}"], {"PID": str(self.target.pid), "LIB": f"{folder}/{LIBRARY.name}"}
        )
        if "method_rundown" in command:  # which needs no events of the runtime's
            eventually(lambda: any("Workloads.Program.Main" in line for line in tool.output))
        elif "native_alloc" in command:  # nor does this
            eventually(lambda: not is_unhooked(self.target))
        else:
            eventually(lambda: tool.process.poll() is not None or self.target.do("nothing")["events_on"])
        eventually(lambda: "poll" in Path(f"/proc/{tool.pid}/wchan").read_text())  # with every probe attached
        self.before = self.target.do("nothing")
        for work in (extra_work, "allocate 200", "collect 0 7", "collect 1 5", "collect 2 2"):
            self.after = self.target.do(work)
        self.target.do("sleep 250")
        tool.interrupt_bpftrace()
        assert tool.wait() == 0, "".join(tool.errors)
        eventually(lambda: not self.target.do("nothing")["events_on"])
        self.text = "".join(tool.output)
        self.maps = {key: int(value) for key, value in re.findall(r"^(@.*): (\d+)$", self.text, re.M)}
        self.counts = counted_between(self.before, self.after)
        self.by_generation = [self.counts[0] - self.counts[1], self.counts[1] - self.counts[2], self.counts[2]]
        self.numbers = list(range(self.before["counts"][0] + 1, self.after["counts"][0] + 1))
        self.pause_ns = self.after["pause_ns"] - self.before["pause_ns"]

    def histogram_total(self, name):
        table = self.text.split(name + ": \n")[1].split("\n\n")[0]
        return sum(int(count) for count in re.findall(r"(\d+) \|", table))


def by_generation(seen):
    assert [seen.maps[f"@gen[{generation}]"] for generation in range(3)] == seen.by_generation


def by_reason(seen):
    assert seen.maps == {"@[Induced, blocking]": 14, "@[AllocSmall, blocking]": seen.counts[0] - 14}


def histogram(seen):
    assert seen.histogram_total("@us") == seen.counts[0]


def total(seen):
    assert seen.maps["@pauses"] == seen.counts[0]
    assert seen.maps["@paused_ns"] > 0


def heap_size(seen):
    rows = [list(map(int, row)) for row in re.findall(r"GC (\d+): heap (\d+), promoted (\d+)", seen.text)]
    assert len(rows) == seen.counts[2] and rows[-1][:2] == [seen.numbers[-1], seen.after["heap"]]
    assert rows[-1][2] == pytest.approx(seen.after["promoted"], abs=20_000)  # the counter includes the pinned heap


def every_process(seen):
    assert seen.maps == {f"@gcs[{seen.target.pid}]": seen.counts[0]}


def allocated(seen):
    total = sum(value for key, value in seen.maps.items() if key.startswith("@bytes["))
    assert total == pytest.approx(seen.after["allocated"] - seen.before["allocated"], rel=0.01)
    assert (
        seen.maps["@bytes[System.Byte[], small]"] == pytest.approx(200e6, rel=0.01)
        and "@bytes[Größe𝒳, small]" in seen.maps
    )


def native(seen):
    assert seen.maps["@bytes[calloc]"] == pytest.approx(120e6, rel=0.1)
    assert seen.maps["@freed"] == pytest.approx(90e6, rel=0.15)
    eventually(lambda: is_unhooked(seen.target))


def methods_compiled(seen):
    assert re.search(r"^[0-9a-f]{8,} \d+ Workloads.Heap.Allocate$", seen.text, re.M) and "Program.Main" not in seen.text


def methods_now(seen):
    listed = of_type(
        parse(succeed("rundown", "-p", seen.target.pid, "--json")), "method", name="Workloads.Program.Main"
    )
    assert f"{listed[0]['address']:x} {listed[0]['size']} Workloads.Program.Main" in seen.text.splitlines()
    assert seen.text.count("Workloads.Program.Main") == 1 and "System.Console.WriteLine" in seen.text


def modules(seen):
    assert seen.maps["@loads"] >= 1


def gcs_script(seen):
    rows = [line.split() for line in seen.text.splitlines() if re.match(r"\d\d:", line)]
    rows.sort(key=lambda row: int(row[1]))
    assert [int(row[1]) for row in rows] == seen.numbers
    assert rows[-1][2:5] == ["2", "blocking", "Induced"] and int(rows[-1][6]) == seen.after["heap"] // 1000


def pauses_script(seen):
    assert [seen.histogram_total(f"@pause_us_by_generation[{g}]") for g in range(3)] == seen.by_generation
    assert seen.maps["@total_pause_us"] > 0


def slow_pauses_script(seen):
    rows = re.findall(r"GC (\d+) \(gen(\d)\) paused (\d+) us", seen.text)
    assert sorted(int(row[0]) for row in rows) == seen.numbers
    assert Counter(int(row[1]) for row in rows) == dict(enumerate(seen.by_generation))


CHECKS = {
    "Count GCs by generation": by_generation,
    "Count GCs by reason and kind": by_reason,
    "Show a histogram of pauses": histogram,
    "Sum the time paused": total,
    "Print the heap's size after each full GC": heap_size,
    "Count GCs in every process that has the library": every_process,
    "Sum allocated bytes by type": allocated,
    "Sum the native bytes that are allocated, and those that are freed again": native,
    "Print each method that is compiled": methods_compiled,
    "List the methods that have code now": methods_now,
    "Count module loads": modules,
    "gcs.bt": gcs_script,
    "pauses.bt": pauses_script,
    "slow-pauses.bt": slow_pauses_script,
}


@pytest.mark.parametrize("title", [*ONE_LINERS, *SCRIPTS])
def test_documented(title, tmp_path):
    work = {allocated: "named Größe𝒳", modules: "named Größe𝒳", native: "Natives.Leak nativememory 10000"}
    extra_work = work.get(CHECKS[title], "nothing")
    CHECKS[title](Observed({**ONE_LINERS, **SCRIPTS}[title], tmp_path, extra_work=extra_work))


@pytest.mark.statistical
@pytest.mark.parametrize(
    "title, name, unit_ns", [("Sum the time paused", "@paused_ns", 1), ("pauses.bt", "@total_pause_us", 1000)]
)
def test_the_time_paused_is_the_runtimes(title, name, unit_ns, tmp_path):
    """The runtime's counter stops at the start of each restart, so it is the lesser by those."""
    seen = Observed({**ONE_LINERS, **SCRIPTS}[title], tmp_path)

    assert (
        0.98 * seen.pause_ns - 100_000 * seen.counts[0] <= seen.maps[name] * unit_ns <= 2 * seen.pause_ns + 50_000_000
    )


@pytest.mark.parametrize("runtime, mode", [(8, "server"), (9, "workstation")])
def test_other_runtimes(runtime, mode, tmp_path):
    gcs_script(Observed(SCRIPTS["gcs.bt"], tmp_path, runtime, mode))


def test_no_one_liner_goes_untested():
    assert len(ONE_LINERS) == len(re.findall(r"^sudo bpftrace", PAGE, re.M)) and set(CHECKS) == {*ONE_LINERS, *SCRIPTS}
    assert set(re.findall(r"^sudo (bpftrace .*)", (ROOT / "README.md").read_text(), re.M)) <= set(ONE_LINERS.values())


def test_probes_lists_what_the_library_has():
    notes = re.findall(
        r"Provider: (\w+)\s+Name: (\w+)\s+Location.*\s+Arguments: (.*)", run(["readelf", "-n", LIBRARY]).stdout
    )
    listed = of_type(parse(succeed("probes", "--json")), "probe", library=str(LIBRARY))

    assert sorted(
        (f"dotnet:{name}", len(arguments.split())) for provider, name, arguments in notes if provider == "dotnet"
    ) == sorted((probe["name"], len(probe["arguments"].split(","))) for probe in listed)
    assert all(re.fullmatch(r"(8@%?\w+ ?)+", arguments) for _, _, arguments in notes)
    assert all(f"`{probe['name']}`" in PAGE for probe in listed)
