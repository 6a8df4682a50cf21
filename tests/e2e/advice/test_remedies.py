"""A finding's settings, taken from gctrace's own output and tried on the same program."""

from dataclasses import replace

import pytest

from accounts import status_bytes
from cgroups import Cgroup
from harness import GCTRACE, RUNTIMES, USUAL, Child, counted_between, of_type, only, parse, start_target, succeed
from incidents import INCIDENTS, MIB, Program, finding_names


def resident(target, before, after):
    return status_bytes(target.pid, "VmRSS")


def exceptions(target, before, after):
    target.do("Incidents.Failures")
    return only(target.lines, "failures")["count"]


def believed_limit(target, before, after):
    return after["available"]


def pause_time(target, before, after):
    return after["pause_ns"] - before["pause_ns"]


def pause_of_a_full_gc(target, before, after):
    return pause_time(target, before, after) / counted_between(before, after)[2]


def throttled_time(target, before, after):
    return Cgroup.made[0].throttled_ns() / counted_between(before, after)[2]


# Each by the kernel's or the runtime's own count.
MEASURES = {
    "arenas": resident,
    "gen0-set": resident,
    "gen0-grown": resident,
    "large-holes": resident,
    "heap-full": exceptions,
    "limit-above": believed_limit,
    "no-background": pause_of_a_full_gc,
    "heaps": throttled_time,
    "heaps-datas": throttled_time,
    "gen0-small": pause_time,
    "gen0-datas": pause_time,
}
EXACT = (resident, exceptions, believed_limit)
WITHOUT_PROPERTIES = {"arenas": RUNTIMES, "gen0-set": RUNTIMES, "gen0-small": RUNTIMES, "gen0-datas": RUNTIMES}
WITHOUT_PROPERTIES |= {"gen0-grown": (8, 9)}


def observe(program, measure, folder, runtime):
    target = program.start(folder, runtime)
    before = target.do("nothing")
    lines = parse(succeed("run", "--json", "-p", target.pid, "--duration", f"{program.seconds}s"))
    figure = measure(target, before, target.do("nothing"))
    Child.kill_all()
    Cgroup.remove_all()
    return lines, figure


@pytest.mark.parametrize(
    "name, runtime",
    [
        pytest.param(
            name,
            runtime,
            marks=[pytest.mark.statistical] * (runtime != USUAL or measure not in EXACT)
            + [pytest.mark.glibc] * (name == "arenas"),
        )
        for name, measure in MEASURES.items()
        for runtime in RUNTIMES
        if runtime >= INCIDENTS[name].oldest_runtime
    ],
)
def test_the_settings_end_the_finding_and_improve_its_measure_by_a_third(name, runtime, tmp_path):
    incident, measure = INCIDENTS[name], MEASURES[name]
    # jemalloc gives memory back over the second after it was freed.
    program = replace(incident.program, seconds=1 if measure in EXACT and name != "arenas" else 3)
    lines, before = observe(program, measure, tmp_path, runtime)
    finding = only(lines, "finding", name=incident.finding)
    remedied = [program.with_settings(finding)] + [program.with_properties(finding)] * bool(finding["runtimeconfig"])

    assert finding["settings"] and finding["price"] and finding["command"].startswith("sudo gctrace ")
    assert bool(finding["runtimeconfig"]) == (runtime not in WITHOUT_PROPERTIES.get(name, ()))
    for each in remedied:
        lines, after = observe(each, measure, tmp_path, runtime)
        assert incident.finding not in finding_names(lines) and after < before * 2 / 3


def test_the_text_gives_both_forms_and_warns_that_the_variable_wins(tmp_path):
    target = INCIDENTS["limit-above"].program.start(tmp_path)
    text = succeed("memory", "-p", target.pid)
    (finding,) = of_type(parse(succeed("memory", "--json", "-p", target.pid)), "finding")

    assert text.splitlines()[-4:] == [
        "     Set      DOTNET_GCHeapHardLimit=0xC000000  # heap hard limit: 201 MB",
        '     Or       "System.GC.HeapHardLimit": 201326592 among the configProperties of runtimeconfig.json, '
        "once the variable is unset",
        f"     Price    {finding['price']}",
        f"     More     sudo gctrace memory -p {target.pid} --duration 1m",
    ]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_with_a_limit_for_each_heap_none_is_advised_for_the_whole(runtime, tmp_path):
    env = {f"DOTNET_GCHeapHardLimit{heap}": "2000000" for heap in ("SOH", "LOH", "POH")}
    target = Program("FullHeap", env).start(tmp_path, runtime)
    lines = parse(succeed("run", "--json", "-p", target.pid, "--duration", "1s"))
    finding = only(lines, "finding", name="heap-limit")

    assert only(lines, "summary")["settings"]["loh_hard_limit"] == {"value": 32 * MIB, "source": "environment"}
    assert not finding["settings"] and "GCHeapHardLimitLOH" in finding["advice"]


def test_memory_finds_a_managed_leak_too():
    target = start_target()
    trace = Child([GCTRACE, "memory", "--json", "-p", target.pid, "--duration", "1h"])
    trace.wait_for("memory")
    for command in ["keep 10", "collect 2 1"] * 8:
        target.do(command)

    assert "gen2-growth" in finding_names(trace.interrupt())
