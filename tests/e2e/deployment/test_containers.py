"""Processes in real runc containers: reaching them from the host, naming them, and choosing them."""

import json
import shutil
import signal

import pytest

from cgroups import Cgroup
from harness import DOTNET, GCTRACE, LIBRARY, collection_counts, counted_between, eventually, of_type, only, parse, run
from machine import APP, bind, tmpfs

NAMESPACES = ("pid", "mount", "network", "ipc", "uts", "cgroup")
# With the socket's name, the longest that the runtime can bind to; through /proc/PID/root it is too long.
LONG = "/data/" + "long" * 15
CASES = {
    "plain": {},
    "another-uid": {"uid": 1654},
    "user-namespace": {"uid": 1654, "namespaces": (*NAMESPACES, "user")},
    "host-pids": {"namespaces": NAMESPACES[1:]},
    "custom-tmpdir": {"env": {"TMPDIR": "/data/a b/"}, "mounts": [tmpfs("/data/a b")], "uid": 1654},
    "long-tmpdir": {"env": {"TMPDIR": LONG}, "mounts": [tmpfs(LONG)], "uid": 1654},
    "read-only-noexec": {"read_only": True, "mounts": [tmpfs("/tmp", "noexec", "nosuid", "nodev")], "uid": 1654},
    "temp-on-the-overlay": {"mounts": []},
    "self-contained": {"command": ["/opt/self-contained/Bundled", "stdin"], "uid": 1654},
    "single-file": {"command": ["/opt/single-file/Bundled", "stdin"], "uid": 1654, "read_only": True},
}


def assert_counts_exactly(trace, containers):
    before = [container.do("nothing") for container in containers]
    for work in ("allocate 100", "collect 1 3", "collect 2 2"):
        after = [container.do(work) for container in containers]
    lines = trace.interrupt()
    for container, first, last in zip(containers, before, after):
        assert collection_counts(of_type(lines, "gc", pid=container.inner_pid)) == counted_between(first, last)
        assert only(lines, "summary", pid=container.inner_pid)["complete"]
    return lines


@pytest.mark.parametrize("case", CASES)
def test_attach_by_host_pid_leaves_nothing_behind(machine, image, case):
    container = machine.container(image, **CASES[case])
    footprint, mounts = container.footprint(), (machine.root / "proc/1/mountinfo").read_text()
    (listed,) = machine.ps()
    lines = assert_counts_exactly(machine.trace("-p", container.inner_pid), [container])
    runtime = container.do("nothing")["runtime"]

    assert (listed["pid"], listed["runtime"], listed["container"]) == (container.inner_pid, runtime, container.id)
    assert listed["traceable"] and listed["why_not"] is None
    assert (only(lines, "process")["container"], only(lines, "process")["runtime"]) == (container.id, runtime)
    assert container.footprint() == footprint
    assert [line for line in (machine.root / "proc/1/mountinfo").read_text().splitlines() if "bpf" not in line] == [
        line for line in mounts.splitlines() if "bpf" not in line
    ]
    assert container.wait() == 0


def test_a_container_in_a_time_namespace(machine, image):
    """This runc makes none itself, so it runs in one."""
    machine.enter += ["unshare", "--time", "--monotonic=500000", "--boottime=500000"]
    container = machine.container(image, uid=1654)
    del machine.enter[-4:]
    footprint = container.footprint()
    trace = machine.trace("-p", container.inner_pid)
    host = machine.target()
    host_trace = machine.trace("-p", host.inner_pid)
    for target in (host, container, host):
        target.do("collect 0 1")
    first, last = (gc["time"] for gc in of_type(host_trace.interrupt(), "gc"))

    assert "500000" in open(f"/proc/{container.real_pid}/timens_offsets").read()
    assert first < only(trace.interrupt(), "gc")["time"] < last
    assert container.footprint() == footprint


def test_a_read_only_root_with_no_temp_folder_is_explained(machine, image):
    container = machine.container(image, read_only=True, mounts=[])
    result = machine.gctrace("run", "-p", container.inner_pid)

    assert result.returncode == 1 and "read-only" in result.stderr
    assert "emptyDir" in machine.ps()[0]["why_not"]
    assert machine.gctrace("run", "--container", container.id, "--duration", "1ms").returncode == 1


