"""The commands that the README and the manual show, run as they are written, with Ctrl-C for those that go on."""

import os
import re
import signal
import subprocess

import pytest

from harness import BUILD, GCTRACE, ROOT, eventually, only, parse

PAGES = {
    str(page.relative_to(ROOT)): "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)).splitlines()
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
# test_bpftrace.py has that page's. The others build the project, or need systemd, Podman or a cluster.
ELSEWHERE = re.compile(r"make (demo|test|deb)|make install|systemctl|system\.slice|/etc/default|podman|kubectl")
PAGES = {name: [line for line in lines if not ELSEWHERE.search(line)] for name, lines in PAGES.items()}
PAGES["docs/bpftrace.md"] = PAGES["docs/bpftrace.md"][:2]
ENDS_BY_ITSELF = re.compile(r"(sudo )?(gctrace (ps|top|heap|report|compare|load)|bpftool|cc) (?!.*--duration)")


@pytest.mark.parametrize("page", [name for name, lines in PAGES.items() if lines])
def test_the_commands_of_a_page(machine, image, tmp_path, page):
    for folder in ("/usr", "/etc"):
        machine.cover(folder)
    machine.must("make", "install", f"BUILD={os.path.relpath(BUILD, ROOT)}")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_page(page, machine, [machine.target(), machine.pod_container(image, "shop", "orders-1", "orders")], tmp_path)


def run_page(page, machine, targets, folder):
    for target in targets:
        target.do("churn 20")
    variables = {"PID": str(targets[0].inner_pid)}
    if "$ID" in "".join(PAGES[page]):
        loader = machine.trace("-p", targets[0].inner_pid)
        lines = parse(machine.must(GCTRACE, "status", "--json"))
        variables["ID"] = str(only(lines, "trace", loader_pid=loader.inner_pid)["trace"])

    for line in PAGES[page]:
        # In a network namespace of its own, for the agent's default port.
        script = f"ip link set lo up; cd {folder}; exec {line}"
        command = machine.start(["unshare", "--net", "bash", "-c", script], variables)
        try:
            command.process.wait(None if ENDS_BY_ITSELF.match(line) else 2.5)
        except subprocess.TimeoutExpired:
            eventually(lambda: command.output or command.errors)
            command.settle()
            if line.startswith("sudo bpftrace"):
                command.interrupt_bpftrace()
            else:
                command.signal(signal.SIGINT)
        status = command.wait()
        assert status == 0 or (line == "sudo ./gcs $PID" and "GC" in command.output[0]), (line, command.errors)
        assert command.output or command.errors or re.match("cc |sudo bpftool |gctrace report .*--html", line)
