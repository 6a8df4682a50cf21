import pytest

from browsers import BROWSERS, Page
from commands import replay, unpack_captures

COMMANDS = {
    "report": "report 5cd056b-run",
    "foreign": "report 9b2640d-run",
    "short": "report 5cd056b-run --min-pause 20ms",
    "with-memory": "report 20261230-memory",
    "memory": "memory 20261230-memory",
    "flame": "alloc 5cd056b-alloc",
    "native": "alloc 20261231-native",
    "heap": "heap 20261231-heap-later --diff 20261231-heap",
    "compare": "compare 20261230-agent 20261230-memory",
}


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """Beside the captures, the page of each command."""
    folder = unpack_captures(tmp_path_factory.mktemp("captures"))
    for name, command in COMMANDS.items():
        assert replay(folder, [*command.split(), "--html", f"{name}.html"]).returncode == 0
    return folder


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request, tmp_path_factory):
    browser = BROWSERS[request.param](tmp_path_factory.mktemp("profile"))
    yield browser
    browser.driver.quit()


@pytest.fixture(params=["400-light", "400-dark", "1400-light", "1400-dark"])
def page(request, browser, captures):
    width, scheme = request.param.split("-")
    browser.set_width(int(width))
    browser.set_scheme(scheme)
    page = Page(browser, captures, int(width), scheme)
    yield page
    assert page.run("return errors") == []
