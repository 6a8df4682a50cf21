"""The page of a snapshot, in a browser."""

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from harness import eventually, start_target, succeed
from test_heap import KNOWN, SHAPES, known_heap

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page(browser, tmp_path):
    target, _ = known_heap()
    for command in ("grow 100", f"named {HOSTILE.replace(' ', '/')}"):
        target.do(command)
    succeed("heap", "-p", target.pid, "-o", tmp_path / "older")
    target.do("grow 5000")
    succeed("heap", "-p", target.pid, "--diff", tmp_path / "older", "--html", tmp_path / "heap.html")
    browser.get((tmp_path / "heap.html").as_uri())
    return browser


def texts(page, selector):
    return [node.text for node in page.find_elements(By.CSS_SELECTOR, selector)]


def press(page, *keys):
    """Returns the text of what then has the focus, once the page has reacted."""
    for key in keys:
        ActionChains(page).send_keys(key).perform()
        page.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    return page.switch_to.active_element.text


def test_by_mouse(page):
    assert texts(page, ".card h3")[0].startswith(f"{KNOWN}s_cache grew by 5.")
    for depth, name in enumerate([f"static {KNOWN}s_cache", "List`1[", "Entry[]", "Entry 5100 objects"], 1):
        summary = eventually(
            lambda: page.find_elements(By.CSS_SELECTOR, ".tree" + " > details" * depth + " > summary")
        )[0]
        assert name in summary.text and "MB" in summary.text
        summary.click()
    assert "System.Byte[] 5100 objects" in eventually(lambda: texts(page, ".tree details .leaf"))[0]

    assert texts(page, "tbody td")[0].startswith("+5.") and len(texts(page, "tbody tr")) == 101
    page.find_element(By.CSS_SELECTOR, "tbody button").click()
    assert len(page.find_elements(By.CSS_SELECTOR, "tbody tr")) > 101
    page.find_element(By.XPATH, "//th/button[text()='Count']").click()
    counts = [int(text) for text in texts(page, "tbody td:nth-child(6)")]
    assert counts == sorted(counts, reverse=True) and counts[0] > 5100
    page.find_element(By.TAG_NAME, "input").send_keys("FRUIT shapes")
    page.find_element(By.CSS_SELECTOR, "tbody summary").click()
    assert f"{SHAPES}Tree" == eventually(lambda: texts(page, "tbody li"))[0]
    assert f"Own: {SHAPES}Fruit" in texts(page, "tbody li")
    page.find_element(By.TAG_NAME, "input").clear()
    page.find_element(By.TAG_NAME, "input").send_keys("onerror")
    assert "</script><img" in texts(page, "tbody summary")[0] and not page.find_elements(By.TAG_NAME, "img")
    assert not [entry for entry in page.get_log("browser") if entry["level"] == "SEVERE"]


def test_by_keyboard(page):
    assert f"static {KNOWN}s_cache" in press(page, Keys.TAB)
    assert "List`1[" in press(page, Keys.ENTER, Keys.DOWN)
    assert "Entry[]" in press(page, Keys.RIGHT, Keys.RIGHT)
    assert "s_cache" in press(page, Keys.LEFT, Keys.LEFT, Keys.UP)
    assert "List`1[" not in press(page, Keys.LEFT, Keys.DOWN)
    for _ in range(200):
        if page.switch_to.active_element.tag_name != "input":
            ActionChains(page).send_keys(Keys.TAB).perform()
    assert press(page, "shapes.p", *[Keys.TAB] * 7) == "Type"
    press(page, Keys.SPACE)
    assert texts(page, "tbody summary")[3:] == [SHAPES + name for name in ("Ping", "Pinned[]", "Pong")]
    assert press(page, *[Keys.TAB] * 4, Keys.ENTER) == SHAPES + "Ping"
    assert f"from static {KNOWN}s_rally" in texts(page, "tbody details[open]")[0]


def test_a_tangled_heap_of_many_long_names_gives_a_small_page(browser, tmp_path):
    target = start_target()
    target.do("Tangle.Build 15000 300000")
    succeed("heap", "-p", target.pid, "--html", tmp_path / "heap.html")
    browser.get((tmp_path / "heap.html").as_uri())

    assert 2e6 < (tmp_path / "heap.html").stat().st_size < 10e6
    assert len(browser.find_elements(By.CSS_SELECTOR, "*")) < 2000
    assert "smaller ones are left out" in texts(browser, ".status")[0]
