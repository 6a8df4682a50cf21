"""The GC's settings and where each was set, against what was planted and what the runtime tells the program."""

import shutil
import signal

import pytest

from agents import Agent
from harness import DOTNET, RUNTIMES, USUAL, WORKLOAD, Child, dotnet, of_type, only, parse, start_trace, succeed
from incidents import DATAS, MIB, SERVER, Program
from oracle import report


def settings_of(target):
    return only(parse(succeed("memory", "--json", "-p", target.pid)), "summary")["settings"]


def given(settings):
    return {name: (each["value"], each["source"]) for name, each in settings.items() if each["source"] != "default"}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_has_its_value_and_its_source(runtime, tmp_path):
    env = {"DOTNET_gcServer": "1", "COMPlus_GCgen0size": "2000000", "DOTNET_GCHeapHardLimitPercent": "32"}
    env |= {"DOTNET_GCNoAffinitize": "true"}  # no number, so the runtime ignores it
    properties = {"System.GC.Server": False, "System.GC.Concurrent": False, "System.GC.ConserveMemory": 5}
    target = Program("Idle", env, properties | {"System.GC.HeapCount": 2}, memory_mib=400).start(tmp_path, runtime)
    target.do("Counters.Configuration")
    own = only(target.lines, "configuration")

    assert own["ServerGC"] and not own["NoAffinitize"]
    assert given(settings_of(target)) == {
        "server": (True, "environment"),
        "concurrent": (False, "runtimeconfig"),
        "heap_count": (own["HeapCount"], "runtimeconfig"),
        "heap_hard_limit": (200 * MIB, "environment"),
        "gen0_size": (32 * MIB, "environment"),
        "conserve_memory": (5, "runtimeconfig"),
    }


def test_a_container_gives_the_hard_limit_and_the_quota(tmp_path):
    target = Program("Idle", {}, memory_mib=400, cpu_percent=150).start(tmp_path)
    lines = parse(succeed("memory", "--json", "-p", target.pid))
    process = only(lines, "process")

    assert given(only(lines, "summary")["settings"]) == {"heap_hard_limit": (300 * MIB, "container")}
    assert (process["cpu_limit_millicores"], process["memory_limit_bytes"]) == (1500, 400 * MIB)
    assert (
        not of_type(lines, "finding")
        and only(lines, "check", why_not="that takes two samples of memory")["judged"] is False
    )


@pytest.mark.parametrize(
    "runtime, env",
    [
        (8, {"DOTNET_gcServer": "1"}),
        (8, DATAS),
        (USUAL, {"DOTNET_gcServer": "1"}),
        (USUAL, SERVER),
        (USUAL, DATAS | {"DOTNET_GCHeapCount": "2"}),
    ],
)
def test_datas_is_on_where_server_gc_starts_with_one_heap(runtime, env, tmp_path):
    target = Program("Idle", env).start(tmp_path, runtime)
    trace = start_trace(target)
    target.do("collect 0 1")
    lines = trace.interrupt()

    assert only(lines, "summary")["settings"]["datas"]["value"] == (of_type(lines, "gc")[0]["heaps"] == 1)


@pytest.mark.parametrize("way", ["relative", "self-contained", "single-file"])
def test_the_file_is_found_however_the_program_was_started(way):
    words = [dotnet(), WORKLOAD.name] if way == "relative" else [DOTNET / way / "Bundled"]
    target = Child([*words, "stdin"], cwd=WORKLOAD.parent)
    target.do("nothing")

    assert given(settings_of(target)) == {"gen0_size": (16 * MIB, "environment")}


def test_without_the_file_a_source_is_unknown(tmp_path):
    target = Child([dotnet(), shutil.copytree(WORKLOAD.parent, tmp_path / "app") / WORKLOAD.name, "stdin"])
    target.do("nothing")
    (tmp_path / "app/Workload.runtimeconfig.json").unlink()

    assert settings_of(target)["concurrent"] == {"value": True, "source": "unknown"}


def test_the_agents_capture_has_them_after_their_event_has_left_its_window(machine):
    agent = Agent(machine, "--record-window", "100ms")
    target = machine.target(env=DATAS)
    agent.until_traced(target.inner_pid)
    agent.until("gc_collections_total", target.do("spaced 300 2")["counts"][0], pid=target.inner_pid)
    agent.child.signal(signal.SIGUSR1)
    (capture,) = agent.captures(1)
    lines = report(capture)

    assert of_type(lines, "gc")[0]["number"] > 1
    assert only(lines, "summary")["settings"]["datas"] == {"value": True, "source": "environment"}
    assert "DATAS on (by the environment)" in succeed("report", capture)
