import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from browsers import Chromium
from cgroups import Cgroup
from harness import BUILD, CHOSEN, DOTNET, GCTRACE, LIBRARY, ON_MUSL, USUAL, WORKER, Child, dotnet
from machine import Machine, make_image


def pytest_configure(config):
    config.addinivalue_line("markers", "statistical: judges a share or a margin, so `make test-statistics` runs it")
    config.addinivalue_line("markers", "glibc: needs glibc's malloc or a library built for it, so not for RUNTIME=musl")


def pytest_sessionstart(session):
    if os.geteuid() != 0 or not os.path.exists("/sys/kernel/btf/vmlinux"):
        pytest.exit("THE END-TO-END TESTS CANNOT RUN: they need root, and a kernel with BTF", returncode=1)
    # Under nohup or a shell's `&` these are ignored, and children would inherit that. They do not inherit a handler.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    if WORKER:
        shutil.rmtree(GCTRACE.parent, ignore_errors=True)
        GCTRACE.parent.mkdir(parents=True)
        for file in (GCTRACE, LIBRARY):
            shutil.copy(BUILD / file.name, file)


def pytest_collection_modifyitems(items):
    if CHOSEN:
        items[:] = [i for i in items if not hasattr(i, "callspec") or i.callspec.params.get("runtime", USUAL) == USUAL]
    if ON_MUSL:
        items[:] = [item for item in items if not item.get_closest_marker("glibc")]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"


def pytest_terminal_summary(terminalreporter):
    """The confusion table of the tests that inject causes."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    rows = sorted(value for report in reports for name, value in report.user_properties if name == "confusion")
    if rows:
        terminalreporter.section(f"causes named on Linux {os.uname().release}")
    for injected, mode, named in rows:
        terminalreporter.line(f"{injected:14}{mode:13}" + ", ".join(f"{c} {n}" for c, n in named.most_common()))


@pytest.fixture(autouse=True)
def no_process_outlives_its_test():
    yield
    Child.kill_all()
    Machine.clean_up()
    Cgroup.remove_all()


@pytest.fixture(scope="session")
def public():
    """Copies of gctrace, .NET and the workload that any user can read, wherever the source tree is."""
    folder = Path(tempfile.mkdtemp(prefix="gctrace-test-"))
    shutil.copytree(dotnet().parent, folder / "dotnet", ignore=shutil.ignore_patterns("Microsoft.AspNetCore.App"))
    shutil.copytree(DOTNET / "Workload", folder / "Workload")
    shutil.copy(GCTRACE, folder)
    shutil.copy(LIBRARY, folder)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def image(public):
    return make_image(public)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def browser(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("profile")).driver as driver:
        yield driver
        assert driver.get_log("browser") == []