def preloading(library):
    ids = [f"{{67637472-6163-4565-8070-726F6265000{instance}}}" for instance in (0, 1)]
    profilers = "".join(f"{library}={id};" for id in ids)
    return {"CORECLR_ENABLE_NOTIFICATION_PROFILERS": "1", "CORECLR_NOTIFICATION_PROFILERS": profilers}


@pytest.mark.parametrize("library", ["the-hosts", "the-images"])
def test_containers_that_share_an_image_count_each_gc_once(machine, image, library):
    """Overlayfs shows the image's one file as another in each container."""
    env = preloading("/opt/gctrace/libgctrace-probe.so") if library == "the-images" else {}
    containers = [machine.container(image, env=env, uid=1654) for _ in range(2)]
    trace = machine.trace(processes=2)
    containers.append(machine.container(image, env=env, uid=1654))
    trace.wait_for("process", 2)

    assert_counts_exactly(trace, containers)


def test_a_copy_that_overlayfs_made_of_the_library_is_another_file(machine, image):
    env = preloading("/opt/gctrace/libgctrace-probe.so")
    first = machine.container(image, env=env)
    second = machine.container(image)
    library = f"/proc/{second.real_pid}/root/opt/gctrace/libgctrace-probe.so"
    assert run(["touch", library]).returncode == 0
    variables = [word for name, value in env.items() for word in ("--env", f"{name}={value}")]
    third = machine.start(["runc", "exec", *variables, second.id, *APP])
    third.do("nothing")
    third.settle(2)

    assert list(second.upper.rglob("libgctrace-probe.so"))
    assert_counts_exactly(machine.trace("-p", f"{first.inner_pid},{third.inner_pid}", processes=2), [first, third])


def test_bpftrace_sees_a_containers_probes_from_the_host(machine, image, tmp_path):
    for file in (GCTRACE, LIBRARY):  # a copy, so that attaching by path reaches only this test's process
        shutil.copy(file, tmp_path)
    container = machine.container(image, uid=1654, read_only=True)
    machine.must(tmp_path / "gctrace", "load", "--container", container.id)
    tool = machine.start(["bpftrace", "-e", f"usdt:{tmp_path / LIBRARY.name}:dotnet:gc_end {{ @gcs = count(); }}"])
    eventually(lambda: container.do("nothing")["events_on"])
    tool.settle()
    before = container.do("sleep 500")
    after = container.do("collect 1 7")
    tool.interrupt_bpftrace()

    assert tool.wait() == 0 and f"@gcs: {counted_between(before, after)[0]}\n" in tool.output


def test_gctrace_works_from_its_own_container(machine, image, tmp_path):
    target = machine.pod_container(image, "shop", "orders-7d9f", "app", uid=1654, read_only=True)
    footprint = target.footprint()
    everything = "SYS_ADMIN SYS_PTRACE SYS_CHROOT DAC_OVERRIDE SETUID SETGID FOWNER CHOWN KILL BPF PERFMON".split()
    trace = machine.container(
        image,
        ["/opt/gctrace/gctrace", "run", "--json", "--container", "app", "-o", "/data/own.nettrace"],
        namespaces=NAMESPACES[1:],
        capabilities=everything,
        mounts=[bind(tmp_path, "/data")],
        wait=False,
    )
    assert trace.wait_for("process")["pod"] == "orders-7d9f"
    trace.settle(2)
    lines = assert_counts_exactly(trace, [target])

    assert target.footprint() == footprint
    assert parse(run([GCTRACE, "report", "--json", *tmp_path.glob("own.*")]).stdout)[0] == lines[0]


