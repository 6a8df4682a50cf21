"""Processes that are traced through their diagnostics socket: NativeAOT, a forbidden profiler, and --no-bpf."""

import os
import re
import signal
from pathlib import Path

import pytest

from agents import Agent
from harness import DOTNET, GCTRACE, MAIN_RUNTIMES, RUNTIMES, Child, counted_between, eventually, gctrace, load_until
from harness import of_type, only, parse, proc_entries, run, start_target, start_trace, succeed, web_counters, workload
from oracle import assert_agrees_with_traceevent

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
AOT_SERVICE = DOTNET / "AotWeb/AotWeb"


def counts_in(lines):
    """As GC.CollectionCount has them."""
    return [sum(gc["generation"] >= generation for gc in of_type(lines, "gc")) for generation in range(3)]


def address_of(service):
    return eventually(lambda: service.output)[0].strip()


def sessions_in(pid):
    """Each has a socket, beside the one at which the runtime listens."""
    links = proc_entries(pid, "fd/*", os.readlink).values()
    return sum("socket:" in link for link in links) - 1


def test_a_native_aot_service_has_its_own_counts_in_a_capture_that_traceevent_opens(tmp_path):
    service = Child([AOT_SERVICE])
    address = address_of(service)
    trace = start_trace(service, "-o", tmp_path / "capture")
    before = web_counters(address)
    load_until(address, lambda: counted_between(before, web_counters(address))[0] > 3)
    after = web_counters(address)
    lines = trace.interrupt()
    summary = only(lines, "summary")

    assert counts_in(lines) == counted_between(before, after) and summary["complete"] and of_type(lines, "memory")
    assert only(lines, "process")["runtime"].startswith("10.")
    assert "without causes of pauses" in "".join(trace.errors) and "NativeAOT" in "".join(trace.errors)
    assert counts_in(assert_agrees_with_traceevent(tmp_path / "capture")) == counts_in(lines)


def test_ps_top_and_the_agent_take_a_native_aot_service(machine):
    agent = Agent(machine)
    service = machine.start([AOT_SERVICE])
    address = address_of(service)
    service.settle()
    agent.until_traced(service.inner_pid)
    load_until(address, lambda: web_counters(address)["counts"][0] > 3)

    agent.until("gc_collections_total", web_counters(address)["counts"][0], pid=service.inner_pid)
    assert only(machine.ps(), "process", pid=service.inner_pid)["traceable"]
    assert "AotWeb" in machine.must(GCTRACE, "top", "--duration", "500ms")


def test_alloc_names_a_native_aot_services_types_by_its_symbols(tmp_path):
    """Each request makes a string of 40 kB."""
    service = Child([AOT_SERVICE])
    address = address_of(service)
    trace = Child([GCTRACE, "alloc", "--json", "-p", service.pid, "-o", tmp_path / "capture"])
    trace.wait_for("process")
    before = web_counters(address)
    load_until(address, lambda: counted_between(before, web_counters(address))[0] > 3)
    sites = of_type(trace.interrupt(), "alloc")

    assert sites[0]["type_name"] == "String" and sites[0]["bytes"] > 0.8 * sum(site["bytes"] for site in sites)
    assert not [site for site in sites if site["type_name"] == "NULL" or "unknown" in site["type_name"]]
    assert of_type(parse(succeed("alloc", "--json", tmp_path / "capture")), "alloc") == sites


def test_heap_takes_a_native_aot_service_but_not_under_server_gc_which_would_crash():
    workstation, server = (Child([AOT_SERVICE], {"DOTNET_gcServer": mode}) for mode in "01")
    addresses = [address_of(service) for service in (workstation, server)]
    lines = parse(succeed("heap", "--json", "--top", "10000", "-p", workstation.pid))
    counts = {line["type_name"]: line["count"] for line in of_type(lines, "heap_type")}

    assert only(lines, "heap")["complete"] and counts["String"] > 1000
    assert counts["[static fields]"] > 100 and not [name for name in counts if "[unknown" in name]
    assert sum(count for name, count in counts.items() if "built at run time" in name) < 0.02 * sum(counts.values())
    assert [count for name, count in counts.items() if name.endswith("_Builder_WebApplication")] == [1]
    for words in (["heap"], ["run", "--providers", "runtime:0x1980001:5"]):
        refused = gctrace(*words, "-p", server.pid)
        assert refused.returncode == 1 and "DOTNET_gcServer=0" in refused.stderr
    assert [web_counters(address)["counts"][2] > 0 for address in addresses] == [True, False]


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_alloc_and_heap_without_bpf(runtime):
    target = start_target(runtime)
    trace = Child([GCTRACE, "alloc", "--no-bpf", "--json", "-p", target.pid])
    trace.wait_for("process")
    before, after = target.do("nothing"), target.do("allocate 200")
    first = of_type(trace.interrupt(), "alloc")[0]
    target.do("objects 400")
    lines = parse(succeed("heap", "--no-bpf", "--json", "-p", target.pid))

    assert first["type_name"] == "System.Byte[]"
    assert first["bytes"] == pytest.approx(after["allocated"] - before["allocated"], rel=0.03)
    assert [line["count"] for line in of_type(lines, "heap_type") if line["type_name"].endswith("Link")] == [200_000]
    assert "gctrace-probe" not in Path(f"/proc/{target.pid}/maps").read_text()


