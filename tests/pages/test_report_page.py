"""The page of a report, by mouse and by keyboard, against the JSON of the same capture."""

import json
import re
from datetime import datetime, timedelta

import pytest
from selenium.webdriver import ActionChains, Keys

from commands import replay

BY_BOTH = pytest.mark.parametrize("way", ["mouse", "keyboard"])
AXIS_PIXELS = 58


def gcs_of(page, capture):
    lines = map(json.loads, replay(page.folder, ["report", "--json", capture]).stdout.splitlines())
    return {line["number"]: line for line in lines if line["type"] == "gc"}


def moment(gc, hours=5.5):
    return (datetime.fromisoformat(gc["time"][:23]) + timedelta(hours=hours)).isoformat(" ", "milliseconds")


def span(page):
    """In seconds of the day."""
    times = re.findall(r"(\d\d):(\d\d):(\d\d\.\d+)", page.text(".range"))
    return [3600 * int(hours) + 60 * int(minutes) + float(seconds) for hours, minutes, seconds in times]


def x_of(page, chart, gc):
    first, last = span(page)
    time = sum(float(part) * unit for part, unit in zip(moment(gc)[11:].split(":"), (3600, 60, 1)))
    return AXIS_PIXELS + (page.box(chart)["width"] - AXIS_PIXELS - 8) * (time - first) / (last - first)


@BY_BOTH
def test_which_pause_hit_us_at_that_time_and_why(page, way):
    gcs = gcs_of(page, "5cd056b-run")
    page.open("report")
    go_to, clock = page.find("input.time"), page.find("select")

    assert f"GC 8, at {moment(gcs[8])} UTC+05:30. slow-suspend: {gcs[8]['evidence']['text']}" in page.text(".cards")
    page.use(way, go_to, moment(gcs[4])[11:21], Keys.ENTER)
    assert f"at {moment(gcs[4])} UTC+05:30. cpu-quota: {gcs[4]['evidence']['text']}" in page.text(".chosen-gc")
    assert page.numbers() == [3, 4, 5, 6]
    page.choose(way, clock, 1)
    assert f"{moment(gcs[4], 0)} UTC." in page.text(".chosen-gc") and page.rows()[1][1] == moment(gcs[4], 0)[11:]
    assert moment(gcs[4], 0)[11:19] in page.text(".dygraph-axis-label-x")
    page.choose(way, clock, 2)
    assert re.fullmatch(r"\d\.\d{3} s", page.rows()[1][1]) and page.text(".dygraph-axis-label-x").endswith(" s")


@BY_BOTH
def test_the_table_has_the_cause_in_view_and_sorts_and_filters(page, way):
    gcs = gcs_of(page, "5cd056b-run")
    page.open("report")
    scroller, cause = page.find(".scroller"), page.find(".gcs th", "Cause")

    assert page.texts(".gcs th")[:5] == ["GC", "Time", "Gen", "Pause ms", "Cause"] and len(page.rows()[0]) < 12
    page.scroll_to(scroller)
    assert page.is_on_screen(cause)
    page.use(way, page.find(".gcs button", "Pause"))
    assert page.numbers() == sorted(gcs, key=lambda number: -gcs[number]["pause_ns"])
    page.use(way, page.find(".filter"), "Gen 2  > 20 ms CPU_contention")
    assert page.numbers() == [3, 2] and page.texts(".timeline .status") == ["2 of 8 GCs"]
    page.use(way, page.find("[type=checkbox]"))
    page.run("arguments[0].scrollLeft = 1e5", page.scroll_to(scroller))
    assert len(page.rows()[0]) > 40 and page.is_on_screen(page.find(".gcs td"))
    assert not page.is_on_screen(page.find(".gcs th", "Cause"))
    if way == "mouse":
        page.click(page.find(".gcs tbody tr:last-child td"))
    else:
        page.use(way, scroller, Keys.END)
    assert page.text(".chosen-gc").startswith("GC 2 paused") and page.texts(".chosen td")[0] == "2"


@BY_BOTH
def test_a_finding_shows_its_gcs(page, way):
    gcs = gcs_of(page, "5cd056b-run")
    waited = [number for number, gc in gcs.items() if gc["breakdown"]["cpu_wait_ns"] > gc["pause_ns"] / 5]
    page.open("report")
    page.use(
        way, page.find("h3", "waited for a CPU") if way == "mouse" else page.find("button", f"its {len(waited)} GCs")
    )
    legends, colors = page.legends(), page.colors(page.find(".chart canvas"))

    assert page.numbers() == waited and page.is_on_screen(page.find(".chart")) and "rollup" not in page.text("main")
    assert {legends["not in the filter"], legends["cpu-contention"]} <= colors and "slow-suspend" not in legends


def test_a_time_within_a_pause_finds_it_whatever_the_filter(page):
    gcs = gcs_of(page, "5cd056b-run")
    page.open("report")
    page.click(page.find("h3", "waited for a CPU"))
    page.use("mouse", page.find("input.time"), moment(gcs[8], 5.5 + gcs[8]["pause_ns"] / 2 / 3.6e12)[11:22], Keys.ENTER)

    assert page.text(".chosen-gc").startswith("GC 8 paused")
    page.click(page.find("h3", "waited for a CPU"))
    page.click(page.find("button", "Reset"))
    assert page.numbers() == sorted(gcs)