@pytest.fixture
def fleet(machine, image):
    """One container of each engine's making, and a process on the host."""
    docker, podman = "ab" + "1" * 62, "ab" + "2" * 62
    lib = machine.cover("/var/lib")
    (lib / f"docker/containers/{docker}").mkdir(parents=True)
    (lib / f"docker/containers/{docker}/config.v2.json").write_text(json.dumps({"ID": docker, "Name": "/Web_1"}))
    (lib / "containers/storage/overlay-containers").mkdir(parents=True, exist_ok=True)
    (lib / "containers/storage/overlay-containers/containers.json").write_text(
        json.dumps([{"id": "0" * 64, "names": ["other"]}, {"id": podman, "names": ["db"]}])
    )
    return {
        "docker": machine.container(image, id=docker, cgroup="docker/{id}"),
        "podman": machine.container(image, id=podman, cgroup="machine.slice/libpod-{id}.scope/container"),
        "runc": machine.container(image, id="plain.one", cgroup="{id}"),
        "pod": machine.pod_container(image, "shop", "orders-7d9f", "app"),
        "young-pod": machine.pod_container(image, "shop", "carts-0", "web", linked=False),
        "host": machine.target(runtime=8),
    }


def test_ps_names_containers_and_any_of_their_names_selects_them(machine, fleet):
    listed = {line["pid"]: line for line in machine.ps()}
    pids = {name: guest.inner_pid for name, guest in fleet.items()}
    names = {name: [listed[pid][key] for key in ("container_name", "pod", "namespace")] for name, pid in pids.items()}
    cgroups = open(f"/proc/{fleet['pod'].real_pid}/cgroup").read().splitlines()
    line = next(line for line in cgroups if "kubepods" in line)
    slice = line.split(":")[2].split("/kubepods-")[0]
    folder = "/sys/fs/cgroup/" + line.split(":")[1].replace("name=", "") + slice
    choices = {
        "docker": [fleet["docker"].id, "AB1", " web_1\r\n", "/Web_1", f"docker://{fleet['docker'].id}"],
        "podman": ["db", fleet["podman"].id[:12]],
        "runc": ["plain.one"],
        "pod": [
            "app",
            "orders-7d9f",
            "shop/orders-7d9f",
            "pod/orders-7d9f",
            "shop/orders-7d9f/app",
            f"containerd://{fleet['pod'].id}",
        ],
        "docker podman": ["web_1,db", "ab1\nab2\n"],
    }

    assert names == {
        "docker": ["Web_1", None, None],
        "podman": ["db", None, None],
        "runc": ["plain.one", None, None],
        "pod": ["app", "orders-7d9f", "shop"],
        "young-pod": ["web", "carts-0", "shop"],
        "host": [None, None, None],
    }
    assert listed[pids["host"]]["container"] is None and listed[pids["host"]]["runtime"].startswith("8.")
    assert "shop/orders-7d9f" in machine.must(GCTRACE, "ps")
    for expected, spellings in choices.items():
        for spelling in spellings:
            assert [p["pid"] for p in machine.ps("--container", spelling)] == [pids[n] for n in expected.split()]
    for spelling in (slice, slice[1:] + "/.", f"{slice}/x/..", folder, ":".join([*line.split(":")[:2], slice])):
        assert [p["pid"] for p in machine.ps("--cgroup", spelling)] == [pids["pod"], pids["young-pod"]]
    for wrong, status, words in (
        (["--container", "ab"], 1, "several containers"),
        (["--container", "nothing"], 1, "no running container"),
        (["--container", " "], 2, "no container is named"),
        (["--container", "containerd://"], 2, "no container is named"),
        (["--cgroup", "/sys/fs/cgroup/typo"], 1, "no cgroup"),
        (["--cgroup", "/sys/fs/cgroupx"], 1, "no cgroup"),
        (["--cgroup", "."], 1, "no cgroup"),
        (["--cgroup", slice[:-1]], 1, "no cgroup"),
        (["--container", "db", "-p", 1], 2, "one kind of target"),
    ):
        result = machine.gctrace("run", *wrong)
        assert result.returncode == status and words in result.stderr