def test_an_ordinary_user_traces_their_own_process(public, tmp_path):
    folder = Path(run(["mktemp", "-d"], **NOBODY).stdout.strip())
    words = [public / "dotnet/dotnet", public / "Workload/Workload.dll", "stdin"]
    target = Child(words, {"HOME": str(folder)}, **NOBODY)
    before = target.do("nothing")
    trace = Child([public / "gctrace", "run", "--no-bpf", "--json", "-p", target.pid, "-o", folder / "t"], **NOBODY)
    trace.wait_for("process")
    target.do("collect 0 30")
    target.do("collect 2 2")
    after = target.do("keep 60")
    lines = trace.interrupt()
    capture = (folder / "t").read_bytes()
    (tmp_path / "capture").write_bytes(capture)
    run(["rm", "-r", folder])

    assert counts_in(lines) == counted_between(before, after) and only(lines, "summary")["complete"]
    assert counts_in(assert_agrees_with_traceevent(tmp_path / "capture")) == counts_in(lines)
    assert of_type(
        parse(run([public / "gctrace", "memory", "--no-bpf", "--json", "-p", target.pid], **NOBODY).stdout), "memory"
    )
    assert "gctrace-probe" not in Path(f"/proc/{target.pid}/maps").read_text()
    assert "another user's" in run([public / "gctrace", "run", "--no-bpf", "-p", start_target().pid], **NOBODY).stderr


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_forbidden_profiler_leaves_the_socket_and_each_gc_comes_without_a_next(runtime):
    target = start_target(runtime=runtime, env={"DOTNET_EnableDiagnostics_Profiler": "0"})
    trace = start_trace(target)
    number = target.do("collect 1 1")["counts"][0]

    assert trace.wait_for("gc")["number"] == number
    assert target.wait() == 0 and trace.wait() == 0 and only(trace.lines, "summary")["complete"]
    assert "DOTNET_EnableDiagnostics_Profiler=0" in "".join(trace.errors)


def test_a_launched_command_is_found_and_keeps_its_status():
    trace = Child([GCTRACE, "run", "--no-bpf", "--json", "--", *workload("stdin", "exit 3")])
    trace.wait_for("process")
    trace.send("collect 2 3")

    assert trace.wait() == 3 and counts_in(trace.lines) == [3, 3, 3]


def test_new_processes_are_found(machine):
    trace = machine.start([GCTRACE, "run", "--no-bpf", "--json"])
    target = machine.target()
    trace.wait_for("process", pid=target.inner_pid)
    trace.settle()
    before, after = target.do("nothing"), target.do("collect 0 2")

    assert counts_in(trace.interrupt()) == counted_between(before, after)


def test_enable_passes_over_it_and_says_so(machine):
    target = machine.target(env={"DOTNET_EnableDiagnostics_Profiler": "0"})
    machine.trace()
    for_all = machine.gctrace("enable", "runtime:gc:verbose")

    assert for_all.returncode == 0 and "keeps the providers" in for_all.stderr
    assert machine.gctrace("disable", "runtime", "-p", target.inner_pid).returncode == 1
    assert re.search(rf"^ *{target.inner_pid} .* runtime:gc:informational$", machine.must(GCTRACE, "status"), re.M)


def test_a_killed_target_is_told_of():
    target = start_target()
    trace = start_trace(target, "--no-bpf")
    target.signal(signal.SIGKILL)

    assert trace.wait() == 0 and only(trace.lines, "summary")["tail"] == "killed"


def test_a_stopped_gctrace_neither_holds_up_the_exit_nor_loses_events():
    target = start_target()
    trace = start_trace(target, "--no-bpf")
    os.killpg(trace.pid, signal.SIGSTOP)
    target.do("collect 0 2000")

    assert target.wait() == 0
    os.killpg(trace.pid, signal.SIGCONT)
    assert trace.wait() == 0 and counts_in(trace.lines)[0] == 2000


def test_a_killed_gctrace_leaves_no_session():
    target = start_target()
    trace = start_trace(target, "--no-bpf")
    assert sessions_in(target.pid) == 1
    os.killpg(trace.pid, signal.SIGKILL)

    eventually(lambda: not sessions_in(target.pid))
    assert not target.do("collect 0 1")["events_on"] and target.wait() == 0


def test_refusals():
    closed = start_target(env={"DOTNET_EnableDiagnostics": "0"})

    for pid, words in ((closed.pid, "DOTNET_EnableDiagnostics=0"), (Child(["cat"]).pid, "not a .NET process")):
        result = gctrace("run", "--no-bpf", "-p", pid)
        assert result.returncode == 1 and words in result.stderr
    assert gctrace("collect", "--no-bpf", "-p", closed.pid).returncode == 2
