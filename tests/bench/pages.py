"""How fast the page of a large report opens and zooms in Chromium."""

import statistics
import tempfile
from pathlib import Path
from typing import Iterator

from browsers import Chromium
from figures import Figure
from harness import succeed, workload

GCS = 100_000
ROUNDS = 5
# Each waits until the frame after the work has been drawn.
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[arguments.length - 1](performance.now() - start)))"
PRESS = """const start = performance.now();
    document.querySelector('.chart').dispatchEvent(new KeyboardEvent('keydown', {key: arguments[0]}));"""


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        trace, page = Path(name, "trace.nettrace"), Path(name, "page.html")
        succeed("run", "--ring-size", "512M", "--log", "/dev/null", "-o", trace, "--", *workload(f"collect 0 {GCS}"))
        succeed("report", trace, "--html", page)
        with Chromium(Path(name, "profile")).driver as driver:
            openings, zooms = [], []
            for _ in range(ROUNDS):
                driver.get("about:blank")
                driver.get(page.as_uri())
                openings.append(driver.execute_async_script(f"const start = 0; {DRAWN}"))
                assert driver.find_element("css selector", ".status").text == f"{GCS} GCs"
                zooms += [driver.execute_async_script(PRESS + DRAWN, key) for key in "++++++---0"]
        yield Figure(f"opening {page.stat().st_size / 1e6:.0f} MB", statistics.median(openings) / 1000, "s", at_most=2)
        yield Figure("a step of the zoom, median", statistics.median(zooms), "ms", at_most=50)
        yield Figure("a step of the zoom, longest", max(zooms), "ms", at_most=100)
