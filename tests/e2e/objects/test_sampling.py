"""The shares that sampling gives to periodic patterns, and what it does to other tools' ticks."""

import re
from collections import Counter

import pytest

from harness import (
    BY_TICKS,
    GCTRACE,
    ROOMY,
    RUNTIMES,
    Child,
    dotnet_gcdump,
    dotnet_trace,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    succeed,
    workload,
)
from oracle import ask

LOCKING_SEED = 8


def worst_errors(runtime, seed, patterns, megabytes, *options):
    """For each periodic pattern, the largest error in an array's share of it."""
    command = workload(f"Allocator.Patterns {seed} {patterns} {megabytes}", runtime=runtime)
    lines = parse(succeed("alloc", "--json", *ROOMY, *options, "--", *command))
    sampled, errors = Counter(), []
    for line in of_type(lines, "alloc"):
        if re.match(r"(Workloads\.Allocator\+)?Cell.*\[\]$", line["type_name"]):
            sampled[int("".join(re.findall(r"\+D(\d)", line["type_name"])))] += line["bytes"]
    for pattern in of_type(lines, "pattern"):
        period = sum(pattern["sizes"])
        parts = [sampled[10 * pattern["number"] + slot] for slot in range(len(pattern["sizes"]))]
        assert sum(parts) == pytest.approx(megabytes * 1e6, rel=0.15)
        errors.append(max(abs(part / sum(parts) - size / period) for part, size in zip(parts, pattern["sizes"])))
    assert len(errors) == patterns
    return errors


def test_the_default_shares_out_a_pattern_on_which_ticks_lock():
    """The bound is some twenty standard deviations of the random samples."""
    assert worst_errors(10, LOCKING_SEED, 1, 1000, *BY_TICKS)[0] > 0.2
    assert worst_errors(10, LOCKING_SEED, 1, 1000)[0] < 0.1


@pytest.mark.statistical
def test_the_default_shares_out_every_pattern():
    alone = [worst_errors(10, seed, 1, 200)[0] for seed in range(40)]
    in_turn = worst_errors(10, 1, 40, 100)
    print(f"worst errors: {max(alone):.3f} alone, {max(in_turn):.3f} in turn")

    assert max(alone + in_turn) < 0.07


@pytest.mark.statistical
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_ticks_can_lock_on_a_pattern(runtime):
    """The manual says so, of every runtime."""
    errors = sorted(error for seed in (1, 2, 3) for error in worst_errors(runtime, seed, 40, 100, *BY_TICKS))
    print(f".NET {runtime}: {sum(error > 0.07 for error in errors)} of {len(errors)} stray, by up to {errors[-1]:.2f}")

    assert errors[-1] > 0.2


def start_periodic(path):
    """A process under `alloc`, and a function that has it allocate until its samples are events of a given name."""
    target = start_target()
    alloc = Child([GCTRACE, "alloc", "--json", "--no-stacks", "-p", target.pid, "-o", path])
    alloc.wait_for("process")

    def last_sample():
        target.do("allocate 10")
        events = of_type(parse(gctrace("report", path, "--json", "--events").stdout), "event")
        return [event["name"] for event in events if "Allocation" in (event["name"] or "")][-1:]

    return target, alloc, lambda name: eventually(lambda: last_sample() == [name])


@pytest.mark.parametrize("tool", ["dotnet-trace", "gctrace"])
def test_random_samples_give_way_while_another_tool_may_want_ticks(tool, tmp_path):
    target, alloc, await_samples = start_periodic(tmp_path / "ours")
    await_samples("AllocationSampled")
    if tool == "gctrace":
        other = start_trace(target, "--providers", "runtime:gc:5", "-o", tmp_path / "theirs")
    else:
        other = Child(dotnet_trace("collect", "-p", target.pid, "--profile", "gc-verbose", "-o", tmp_path / "theirs"))
    await_samples("GCAllocationTick")
    target.do("allocate 100")
    other.interrupt()
    await_samples("AllocationSampled")

    assert len(of_type(ask("stacks", tmp_path / "theirs"), "event", name="GC/AllocationTick")) > 900
    assert only(alloc.interrupt(), "summary")["lost"] == 0 and "random sampling" not in "".join(alloc.errors)


def test_the_switch_between_samples_does_not_repeat_a_heap_dump(tmp_path):
    target, _, await_samples = start_periodic(tmp_path / "ours")
    await_samples("AllocationSampled")
    before = target.do("nothing")["counts"][2]
    assert run(dotnet_gcdump("collect", "-p", target.pid, "-o", tmp_path / "dump.gcdump")).returncode == 0
    await_samples("AllocationSampled")

    assert target.do("nothing")["counts"][2] == before + 1
