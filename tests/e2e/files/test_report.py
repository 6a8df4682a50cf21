"""The report's findings and explanations on workloads whose cause is known; the page; the timeline."""

import json
import re
import shutil

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from harness import GC_MODES, ROOMY, gctrace, of_type, only, run, succeed, workload
from oracle import report

HOSTILE = "</script><script>document.title='broken'</script><img src=x>"


def record(folder, *commands, providers="runtime:gc", env=None, options=ROOMY):
    path = folder / "trace.nettrace"
    succeed(
        "run",
        *options,
        "-o",
        path,
        "--log",
        "/dev/null",
        "--providers",
        providers,
        "--",
        *workload(*commands),
        env=env,
    )
    return path


def findings(path):
    # Whether the machine kept a thread from stopping or from a CPU is not the workload's to decide.
    return {line["name"] for line in of_type(report(path), "finding")} - {
        "long-suspension",
        "much-paused",
        "cpu-contention",
        "background-cost",
        "small-gen0",
    }


@pytest.mark.parametrize(
    "commands, env, expected, cause",
    [
        (["allocate 500"], {}, set(), "gen0-budget"),
        (["collect 1 3"], {}, {"induced"}, "induced"),
        (["large 500"], {}, {"large-object-churn"}, "large-budget"),
        (["keep 10", "collect 2 1"] * 8, {}, {"gen2-growth", "induced"}, "induced"),
        (["keep 50"] + ["collect 2 1"] * 8, {}, {"induced"}, "induced"),
        (
            ["keep 100", "allocate 200"],
            {
                "DOTNET_GCTotalPhysicalMemory": "9000000",
                "DOTNET_GCHeapHardLimit": "10000000",
                "DOTNET_gcConcurrent": "0",
            },
            {"high-memory-load"},
            "gen0-budget",
        ),
    ],
)
def test_findings_and_causes(commands, env, expected, cause, tmp_path):
    path = record(tmp_path, *commands, env=env)

    assert findings(path) == expected and of_type(report(path), "gc", condemned=cause)


def test_a_thread_that_will_not_stop_is_a_long_suspension(tmp_path):
    finding = only(report(record(tmp_path, "hold 200")), "finding", name="long-suspension")

    assert re.search(r"and (\d{3} ms|[\d.]+ s) at GC 1\.", finding["evidence"])


@pytest.mark.statistical
def test_the_text_tells_of_waits_to_allocate_and_of_datas(tmp_path):
    path = record(tmp_path, "mixed 100 4", "large 3000", providers="runtime:gc:5,private", env=GC_MODES["datas"])
    text = succeed("report", path)

    assert "threads waiting to allocate" in text and "changes by DATAS" in text


def test_the_text_has_every_part_and_needs_no_root(public, tmp_path):
    commands = "mixed 30 4", "Heap.CollectInBackground", "collect 0 100"
    path = shutil.copy(record(tmp_path, *commands, providers="runtime:gc:5,private", env=GC_MODES["datas"]), public)
    result = run([public / "gctrace", "report", path], user=65534)
    gcs, text = of_type(report(path), "gc"), result.stdout
    first = next(line.split() for line in text.split("Each GC")[1].splitlines() if line.split()[:1] == ["1"])

    assert result.returncode == 0 and text.index("In short") < text.index("Summary") < text.index("\nFindings\n")
    for phrase in (
        "Why the GCs ran",
        "used up their allocation budget",
        "Why they took the generation",
        "older generations",
        "marking, beside the program",
        "committed memory",
        "System.Byte[]",
    ):
        assert phrase in text
    assert float(first[5]) == pytest.approx(gcs[0]["pause_ns"] / 1e6, abs=0.001)
    assert len(re.findall(r"^ +\d+ +[\d.]+ +\d (?:blocking|background|foreground)", text, re.M)) == len(gcs)
    assert len(succeed("report", path, "--min-pause", "1h")) < len(text) / 2