def test_a_drag_shows_its_band_and_range_and_stops_at_the_ends(page):
    page.open("report")
    chart, whole = page.scroll_to(page.find(".chart"), "start"), span(page)
    width = page.box(chart)["width"]
    page.pointer(chart, width / 2).click_and_hold().move_by_offset(round(width / 2) + 4, 0).perform()
    bands = page.run("return [...document.querySelectorAll('.band')].map((band) => band.offsetWidth)")

    assert len(set(bands)) == 1 and bands[0] == pytest.approx(width / 2, abs=12)
    assert page.texts(".range")[0].startswith("Zoom to") and page.is_on_screen(page.find(".tip"))
    ActionChains(page.driver).release().perform()
    assert whole[0] < span(page)[0] and span(page)[1] == whole[1] and not page.box(page.find(".band"))["width"]
    page.click(page.find("button", "Later"))
    assert span(page)[1] == whole[1]
    page.click(page.find("button", "Reset"))
    assert span(page) == whole


def test_keys_step_zoom_and_move_in_a_chart(page):
    page.open("report")
    whole = span(page)
    page.use("keyboard", page.find(".chart"), Keys.HOME, Keys.RIGHT, "+", "+", "+")

    assert page.text(".tip").startswith("GC 2 at ") and page.is_on_screen(page.find(".tip"))
    assert span(page)[1] - span(page)[0] == pytest.approx((whole[1] - whole[0]) / 8, abs=0.002) and 2 in page.numbers()
    page.press(*[Keys.LEFT] * 40, shift=True)
    assert span(page)[0] == whole[0]
    page.press(Keys.END)
    assert page.texts(".chosen td")[0] == "8"
    page.press("0")
    assert span(page) == whole


@BY_BOTH
def test_each_of_the_gcs_that_share_a_start_can_be_reached(page, way):
    gcs = gcs_of(page, "9b2640d-run")
    page.open("foreign")
    page.use(way, page.find("input.time"), moment(gcs[5])[11:22], Keys.ENTER)
    chart = page.scroll_to(page.find(".chart"))
    reached = {page.text(".chosen-gc").split()[1]}
    if way == "mouse":
        page.pointer(chart, x_of(page, chart, gcs[5])).click().perform()
        assert re.findall(r"GC (\d)", page.text(".tip")) == ["6", "5"]
    else:
        page.use(way, chart, Keys.LEFT)

    assert gcs[5]["time"][:23] == gcs[6]["time"][:23] and gcs[5]["kind"] == "background"
    assert reached | {page.text(".chosen-gc").split()[1]} == {"5", "6"}


def test_a_tip_in_the_corner_stays_on_the_screen(page):
    page.open("memory")
    chart = page.scroll_to(page.find(".chart"), "end")
    page.pointer(chart, page.box(chart)["width"] - 20, page.box(chart)["height"] - 3).perform()

    assert "malloc_used 14" in page.text(".tip") and page.is_on_screen(page.find(".tip"))


def test_it_says_which_gcs_are_left_out(page):
    page.open("short")

    assert "leave out the 4 of 8 GCs that paused for less than 20.0 ms" in page.text(".left-out")
    assert page.numbers() == [2, 3, 4, 8]


def test_the_charts_share_their_axis_and_follow_the_colour_scheme(page):
    page.open("with-memory")
    page.use("keyboard", page.find(".chart"), "+")
    ticks = page.run(
        """return [...document.querySelectorAll('.chart')].map((chart) => [...chart.querySelectorAll(
        '.dygraph-axis-label-x')].map((label) => `${label.textContent} ${label.getBoundingClientRect().x}`).join())"""
    )
    page.press("0")
    before = page.legends()
    page.browser.set_scheme("dark" if page.scheme == "light" else "light")
    page.driver.execute_async_script(
        "const look = () => matchMedia(`(prefers-color-scheme: ${arguments[0]})`).matches ? setTimeout(look, 10)"
        " : requestAnimationFrame(() => setTimeout(arguments[1])); look()",
        page.scheme,
    )
    legends, memory = page.legends(), page.colors(page.find("[aria-label^=Memory] canvas"))

    assert len(ticks) == 4 and len(set(ticks)) == 1 and ticks[0]
    assert legends["limit"] != before["limit"] and legends["limit"] in memory and before["limit"] not in memory
    assert legends["malloc_used"] in memory and not {"gen1", "sync blocks", "files"} & legends.keys()


def test_times_as_people_type_them(page):
    gc = gcs_of(page, "5cd056b-run")[4]
    page.open("report")
    local, utc = datetime.fromisoformat(moment(gc)), moment(gc, 0)
    go_to = page.find("input.time")
    for text in (f" {local:%-I:%M:%S},8 {local:%p} ", f"{local:%F %T}.8", utc[:21].replace(" ", "T") + "Z"):
        page.run("arguments[0].value = arguments[1]; arguments[0].form.requestSubmit()", go_to, text)
        assert page.numbers() == [3, 4, 5, 6], text
        page.run("arguments[0].click()", page.find("button", "Reset"))
    for text, answer in (("noon", "Give a time such as"), (f"{local + timedelta(hours=1):%R}", "The trace runs only")):
        page.use("keyboard", go_to, text, Keys.ENTER)
        assert page.text(".range").startswith(answer)
