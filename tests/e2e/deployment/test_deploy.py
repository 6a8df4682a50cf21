"""What is installed, from the package or by make, on a machine that has no source tree; and the DaemonSet's pod."""

import os
import re
import sys

import pytest
import yaml

from agents import Metrics, announced_url
from harness import BUILD, GCTRACE, ROOT, eventually, only, parse, run, succeed
from machine import bind

DAEMON_SET = list(yaml.safe_load_all((ROOT / "deploy/daemonset.yaml").read_text()))[1]["spec"]["template"]["spec"]
(AGENT,) = DAEMON_SET["containers"]
CAPABILITIES = AGENT["securityContext"]["capabilities"]["add"]


@pytest.mark.parametrize("way", ["deb", "install"])
def test_an_installed_gctrace_needs_no_source_tree(machine, public, tmp_path, way):
    app = [public / "dotnet/dotnet", public / "Workload/Workload.dll"]
    prefix = "/usr" if way == "deb" else "/usr/local"
    for folder in ("/usr", "/etc", "/var/lib", "/var/cache"):
        machine.cover(folder)
    machine.must("env", "DPKG_DEB_COMPRESSOR_TYPE=none", "make", way, f"BUILD={os.path.relpath(BUILD, ROOT)}")
    if way == "deb":
        machine.must("dpkg", "--force-unsafe-io", "--install", *BUILD.glob("gctrace_*.deb"))
    machine.must("mount", "-t", "tmpfs", "none", ROOT)
    example, flags = (
        f"{prefix}/share/doc/gctrace/examples/gcs.c",
        "-Wall -Wextra -Werror $(pkg-config --cflags gctrace)",
    )
    machine.must("sh", "-c", f"cc {example} -o {tmp_path}/shared {flags} $(pkg-config --libs gctrace)")
    static = "$(pkg-config --static --libs gctrace | sed s/-lgctrace/-l:libgctrace.a/)"
    machine.must("sh", "-c", f"cc {example} -o {tmp_path}/static {flags} {static}")
    target = machine.start([*app, "stdin"])
    pid = target.do("collecting 20")["pid"]
    examples = [machine.start([tmp_path / name, pid]) for name in ("shared", "static")]
    for each in examples:
        eventually(lambda: each.output[2:] or each.errors)
    target.wait()
    lines = parse(machine.must("sudo", "gctrace", "run", "--json", "--", *app, "collect 0 3"))

    assert only(lines, "summary")["gcs"] == 3 and len((ROOT / "examples/gcs.c").read_text().splitlines()) <= 50
    assert f"{prefix}/lib/gctrace/" in machine.must("gctrace", "probes")
    assert "libgctrace" in machine.must("ldd", tmp_path / "shared")
    assert "libgctrace" not in machine.must("ldd", tmp_path / "static")
    for each in examples:
        assert each.wait() == 0 and re.match(
            rf"process {pid}: GC \d+, gen\d, InducedCompacting, paused", each.output[0]
        )
        assert each.output[-1] == f"process {pid}: {len(each.output) - 1} GCs, 0 events lost\n"
    verified = machine.run(["systemd-analyze", "verify", "--man=no", "gctrace.service"])
    assert verified.returncode == 0 and "gctrace" not in verified.stderr
    assert "recorder" in machine.must("sh", "-c", f"mandoc -W warning,stop {prefix}/share/man/man1/gctrace.1*")
    machine.must("umount", "--lazy", ROOT)
    machine.must(*["dpkg", "--purge", "gctrace"] if way == "deb" else ["make", "uninstall"])
    assert [path for path in tmp_path.glob("upper*/**/*gctrace*") if "info" not in str(path)] == []


def test_the_man_page_and_the_completion_know_the_commands(machine):
    def complete(line):
        words = [str(GCTRACE), *line.split(" ")]
        script = (
            'COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _gctrace "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
        )
        return machine.must("bash", "-c", f". deploy/completion.bash; {script}", "-", *words).split()

    commands = re.findall(r"^  (\w+) ", succeed("--help"), re.M)
    target = machine.target()

    assert (
        complete("")
        == commands
        == re.findall(r"^\.TP\n\.B ([a-z]+)$", (ROOT / "deploy/gctrace.1.in").read_text(), re.M)
    )
    assert complete("agent --record-d") == ["--record-dir", "--record-disk"]
    assert complete("run --d") == ["--duration"] and complete("enable p") == ["private"]
    assert complete("heap -p ") == [str(target.inner_pid)]


def pod_traces(machine, image, capabilities):
    """Whether the DaemonSet's container, as runc makes it, traces a locked-down pod and writes its capture."""
    target = machine.pod_container(
        image, "shop", "orders-1", "app", uid=1654, read_only=True, namespaces=["pid", "mount", "network", "user"]
    )
    footprint, captures = target.footprint(), machine.folder / "captures"
    captures.mkdir()
    agent = machine.container(
        image,
        ["/opt/gctrace/gctrace", *AGENT["args"], "--record-over", "100ms"],
        uid=AGENT["securityContext"]["runAsUser"],
        mounts=[bind(captures, mount["mountPath"]) for mount in AGENT["volumeMounts"]],
        read_only=AGENT["securityContext"]["readOnlyRootFilesystem"],
        namespaces=["mount", "network", "ipc", "uts", "cgroup", *["pid"] * (not DAEMON_SET["hostPID"])],
        capabilities=capabilities,
        wait=False,
    )
    eventually(lambda: agent.errors)
    if "CAP_SYS_ADMIN" in agent.errors[0]:
        return False
    announced_url(agent)
    agent.settle(2)

    def get(path):
        url = f"http://127.0.0.1:{AGENT['ports'][0]['containerPort']}{path}"
        script = "import sys, agents; print(agents.fetch(sys.argv[1]), end='')"
        return run(["nsenter", "--target", agent.real_pid, "--net", sys.executable, "-c", script, url]).stdout

    assert get(AGENT["livenessProbe"]["httpGet"]["path"]) == "ok\n"
    metrics = eventually(lambda: (m := Metrics(get("/metrics"))).sum("agent_processes", state="starting") == 0 and m)
    if not metrics.find("process_info", namespace="shop", pod="orders-1", container="app"):
        return False
    if "traced through its diagnostics socket" in "".join(agent.errors):
        return False
    target.do("hold 200")
    (capture,) = eventually(lambda: list(captures.glob("*.nettrace")))
    assert only(parse(succeed("report", "--json", capture)), "gc")["late_thread"]["stack"][0].startswith("Workloads")
    assert target.footprint() == footprint and len(eventually(lambda: agent.errors[3:])) == 1
    return True


def test_the_daemon_sets_privileges_are_enough(machine, image):
    unit = (ROOT / "deploy/gctrace.service.in").read_text()

    assert pod_traces(machine, image, CAPABILITIES)
    assert re.findall(r"CAP_(\w+)", unit) == CAPABILITIES


@pytest.mark.parametrize("capability", CAPABILITIES)
def test_each_of_its_capabilities_is_needed(machine, image, capability):
    assert not pod_traces(machine, image, [other for other in CAPABILITIES if other != capability])