def test_containerds_slices_and_podmans_containers_that_are_removed_at_their_end(machine, image):
    uid, removed = "2c4b2241-5c01-11e9-8e4e-42010a800002", "ab" + "3" * 62
    lists = machine.cover("/var/lib") / "containers/storage/overlay-containers"
    lists.mkdir(parents=True, exist_ok=True)
    (lists / "volatile-containers.json").write_text(json.dumps([{"id": removed, "names": ["once"]}]))
    (machine.root / f"var/log/pods/shop_orders-1_{uid}").mkdir(parents=True)
    step = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice:cri-containerd:{{id}}"
    pod = machine.container(image, cgroup=f"containerd.service/{step}")
    machine.container(image, id=removed, cgroup="machine.slice/libpod-{id}.scope/container")

    assert [(line["container"], line["container_name"], line["pod"]) for line in machine.ps()] == [
        (pod.id, None, "orders-1"),
        (removed, "once", None),
    ]


def test_every_command_takes_a_container(machine, image):
    chosen, other = (machine.container(image, id=name, cgroup="{id}") for name in ("chosen", "other"))
    target = ("--container", "chosen", "--json")
    trace = machine.trace("--container", "chosen,other", processes=2)
    machine.must(GCTRACE, "enable", "private", *target[:2])
    states = {
        t["pid"]: len(t["providers"]) for t in of_type(parse(machine.must(GCTRACE, "status", "--json")), "target")
    }
    machine.must(GCTRACE, "disable", "private", *target[:2])
    status = only(parse(machine.must(GCTRACE, "status", *target)), "target")
    trace.interrupt()
    chosen.do("churn 1")

    assert (states[chosen.inner_pid], states[other.inner_pid]) == (2, 1)
    assert (status["pid"], len(status["providers"])) == (chosen.inner_pid, 1)
    assert only(parse(machine.must(GCTRACE, "collect", *target)), "gc")["pid"] == chosen.inner_pid
    assert of_type(parse(machine.must(GCTRACE, "heap", *target)), "heap_type", type_name="System.String")
    assert "Workloads.Program.Main" in machine.must(GCTRACE, "rundown", *target)
    assert {a["pid"] for a in parse(machine.must(GCTRACE, "alloc", "-d", "100ms", *target))} == {chosen.inner_pid}


def test_a_cgroup_is_followed_for_processes_to_come(machine):
    cgroup = Cgroup("memory")
    trace = machine.start([GCTRACE, "run", "--json", "--cgroup", cgroup.folder])
    eventually(lambda: trace.errors)
    trace.settle()
    outside, inside = machine.target(), machine.target(prefix=Cgroup("memory", cgroup).prefix())
    trace.wait_for("process")

    assert only(assert_counts_exactly(trace, [inside]), "process")["pid"] == inside.inner_pid
    assert "libgctrace" not in open(f"/proc/{outside.real_pid}/maps").read()


def test_ps_says_why_a_process_cannot_be_traced(machine):
    targets = {
        "DOTNET_EnableDiagnostics=0": machine.target(env={"DOTNET_EnableDiagnostics": "0"}),
        "opted out": machine.target(env={"GCTRACE_OPT_OUT": " True"}),
        "stopped": machine.target(),
        "NativeAOT": machine.start([DOTNET / "Aot/Aot"]),
    }
    willing = machine.target(env={"GCTRACE_OPT_OUT": "No"}, prefix=["bash", "-c", 'exec "$@" "sleep 1\x1b"', "-"])
    targets["stopped"].signal(signal.SIGSTOP)
    eventually(lambda: targets["NativeAOT"].output)
    targets["NativeAOT"].settle()
    listed = eventually(lambda: len(lines := machine.ps()) == 5 and {line["pid"]: line for line in lines})
    text = machine.must(GCTRACE, "ps")

    for words, target in targets.items():
        assert not listed[target.inner_pid]["traceable"] and words in listed[target.inner_pid]["why_not"]
        assert words in text
    assert listed[willing.inner_pid]["traceable"] and "\x1b" not in text and "sleep 1\\x1b" in text
    assert "libgctrace" not in open(f"/proc/{willing.real_pid}/maps").read()
    assert machine.trace("-p", targets["opted out"].inner_pid).interrupt()
