"""What holds for each kind of page."""

import re

import pytest
from selenium.webdriver import Keys

from commands import ROOT

PAGES = ["report", "memory", "flame", "heap", "compare"]


@pytest.mark.parametrize("name", PAGES)
def test_it_fits_has_the_diagnosis_on_top_and_nothing_traps_the_keyboard_or_axe(page, name):
    page.open(name)
    page.settle()
    page.run("window.stops = []; addEventListener('focusin', (event) => stops.push(event.target))")
    controls = """[...document.querySelectorAll('button, input, select, summary, [tabindex="0"]')]
        .filter((each) => each.checkVisibility() && !stops.includes(each))"""
    # Firefox also stops at whatever scrolls.
    for _ in range(4):
        if left := page.run(f"return {controls}.length"):
            page.press(*[Keys.TAB] * left)

    assert page.run(f"return {controls}.map((each) => each.outerHTML)") == []
    assert page.run("return document.documentElement.scrollWidth") <= page.width
    assert page.find("h2").text.startswith(("Diagnosis", "The methods")) and page.texts(".card")
    assert re.search(r"2026-12-\d\d \d\d:\d\d:\d\d\.\d{3} UTC", page.text("main"))
    assert page.run("return performance.getEntriesByType('resource').length") == 0
    assert page.serious_violations() == []


def test_both_traces_of_a_comparison_are_on_one_timeline(page):
    page.open("compare")
    legends = page.legends()
    page.use("keyboard", page.find(".chart"), Keys.END)

    assert {legends["before"], legends["after"]} <= page.colors(page.find(".chart canvas"))
    assert re.fullmatch(r"(before|after), at [\d.]+ s: GC \d, [\d.]+ ms", page.text(".tip"))
    assert "oom-killed\nnew" in page.text(".cards") and "long-suspension\ngone" in page.text(".cards")


def test_no_colour_means_two_things():
    light, dark = re.findall(r":root \{(.*?)\}", (ROOT / "user/format/html/web/page.css").read_text(), re.S)
    for colors in (dict(re.findall(r"--([\w-]+): (#\w+)", style)) for style in (light, light + dark)):
        drawn = [color for name, color in colors.items() if name not in ("paper", "ink")]
        assert len(drawn) > 30 and len(set(drawn)) == len(drawn)
