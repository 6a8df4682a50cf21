"""Two traces side by side: a program that has not changed, and one whose pauses or allocation have been doubled."""

import pytest
from selenium.webdriver.common.by import By

from harness import GC_MODES, gctrace, of_type, only, parse, start_target, start_trace, succeed, workload
from oracle import ask

PAIRS = 20


def record(file, kilobytes=2000, thousands=300, env=None):
    command = workload(f"Phases.Steady 40 {kilobytes} {thousands}")
    succeed("run", "--no-stacks", "-o", file, "--force", "--", *command, env=env)
    return file


def significant(before, after):
    return {
        line["measure"]
        for line in of_type(parse(succeed("compare", "--json", before, after)), "difference", significant=True)
    }


def record_double_pauses(file, before):
    """Pauses do not grow in proportion to the objects, so it tries until they are about twice as long."""
    thousands = 700
    for _ in range(8):
        record(file, thousands=thousands)
        new, old = (sum(gc["pause_ms"] for gc in ask("gcs", trace)) for trace in (file, before))
        if 1.8 < new / old < 2.3:
            return file
        thousands = round(thousands * 2 * old / new)
    pytest.fail("the pauses could not be doubled")


@pytest.mark.statistical
def test_noise_is_no_difference_and_a_doubling_is_one(tmp_path):
    alarms = []
    for _ in range(PAIRS):
        before = record(tmp_path / "before")
        alarms.append(significant(before, record(tmp_path / "same")))
        assert "allocation_rate" in significant(before, record(tmp_path / "allocating", kilobytes=4000))
        assert {"pause_mean", "pause_p50", "paused_percent"} & significant(
            before, record_double_pauses(tmp_path / "slow", before)
        )

    print("False alarms:", alarms)
    assert len(list(filter(None, alarms))) <= 1, alarms


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    """The second has thirty times the objects, so that no load on the machine hides it."""
    folder = tmp_path_factory.mktemp("compare")
    for name, thousands, mode in (("small", 50, "workstation"), ("large", 1500, "server")):
        target = start_target(env=GC_MODES[mode])
        trace = start_trace(target, "--no-stacks", "-o", folder / name)
        target.do(f"Phases.Steady 40 2000 {thousands}")
        trace.interrupt()
    return folder / "small", folder / "large"


def test_the_figures_are_the_reports_and_the_change_is_seen(traces, browser, tmp_path):
    lines = parse(succeed("compare", "--json", *traces))
    summaries = [only(parse(succeed("report", "--json", file)), "summary") for file in traces]
    text = succeed("compare", *traces, "--html", tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())

    for measure, field in (("pause_p50", "pause_p50_ns"), ("allocation_rate", "allocated_bytes_per_second")):
        line = only(lines, "difference", measure=measure)
        assert [line["before"], line["after"]] == [summary[field] for summary in summaries]
    assert significant(*traces) == significant(*reversed(traces)) >= {"pause_p50", "gc_objects", "gc_mode"}
    assert only(lines, "difference", kind="finding", measure="induced")["after"] is True
    assert (
        not significant(traces[0], traces[0]) and "WORSE" in text and "BETTER" in succeed("compare", *reversed(traces))
    )
    assert "gc_mode workstation server CHANGED" in [
        row.text for row in browser.find_elements(By.CLASS_NAME, "significant")
    ]


@pytest.mark.parametrize(
    "condition, status, message",
    [
        (" Worse ", 3, "holds, for "),
        ("pause_p50>+50%", 3, "holds, for pause_p50"),
        ("Pause-P50 > + 100000 %", 0, ""),
        ("gc objects > 20 MB", 3, "holds"),
        ("resident > 10G", 0, ""),
        ("pause_max > 1 us", 3, "holds"),
        ("paused_percent > 100%", 0, ""),
        ("allocation_rate > 1 MB/s", 3, "holds"),
        ("pause_p99 > +10%", 1, "cannot be checked"),
        ("pause_p50 > 20%", 2, "write +20%"),
        ("pause_p50 > 20", 2, "needs a unit"),
        ("pause > 1ms", 2, "pause_mean, pause_p50"),
        ("pause_p50", 2, "in quotes"),
    ],
)
def test_fail_if(traces, condition, status, message):
    result = gctrace("compare", *traces, "--fail-if", condition)

    assert result.returncode == status and message in result.stderr


def test_wrong_calls_and_files(traces, tmp_path):
    (tmp_path / "text").write_text("hello")

    assert gctrace("compare", traces[0], traces[0], "--fail-if", "worse").returncode == 0
    assert gctrace("compare", traces[0]).returncode == gctrace("compare", *traces, traces[0]).returncode == 2
    result = gctrace("compare", traces[0], tmp_path / "text", "--html", tmp_path / "page.html")
    assert result.returncode == 1 and "not a trace" in result.stderr and not (tmp_path / "page.html").exists()
