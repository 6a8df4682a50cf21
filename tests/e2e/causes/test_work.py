"""The GC's work by phase, on programs that are made to spend it in one, and beside TraceEvent's times."""

import re
from statistics import median

import pytest

from harness import GC_MODES, USUAL, of_type, only, parse, succeed, workload
from oracle import ask

GCS = 15
PROGRAMS = {"Cards": "cards", "Stacks": "stacks", "DependentHandles": "dependent_handles"}
SEARCHES = {"Cards": "card-marking", "Stacks": "stack-marking", "DependentHandles": "dependent-handles"}


def trace(program, runtime, mode, file):
    command = workload(f"Phases.{program} {GCS}", runtime=runtime)
    lines = parse(succeed("run", "--json", "-o", file, "--", *command, env=GC_MODES[mode]))
    return lines, of_type(lines, "gc", reason="InducedCompacting" if program == "Compacting" else "Induced")[-GCS:]


@pytest.mark.parametrize("runtime, mode", [(8, "server"), (USUAL, "workstation")])
@pytest.mark.parametrize("program, phase", PROGRAMS.items())
def test_the_planted_phase_is_the_largest(program, phase, runtime, mode, tmp_path):
    lines, gcs = trace(program, runtime, mode, tmp_path / "t")
    typical = {name: median(gc["work"][name] for gc in gcs) for name in gcs[0]["work"]}

    # One heap's thread can do all of it, and with two the other then waits as long.
    assert max(typical.keys() - {"imbalance", "relocate"}, key=typical.get) == phase
    assert all(sum(gc["work"].values()) == gc["breakdown"]["work_ns"] for gc in gcs if gc["breakdown"]["work_ns"])
    assert only(lines, "summary")["work"] == {
        name: sum(gc["work"][name] for gc in of_type(lines, "gc")) for name in typical
    }
    assert mode == "server" or not typical["imbalance"]


@pytest.mark.statistical
@pytest.mark.parametrize(
    "runtime, mode", [(8, "server"), (8, "workstation"), (USUAL, "server"), (USUAL, "workstation")]
)
@pytest.mark.parametrize("program", [*PROGRAMS, "Compacting"])
def test_the_runtimes_phases_are_nine_tenths_of_the_work(program, runtime, mode, tmp_path):
    _, gcs = trace(program, runtime, mode, tmp_path / "t")

    assert median(gc["work"]["other"] / sum(gc["work"].values()) for gc in gcs) < 0.1


def test_a_time_that_cannot_be_does_not_crowd_out_the_others():
    """In gen1 GCs of this program, .NET 8 says that compaction took over an hour."""
    work = workload("Incidents.Begin WorkInHand false", "Incidents.AwaitSteps 30", runtime=8)
    lines = parse(succeed("run", "--json", "--events", "--", *work))
    times = [event["fields"]["Times"] for event in of_type(lines, "event") if "Times" in event["fields"]]
    wrong = [gc["work"] for gc, each in zip(of_type(lines, "gc"), times) if max(each) > 1e9]

    assert wrong and all(work["stacks"] > work["compact"] for work in wrong)


def test_the_later_phases_are_traceevents(tmp_path):
    """Without the kernel's evidence nothing is scaled."""
    work = workload(f"Phases.Compacting {GCS}", "collect 2 3")
    gcs = of_type(
        parse(succeed("run", "--json", "--no-causes", "-o", tmp_path / "t", "--", *work)), "gc", kind="blocking"
    )
    times = {gc["number"]: gc["times_us"] for gc in ask("gcs", tmp_path / "t")}
    phases = ("plan", "relocate", "compact", "sweep")

    assert {gc["compacting"] for gc in gcs} == {False, True}
    for gc in gcs:
        theirs = [1000 * (time or 0) for time in times[gc["number"]][4:8]]
        assert [gc["work"][phase] for phase in phases] == pytest.approx(theirs, rel=0.02, abs=2000), gc


def test_run_names_the_phase_totals_the_phases_and_ends_with_findings():
    text = succeed("run", "--", *workload(f"Phases.Stacks {GCS}"))

    assert re.search(r" gc-work: .* of work to promote .*, [\d.]+ ms of it marking from stacks\b", text)
    assert re.search(r"\n  GC work     marking from stacks [\d.]+ m?s", text)
    assert re.search(r"\nFindings\n(.*\n)*  \d. GCs were asked for\n", text)


def findings(*commands, env=None):
    lines = of_type(parse(succeed("run", "--json", "--", *workload(*commands), env=env)), "finding")
    costs = [line["cost_ns"] for line in lines if line["cost_ns"] is not None]

    assert costs == sorted(costs, reverse=True)
    return {line["name"] for line in lines}


@pytest.mark.statistical
@pytest.mark.parametrize("mode", ["workstation", "server"])
@pytest.mark.parametrize("program, name", SEARCHES.items())
def test_a_long_search_is_a_finding(program, name, mode):
    assert findings(f"Phases.{program} 100", env=GC_MODES[mode]) & set(SEARCHES.values()) == {name}


def test_a_search_is_told_from_the_marking_of_what_it_finds():
    assert "stack-marking" in findings("Phases.Stacks 60")
    assert "stack-marking" not in findings("Phases.HeldByOneFrame 5")


@pytest.mark.statistical
def test_background_gcs_that_follow_each_other_are_a_finding():
    assert "background-cost" in findings("Phases.Background 10")