def test_the_timeline_has_each_gc_and_slices_that_nest(tmp_path):
    path = record(tmp_path, "mixed 20 2", "Heap.CollectInBackground")
    succeed("report", path, "--timeline", tmp_path / "timeline.json")
    items, summary = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"], only(report(path), "summary")
    slices = sorted(
        (item for item in items if item["ph"] == "X"), key=lambda item: (item["tid"], item["ts"], -item["dur"])
    )

    assert (
        sum(item["name"].startswith("gen") for item in slices)
        == summary["gcs"]
        == sum(item["name"] == "heap bytes" for item in items)
    )
    assert sum(item["dur"] for item in slices if item["name"] == "pause") * 1000 == pytest.approx(
        summary["pause_ns"] + summary["setup_ns"], rel=0.001
    )
    open_slices = []  # Perfetto drops a slice that straddles the end of another on its track
    for item in slices:
        start, end = (item["tid"], round(item["ts"] * 1000)), (
            item["tid"],
            round(item["ts"] * 1000) + round(item["dur"] * 1000),
        )
        open_slices = [other for other in open_slices if other > start]
        assert all(end <= other for other in open_slices)
        open_slices.append(end)


def open_page(browser, path):
    assert gctrace("report", path, "--html", path.with_suffix(".html")).returncode == 0
    browser.get(path.with_suffix(".html").as_uri())


def table_rows(browser):
    return browser.execute_script(
        "return [...document.querySelectorAll('.gcs tbody tr')]"
        ".map(row => [...row.cells].map(cell => cell.textContent))"
    )


def test_the_page_sorts_scrolls_and_zooms_at_100000_gcs(browser, tmp_path):
    """The ring holds the whole recording, so that the count does not depend on when the loader gets a CPU."""
    path = record(tmp_path, "collect 0 100000", options=["--ring-size", "512M"])
    longest = max(of_type(report(path), "gc"), key=lambda gc: gc["pause_ns"])
    open_page(browser, path)

    assert "Each GC (100000)" in browser.find_element(By.TAG_NAME, "section").text and table_rows(browser)[0][0] == "1"
    assert len(browser.find_elements(By.CSS_SELECTOR, "*")) < 2000
    browser.execute_async_script(
        "const s = document.querySelector('.scroller');"
        "s.addEventListener('scroll', () => arguments[0]()); s.scrollTop = 1e9"
    )
    assert table_rows(browser)[-1][0] == "100000"
    browser.find_element(By.XPATH, "//th[text()='Pause ms']").click()
    assert (table_rows(browser)[0][0], float(table_rows(browser)[0][5])) == (
        str(longest["number"]),
        pytest.approx(longest["pause_ns"] / 1e6, abs=0.001),
    )
    chart = browser.find_element(By.TAG_NAME, "canvas")
    browser.execute_script("scrollTo(0, 0)")
    ActionChains(browser).move_to_element(chart).click_and_hold().move_by_offset(100, 0).release().perform()
    assert (
        0 < int(re.search(r"Each GC \((\d+) of 100000\)", browser.find_element(By.TAG_NAME, "section").text)[1]) < 50000
    )
    assert (
        browser.execute_script(
            """return [...document.querySelectorAll('canvas')].map(canvas =>
        canvas.getContext('2d').getImageData(60, 0, canvas.width - 60, canvas.height - 25)
            .data.some((v, i, all) => i % 4 == 2 && Math.abs(v - all[i - 2]) > 20))"""
        )
        == [True] * 6
    )


def test_names_from_the_target_stay_text_on_the_page(browser, tmp_path):
    open_page(browser, record(tmp_path, "named <script>", f"error {HOSTILE}", "collect 0 2", providers="runtime:gc:5"))
    text = browser.find_element(By.TAG_NAME, "body").text

    assert HOSTILE in text and re.search(r"\d+% \d+ <script>", text)
    assert browser.title == "GC report" and not browser.find_elements(By.TAG_NAME, "img")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
