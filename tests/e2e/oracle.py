"""TraceEvent's word on a trace, and recording one with the real dotnet-trace."""

from pathlib import Path

import pytest

from harness import DOTNET, Env, Line, Words, dotnet_trace, of_type, parse, run, succeed

KINDS = {"NonConcurrentGC": "blocking", "BackgroundGC": "background", "ForegroundGC": "foreground"}
ROOTS = [
    "Stack",
    "FinalizeQueue",
    "Handles",
    "Older",
    "SizedRef",
    "Overflow",
    "DependentHandles",
    "NewFinalizeQueue",
    "Steal",
    "BackgroundRoots",
]


def oracle_command(question: str, path: Path) -> Words:
    return [DOTNET / "10/dotnet", DOTNET / "Oracle/Oracle.dll", question, path]


def ask(question: str, path: Path) -> list[Line]:
    result = run(oracle_command(question, path))
    assert result.returncode == 0 and not result.stderr, result.stderr
    return parse(result.stdout)


def record_with_dotnet_trace(path: Path, options: Words, command: Words, env: Env | None = None) -> None:
    """Through `env`, so that the variables are the target's and not the tool's."""
    variables = [f"{name}={value}" for name, value in (env or {}).items()]
    result = run(dotnet_trace("collect", "-o", path, *options, "--", "/usr/bin/env", *variables, *command))
    assert result.returncode == 0, result.stdout + result.stderr


def report(path: Path, *options: object) -> list[Line]:
    return parse(succeed("report", path, "--json", *options))


def expected_survival(generation: Line) -> object:
    """TraceEvent's rate is negative for a heap that claims more free space than size; we count that heap as 0."""
    rates = generation["heap_survivals"]
    if generation["survival"] is None or min(rates) >= 0:
        return generation["survival"]
    return sum(max(rate, 0) for rate in rates) // len(rates)


def assert_same_sizes(ours: Line, theirs: Line, survival: bool) -> None:
    def same(ours_bytes: int, their_mb: float) -> bool:
        return bool(ours_bytes == pytest.approx(their_mb * 1e6, abs=1))

    assert same(ours["after_bytes"], theirs["after_mb"]) and same(ours["promoted_bytes"], theirs["promoted_mb"])
    # TraceEvent takes this unsigned field for a signed one.
    assert (ours["pinned_objects"], ours["finalizable_bytes"]) == (theirs["pinned"], theirs["finalizable"] % 2**64)
    # TraceEvent drops a background GC's history if that comes after its end, and adds it to a foreground GC's if
    # it comes during one.
    assert theirs["has_history"] or ours["kind"] != "blocking"
    assert not theirs["has_history"] or same(ours["before_bytes"], theirs["before_mb"])
    for generation, expected in zip(ours["generations"].values(), theirs["generations"]):
        assert same(generation["after_bytes"], expected["after_mb"])
        if theirs["has_history"] and expected["free_mb"] is not None:
            assert same(generation["free_bytes"], expected["free_mb"])
            assert not survival or generation["survival_percent"] == expected_survival(expected)


def assert_agrees_with_traceevent(path: Path, survival: bool = True) -> list[Line]:
    """GC by GC. Returns our lines."""
    lines = report(path)
    ours = {(gc["pid"], gc["number"]): gc for gc in of_type(lines, "gc")}
    theirs = {(gc["pid"], gc["number"]): gc for gc in ask("gcs", path)}

    assert ours and ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        gc = ours[key]
        assert (gc["generation"], gc["reason"]) == (expected["generation"], expected["reason"])
        assert gc["suspend_ns"] == pytest.approx(expected["suspend_ms"] * 1e6, abs=10)
        assert gc["duration_ns"] == pytest.approx(expected["duration_ms"] * 1e6, abs=10)
        assert_same_sizes(gc, expected, survival)
        if (gc["kind"], expected["kind"]) == ("blocking", "BackgroundGC"):
            # Announced as background but run as blocking: TraceEvent has nothing but its suspension.
            assert expected["pause_ms"] == expected["suspend_ms"] and gc["pause_ns"] > gc["duration_ns"]
        else:
            assert gc["kind"] == KINDS[expected["kind"]]
            assert gc["pause_ns"] == pytest.approx(expected["pause_ms"] * 1e6, abs=10), key
    return lines
