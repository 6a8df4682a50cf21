"""One capture for an incident, and the findings in the agent's metrics."""

import pytest

from agents import Agent
from harness import GCTRACE, Child, eventually, of_type, only, parse, succeed
from incidents import INCIDENTS


@pytest.mark.parametrize(
    "name, option, method",
    [
        ("cache", "--live", "Remember"),
        ("large-buffers", "--live", "Serialize"),
        ("collect", "--live", "TidyUp"),
        ("malloc-leak", "--native", "ReadFrame"),
        pytest.param("expiring", "--live", "NewEntry", marks=pytest.mark.statistical),
        pytest.param("gen0-small", "--live", "Garbage", marks=pytest.mark.statistical),
    ],
)
def test_one_capture_has_causes_memory_and_the_methods_behind_its_finding(name, option, method, tmp_path):
    incident, capture = INCIDENTS[name], tmp_path / "incident.nettrace"
    target = incident.program.start(tmp_path)
    trace = Child([GCTRACE, "alloc", option, "--json", "-p", target.pid, "-o", capture])
    trace.wait_for("process")
    target.do("Incidents.AwaitSteps 320")
    trace.interrupt()
    lines = parse(succeed("report", "--json", capture))
    first = only(lines, "finding", name=incident.finding)["methods"][0]

    assert all(gc["cause"] for gc in of_type(lines, "gc")) and only(lines, "process")["missing_evidence"] == []
    assert len(of_type(lines, "memory")) > 1 and only(lines, "summary")["settings"]
    assert first["name"] == f"Workloads.Incidents.{method}" and first["percent"] > 50
    assert f"Methods  {first['name']} ({first['percent']}% of " in succeed("report", capture)


@pytest.mark.glibc
def test_the_agent_serves_each_finding_with_its_cost(machine):
    agent = Agent(machine)
    quiet, busy = machine.target(), machine.target()
    agent.until_traced(quiet.inner_pid, busy.inner_pid)
    busy.do("Parts.Freed 200 6000 200 4")
    gcs = busy.do("collect 2 3")["counts"][0]
    agent.until("gc_collections_total", gcs, pid=busy.inner_pid)
    metrics = eventually(lambda: each if (each := agent.scrape()).sum("finding_cost_bytes") > 180e6 else None)

    assert metrics.sum("finding", pid=busy.inner_pid, finding="induced") == 1
    assert 0 < metrics.sum("finding_cost_seconds", finding="induced") <= metrics.sum("gc_pause_seconds_sum")
    assert metrics.sum("finding_cost_bytes", pid=busy.inner_pid, finding="malloc-retention") > 180e6
    assert not metrics.find("finding", pid=quiet.inner_pid)
