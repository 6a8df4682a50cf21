"""The report's findings and explanations on workloads whose cause is known; the page; the timeline."""

import json
import re
import shutil
from datetime import datetime, timedelta

import pytest
from selenium.webdriver.common.by import By

from harness import GC_MODES, ROOMY, Child, eventually, gctrace, of_type, only, run, succeed, workload
from oracle import report

HOSTILE = "</script><script>document.title='broken'</script><img/src=x>"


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
    assert float(first[6]) == pytest.approx(gcs[0]["pause_ns"] / 1e6, abs=0.001)
    assert len(re.findall(r"^ +\d+ [\d:.]+ +[\d.]+ +\d (?:blocking|background|foreground)", text, re.M)) == len(gcs)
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


def test_the_page_scrolls_and_sorts_more_gcs_than_it_has_elements(browser, tmp_path):
    """The ring holds the whole recording, so that the count does not depend on when the loader gets a CPU."""
    path = record(tmp_path, "collect 0 10000", options=["--ring-size", "128M"])
    longest = max(gc["pause_ns"] for gc in of_type(report(path), "gc"))
    open_page(browser, path)

    assert browser.find_element(By.CLASS_NAME, "status").text == "10000 GCs"
    assert len(browser.find_elements(By.CSS_SELECTOR, "*")) < 2000
    browser.execute_script("document.querySelector('.scroller').scrollTop = 1e9")
    eventually(lambda: table_rows(browser)[-1][0] == "10000")
    browser.find_element(By.XPATH, "//button[text()='Pause ms']").click()
    assert float(table_rows(browser)[0][3]) == pytest.approx(longest / 1e6, abs=0.001)


def test_the_text_has_the_date_and_the_times_in_the_readers_zone(tmp_path):
    path = record(tmp_path, "hold 100")
    time = datetime.fromisoformat(of_type(report(path), "gc")[0]["time"][:23]) - timedelta(hours=3, minutes=30)
    moment = time.isoformat(" ", "milliseconds")
    text = succeed("report", path, "--min-pause", "10ms", env={"TZ": "NST3:30"})

    assert re.search(r"\n  Traced      from [-\d]+ [:.\d]+ UTC-03:30 to [-\d]+ [:.\d]+ UTC-03:30\n", text)
    assert f"{moment} UTC-03:30" in text.split("Worst pauses")[1] and f" 1 {moment[11:]} " in text.split("Each GC")[1]
    assert "Those that paused for less than 10.0 ms are left out." in text


def test_names_from_the_target_stay_text_on_the_page(browser, tmp_path):
    open_page(browser, record(tmp_path, f"named {HOSTILE}", "collect 0 2", providers="runtime:gc:5"))
    text = browser.find_element(By.TAG_NAME, "body").text

    assert re.search(r"\d+% \d+ " + re.escape(HOSTILE), text)
    assert browser.title == "GC report" and not browser.find_elements(By.TAG_NAME, "img")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_no_page_has_the_command_line(tmp_path):
    target = Child([*workload("stdin"), "--password=hunter2"])
    target.do("nothing")
    capture = tmp_path / "capture"
    succeed("heap", "-p", target.pid, "-o", capture, "--html", tmp_path / "heap.html")
    succeed("alloc", "--html", tmp_path / "alloc.html", "--", *workload("keep 10", "error --password=hunter2"))
    succeed("memory", "-p", target.pid, "--html", tmp_path / "memory.html")
    succeed("compare", capture, capture, "--html", tmp_path / "compare.html")

    assert "hunter2" in succeed("report", capture, "--html", tmp_path / "report.html") + succeed("report", capture)
    pages = [page.read_text() for page in tmp_path.glob("*.html")]
    assert len(pages) == 5 and all("Workload" in page and "hunter2" not in page for page in pages)
