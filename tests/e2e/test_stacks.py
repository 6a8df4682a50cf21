"""Stacks are whole, and their frames have names, wherever the code comes from."""

import signal

import pytest

from harness import RUNTIMES, eventually, of_type, parse, start_target, start_trace, succeed, workload

CALLERS = [f"Workloads.Callers.{name}" for name in ("Bottom", "Small", "Smaller", "Loop", "Outer")]
OWNERS = {"plain": "Workloads.Callers.Through", "loaded": "Workloads.Callers.Through"}
OWNERS |= {"dynamic": "dynamicClass.dynamic", "emitted": "Made.Maker.emitted"}


def late_stacks(lines):
    threads = [gc["late_thread"] for gc in of_type(lines, "gc") if gc["late_thread"]]
    return [thread["stack"] for thread in threads if thread["stack"][:1] == ["Workloads.Callers.Hold"]]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_no_caller_vanishes_above_a_replaced_loop_or_a_frameless_method(runtime):
    lines = parse(succeed("alloc", "--json", "--", *workload("Callers.Allocate", runtime=runtime)))
    (site,) = of_type(lines, "alloc", type_name="System.UInt16[]")

    assert site["stack"][:6] == [*CALLERS, "Workloads.Callers.Allocate"]
    assert site["stack"][-1] == "Workloads.Program.Main"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_late_threads_stack_is_whole_and_named_without_a_rundown(runtime, tmp_path):
    """Once the diagnostics socket is gone, there can be none."""
    target = start_target(runtime, {"TMPDIR": str(tmp_path)})
    trace = start_trace(target)
    next(tmp_path.glob("dotnet-diagnostic-*")).unlink()
    for kind in OWNERS:
        target.do(f"Callers.Late {kind}")
    stacks = late_stacks(trace.interrupt())

    assert [stack[1:7] for stack in stacks] == [[*CALLERS, name] for name in OWNERS.values()]
    assert all("[unknown]" not in stack and "<Late>" in stack[7] for stack in stacks)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_code_that_is_unloaded_before_it_is_asked_about_gets_no_other_name(runtime):
    target = start_target(runtime)
    trace = start_trace(target)
    target.do("many 1")  # keeps the heap of dynamic code alive, so that a freed block is used again
    for rounds, commands in enumerate([["LateAndGone dynamic0", "Late dynamic1"], ["LateAndGone emitted"]], 2):
        trace.signal(signal.SIGSTOP)
        for command in commands:
            target.do(f"Callers.{command}")
        trace.signal(signal.SIGCONT)
        eventually(lambda: len(late_stacks(trace.lines)) == rounds)

    assert [stack[6] for stack in late_stacks(trace.interrupt())] == ["[unknown]", "dynamicClass.dynamic1", "[unknown]"]
    assert target.wait() == 0
