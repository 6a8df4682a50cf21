"""Chromium and Firefox, and the ways in which a reader uses a page."""

# Selenium annotates only some of its functions.
# mypy: allow-untyped-calls

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Any, Callable

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.remote.webelement import WebElement

BUILD = Path(__file__).resolve().parents[2] / "build"
ZONE = "Asia/Kolkata"  # five and a half hours ahead, so that neither UTC nor a whole hour passes for it
HEIGHT = 800


class Chromium:
    def __init__(self, profile: Path) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser") or ""
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
        for flag in [*flags.split(), "disable-sync", "window-size=1400,1000", f"user-data-dir={profile}"]:
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        service = ChromiumService(shutil.which("chromedriver") or "", env={**os.environ, "TZ": ZONE})
        self.driver = webdriver.Chrome(service=service, options=options)

    def set_width(self, width: int) -> None:
        size = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def set_scheme(self, scheme: str) -> None:
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


class Firefox:
    def __init__(self, profile: Path) -> None:
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox") or ""
        for argument in ("-headless", "-profile", str(profile)):
            options.add_argument(argument)
        # Every request for the network goes to a port at which nothing listens.
        proxy = {"type": 1, "socks": "127.0.0.1", "socks_port": 9, "socks_remote_dns": True, "failover_direct": False}
        for name, value in proxy.items():
            options.set_preference(f"network.proxy.{name}", value)  # type: ignore[arg-type]
        options.set_preference("network.proxy.allow_bypass", False)
        options.set_preference("general.smoothScroll", False)
        service = FirefoxService(
            str(BUILD / "geckodriver/bin/geckodriver"),
            service_args=["--allow-system-access"],
            log_path=str(profile / "geckodriver.log"),
            env={**os.environ, "TZ": ZONE, "HOME": str(profile)},
        )
        self.driver = webdriver.Firefox(service=service, options=options)
        self.driver.set_window_size(1500, 1000)

    def configure(self, script: str) -> None:
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.driver.execute_script(script)

    def set_width(self, width: int) -> None:
        """Of the page's frame, since the window cannot be made narrow enough."""
        self.configure(f"gBrowser.selectedBrowser.style.cssText = 'width: {width}px; height: {HEIGHT}px'")

    def set_scheme(self, scheme: str) -> None:
        value = ["dark", "light"].index(scheme)
        self.configure(f"Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', {value})")


BROWSERS: dict[str, Callable[[Path], Chromium | Firefox]] = {"chromium": Chromium, "firefox": Firefox}


class Page:
    def __init__(self, browser: Chromium | Firefox, folder: Path, width: int, scheme: str) -> None:
        self.browser, self.driver, self.folder, self.width, self.scheme = browser, browser.driver, folder, width, scheme

    def open(self, name: str) -> None:
        self.driver.get((self.folder / f"{name}.html").as_uri())
        state = """window.errors = []; addEventListener('error', (event) => errors.push(event.message));
            return [innerWidth, matchMedia('(prefers-color-scheme: dark)').matches]"""
        assert self.run(state) == [self.width, self.scheme == "dark"]

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def settle(self) -> None:
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def find(self, selector: str, text: str = "") -> WebElement:
        script = "return [...document.querySelectorAll(arguments[0])].find((e) => e.textContent.includes(arguments[1]))"
        found: WebElement | None = self.run(script, selector, text)
        assert found, f"there is no {selector} with {text!r}"
        return found

    def texts(self, selector: str) -> list[str]:
        return list(self.run("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector))

    def text(self, selector: str) -> str:
        return str(self.driver.find_element(By.CSS_SELECTOR, selector).text)

    def box(self, node: WebElement) -> dict[str, float]:
        return dict(self.run("return arguments[0].getBoundingClientRect().toJSON()", node))

    def is_on_screen(self, node: WebElement) -> bool:
        box = self.box(node)
        return (
            bool(box["width"])
            and 0 <= box["x"]
            and box["right"] <= self.width
            and 0 <= box["y"] <= box["bottom"] <= HEIGHT
        )

    def pointer(self, node: WebElement, x: float, y: float = 10) -> ActionChains:
        """Actions that begin with a move to that point of the node."""
        box = self.box(node)
        actions = ActionChains(self.driver, duration=0)
        # Firefox tells a page of no move to where the pointer already is.
        for above in (1, 0):
            actions.w3c_actions.pointer_action.move_to_location(round(box["x"] + x), round(box["y"] + y) - above)
        return actions

    def scroll_to(self, node: WebElement, block: str = "center") -> WebElement:
        self.run("arguments[0].scrollIntoView({block: arguments[1]})", node, block)
        return node

    def click(self, node: WebElement) -> None:
        self.pointer(self.scroll_to(node), 8, 8).click().perform()

    def press(self, *keys: str, shift: bool = False) -> None:
        actions = ActionChains(self.driver, duration=0)
        (
            actions.key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT) if shift else actions.send_keys(*keys)
        ).perform()

    def tab_to(self, node: WebElement) -> None:
        """By the keyboard alone, from wherever the focus is."""
        stops = """const all = [...document.querySelectorAll('button, input, select, summary, [tabindex="0"]')]
            .filter((e) => e.checkVisibility());
            return all.indexOf(arguments[0]) - all.indexOf(document.activeElement)"""
        count = self.run(stops, node)
        if count:
            self.press(*[Keys.TAB] * abs(count), shift=count < 0)
        assert self.driver.switch_to.active_element == node

    def use(self, way: str, node: WebElement, *keys: str) -> None:
        """Types the keys into a control, or without any activates it."""
        if way == "mouse":
            self.click(node)
        else:
            self.tab_to(node)
        if keys and node.tag_name == "input":
            self.run("arguments[0].select()", node)
        if keys or way != "mouse":
            self.press(*keys or [Keys.SPACE])

    def choose(self, way: str, select: WebElement, index: int) -> None:
        if way == "mouse":
            self.scroll_to(select).find_elements(By.TAG_NAME, "option")[index].click()
        else:
            self.use(way, select, Keys.HOME, *[Keys.DOWN] * index)

    def rows(self) -> list[list[str]]:
        script = (
            "return [...document.querySelectorAll('.gcs tbody tr')].map((r) => [...r.cells].map((c) => c.textContent))"
        )
        return list(self.run(script))

    def numbers(self) -> list[int]:
        return [int(row[0]) for row in self.rows()]

    def colors(self, canvas: WebElement) -> set[str]:
        """Those that it has at full strength."""
        script = """const [canvas] = arguments;
            const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            const all = new Set(new Uint32Array(data.buffer).filter((pixel) => pixel >>> 24 === 255));
            return [...all].map((pixel) => `rgb(${pixel & 255}, ${pixel >> 8 & 255}, ${pixel >> 16 & 255})`)"""
        return set(self.run(script, canvas))

    def legends(self) -> dict[str, str]:
        script = """return [...document.querySelectorAll('.legend')].map(
            (e) => [e.textContent, getComputedStyle(e, '::before').backgroundColor])"""
        return dict(self.run(script))

    def serious_violations(self) -> list[str]:
        self.run((BUILD / "axe/node_modules/axe-core/axe.min.js").read_text() + ";window.axe = axe")
        found = self.driver.execute_async_script("axe.run({resultTypes: ['violations']}).then(arguments[0])")
        assert found["passes"]
        serious = [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
        return [f"{each['id']}: {each['nodes'][0]['html']}" for each in serious]
