"""The flame graph, by mouse and by keyboard, against the JSON of the same capture."""

import json
import re

import pytest
from selenium.webdriver import Keys

from commands import replay

BY_BOTH = pytest.mark.parametrize("way", ["mouse", "keyboard"])
FRAME_HEIGHT = 20
NARROW = "NumberFormatInfo.GetInstance"
WIDE = "Workloads.Sites.MakeSome"
DEPTH = 5


def share(page, capture, name, within=lambda stack: True):
    """Of the bytes of those stacks, the percentage that has such a frame."""
    lines = map(json.loads, replay(page.folder, ["alloc", "--json", capture]).stdout.splitlines())
    sites = [line for line in lines if line["type"] == "alloc" and within(line["stack"])]
    matching = [site for site in sites if any(name in frame for frame in site["stack"])]
    return 100 * sum(site["bytes"] for site in matching) / sum(site["bytes"] for site in sites)


def test_it_names_the_process_the_time_and_the_share_of_named_frames(page):
    text = replay(page.folder, ["alloc", "5cd056b-alloc"]).stdout.decode()
    page.open("flame")
    named = float(re.findall(r"([\d.]+)% of the frames have names", page.text(".period"))[0])

    assert page.text("h1").split(": ")[:2] == text.splitlines()[0].split(": ")[:2]
    assert re.match(r"Traced for [\d.]+ s, from 2026-12-29 \d\d:\d\d:[\d.]+ UTC\+05:30 to ", page.text(".period"))
    assert named == pytest.approx(float(re.findall(r"([\d.]+)% of their frames", text)[0]), abs=0.1)


@BY_BOTH
def test_a_match_too_narrow_to_see_can_be_reached(page, way):
    page.open("native")
    page.use(way, page.find("input"), NARROW.upper())
    matching = page.run("return getComputedStyle(document.documentElement).getPropertyValue('--match')")
    color = "rgb(%d, %d, %d)" % tuple(bytes.fromhex(matching.strip()[1:]))

    assert 0 < share(page, "20261231-native", NARROW) < 0.2 and re.search(r" \d+ match(es)?: ", page.text(".status"))
    if way == "mouse":
        page.click(page.find("button", "Next match"))
    else:
        page.press(Keys.ENTER)
    assert "Match 1 of" in page.text(".status") and NARROW in page.texts(".chosen-frame")[0]
    assert color in page.colors(page.find("canvas")) and not page.text(".status").startswith("Showing all")


@BY_BOTH
def test_the_count_is_of_what_is_zoomed_into(page, way):
    page.open("flame")
    page.use(way, page.find("input"), WIDE)
    graph = page.scroll_to(page.find(".flame"))

    assert f"{share(page, '5cd056b-alloc', WIDE):.1f}% of all." in page.text(".status")
    if way == "mouse":
        page.pointer(graph, 5, (DEPTH + 0.5) * FRAME_HEIGHT).click().perform()
    else:
        page.use(way, graph, *[Keys.DOWN] * DEPTH, Keys.ENTER)
    zoomed = re.findall(r"^Showing (.*?): ", page.text(".status"))[0]
    within = share(page, "5cd056b-alloc", WIDE, lambda stack: stack[-DEPTH] == zoomed)
    assert zoomed == "Workloads.Sites.Shares" and f"{within:.1f}% of {zoomed}." in page.text(".status")
    page.use(way, page.find("button", "Reset"))
    assert page.text(".status").startswith("Showing all")


def test_labels_keep_the_start_of_the_methods_own_name(page):
    page.open("native")
    labels = page.driver.execute_async_script(
        """const labels = [], script = document.createElement('script'), done = arguments[0];
        script.textContent = `CanvasRenderingContext2D.prototype.fillText = (text) => document.title += '|' + text;
            dispatchEvent(new Event('resize'))`;
        document.body.append(script);
        done(document.title.split('|').slice(1).filter(Boolean))"""
    )

    assert len(labels) > 8 and all(re.match(r"[^…]{5,}…$|[^…]+$", label) for label in labels)
