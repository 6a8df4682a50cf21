"""A machine of a test's own, as pid and mount namespaces, with real runc containers on it."""

from __future__ import annotations

import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path
from typing import Any, Sequence

from harness import DOTNET, GCTRACE, LIBRARY, ON_MUSL, ROOT, USUAL, WORKER, Child, Env, Line, Words, eventually, parse
from harness import proc_entries, run, workload

CGROUP_PREFIX = f"gctrace-test-{os.getpid()}-machine"
APP = ["/opt/dotnet/dotnet", "/opt/Workload/Workload.dll", "stdin"]
_numbers = itertools.count()


def make_image(public: Path) -> Path:
    """A root file system with .NET, the workload in its three forms, gctrace, and only the libraries they need."""
    image = public / "image"
    for name in ("dotnet", "Workload"):
        shutil.copytree(public / name, image / "opt" / name, copy_function=os.link)
    for name in ("self-contained", "single-file"):
        shutil.copytree(DOTNET / name, image / "opt" / name)
    (image / "opt/gctrace").mkdir()
    for file in (GCTRACE, LIBRARY):
        shutil.copy(file, image / "opt/gctrace")
    needs = run(["ldd", GCTRACE, *image.rglob("libcoreclr.so"), *image.rglob("Bundled"), public / "dotnet/dotnet"])
    for library in {*re.findall(r"(/\S+) \(0x", needs.stdout), *["/lib/ld-musl-x86_64.so.1"] * ON_MUSL}:
        (image / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, image / library[1:])
    for name in ("proc", "dev", "sys", "tmp", "data", "var/lib/gctrace"):
        (image / name).mkdir(parents=True)
    run(["chmod", "-R", "a+rX", image])
    (image / "tmp").chmod(0o1777)
    return image


def only_child(pid: int) -> int:
    return int("".join(proc_entries(pid, "task/*/children").values()))


def pid_on_machine(pid: int) -> int:
    """From the id that the tests see."""
    depth = len(re.findall(r"NSpid:(.*)", Path("/proc/self/status").read_text())[0].split())
    return int(re.findall(r"NSpid:(.*)", Path(f"/proc/{pid}/status").read_text())[0].split()[depth])


def tmpfs(path: str, *options: str) -> dict[str, Any]:
    return {"destination": path, "type": "tmpfs", "source": "tmpfs", "options": ["mode=1777", *options]}


def bind(source: Path, path: str) -> dict[str, Any]:
    return {"destination": path, "type": "bind", "source": str(source), "options": ["rbind"]}


class Guest(Child):
    """A process on a machine. `inner_pid` is its id there, and `real_pid` the one that the tests see."""

    real_pid: int

    def settle(self, generations: int = 1) -> None:
        self.real_pid = self.process.pid
        for _ in range(generations):
            self.real_pid = only_child(self.real_pid)
        self.inner_pid = pid_on_machine(self.real_pid)

    def signal(self, number: int) -> None:
        os.kill(self.real_pid, number)


class Container(Guest):
    id: str
    upper: Path  # what it has changed of its image

    def footprint(self) -> tuple[list[str], str]:
        """Its files, but for those of its image, and its mounts."""
        root = Path(f"/proc/{self.real_pid}/root")
        files = [str(path) for folder in (self.upper, root / "tmp", root / "data") for path in folder.rglob("*")]
        return sorted(files), Path(f"/proc/{self.real_pid}/mountinfo").read_text()


class Machine:
    used = False

    def __init__(self, folder: Path) -> None:
        """It starts with an empty /run and /var/log."""
        self.folder = folder
        setup = 'for f in /run /var/log; do mount -t tmpfs -o mode=755 none $f; done; echo \'{"type":"up"}\'; read'
        # A diagnostics socket in /tmp is named for its process's id and start time, which two machines could share.
        setup = f"echo {int((WORKER or 'gw0')[2:]) * 5000} > /proc/sys/kernel/ns_last_pid; " * bool(WORKER) + setup
        init = Child(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash", "-ec", setup])
        init.wait_for("up")
        self.init = only_child(init.pid)
        self.root = Path(f"/proc/{self.init}/root")
        self.enter: list[object] = ["nsenter", "--target", self.init, "--pid", "--mount", f"--wdns={ROOT}"]
        Machine.used = True

    def run(self, words: Words, **options: Any) -> subprocess.CompletedProcess[str]:
        return run([*self.enter, *words], **options)

    def must(self, *words: object) -> str:
        result = self.run(words)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def gctrace(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        return self.run([GCTRACE, *arguments])

    def ps(self, *options: object) -> list[Line]:
        return parse(self.must(GCTRACE, "ps", "--json", *options))

    def start(self, words: Words, env: Env | None = None) -> Guest:
        return Guest([*self.enter, *words], env)

    def target(self, runtime: int = USUAL, env: Env | None = None, prefix: Words = ()) -> Guest:
        target = self.start([*prefix, *workload("stdin", runtime=runtime)], env)
        target.do("nothing")
        target.settle()
        return target

    def trace(self, *arguments: object, processes: int = 1) -> Guest:
        """Returns once that many processes are traced."""
        trace = self.start([GCTRACE, "run", "--json", *arguments])
        trace.wait_for("process", processes - 1)
        trace.settle()
        return trace

    def cover(self, path: str) -> Path:
        """Makes changes to a folder stay on this machine. Returns where the tests find it."""
        upper, work = (self.folder / f"{name}{next(_numbers)}" for name in ("upper", "work"))
        upper.mkdir()
        work.mkdir()
        self.must(
            "mount", "-t", "overlay", "-o", f"lowerdir={path},upperdir={upper},workdir={work},volatile", "none", path
        )
        return self.root / path[1:]

    def container(
        self,
        image: Path,
        command: Sequence[str] = APP,
        env: Env | None = None,
        uid: int = 0,
        mounts: Sequence[dict[str, Any]] = (tmpfs("/tmp"),),
        read_only: bool = False,
        namespaces: Sequence[str] = ("pid", "mount", "network", "ipc", "uts", "cgroup"),
        capabilities: Sequence[str] = (),
        cgroup: str = "docker-{id}.scope",
        id: str = "",
        wait: bool = True,
        linux: dict[str, Any] | None = None,
    ) -> Container:
        """On an overlay of the image, as the engines do it."""
        id = id or secrets.token_hex(32)
        bundle = Path(f"/run/bundles/{id}")
        upper, work = (self.folder / f"{name}{next(_numbers)}" for name in ("upper", "work"))
        for folder in (upper, work, self.root / str(bundle)[1:] / "rootfs"):
            folder.mkdir(parents=True)
        options = f"lowerdir={image},upperdir={upper},workdir={work}"
        self.must("mount", "-t", "overlay", "-o", options, "none", bundle / "rootfs")
        variables = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "DOTNET_GCgen0size": "1000000", **(env or {})}
        granted = [f"CAP_{name}" for name in capabilities]
        shifted = [{"containerID": 0, "hostID": 200000, "size": 65536}] if "user" in namespaces else []
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": read_only},
            "process": {
                "args": list(command),
                "cwd": "/",
                "env": [f"{name}={value}" for name, value in variables.items()],
                "user": {"uid": uid, "gid": uid},
                "capabilities": {name: granted for name in ("bounding", "effective", "permitted")},
                "noNewPrivileges": True,
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
                {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
                *mounts,
            ],
            "linux": {
                "namespaces": [{"type": name} for name in namespaces],
                "uidMappings": shifted,
                "gidMappings": shifted,
                "cgroupsPath": f"{CGROUP_PREFIX}/{cgroup.format(id=id)}",
                **(linux or {}),
            },
        }
        (self.root / str(bundle)[1:] / "config.json").write_text(json.dumps(config))
        container = Container([*self.enter, "runc", "run", "--bundle", bundle, id])
        container.id, container.upper = id, upper
        if wait:
            container.do("nothing")
            container.settle(2)
        return container

    def pod_container(
        self, image: Path, namespace: str, pod: str, name: str, linked: bool = True, **options: Any
    ) -> Container:
        """With the cgroup, the mount and the log entries that a kubelet makes under containerd and systemd."""
        id, uid = secrets.token_hex(32), "-".join(secrets.token_hex(size) for size in (4, 2, 2, 2, 6))
        (self.root / f"var/log/pods/{namespace}_{pod}_{uid}").mkdir(parents=True)
        (self.root / "var/log/containers").mkdir(exist_ok=True)
        if linked:
            (self.root / f"var/log/containers/{pod}_{namespace}_{name}-{id}.log").symlink_to("0.log")
        cgroup = f"kubepods.slice/kubepods-burstable-pod{uid.replace('-', '_')}.slice/cri-containerd-{id}.scope"
        last_words = self.folder / f"pods/{uid}/containers/{name}/0a1b2c3d"
        last_words.parent.mkdir(parents=True)
        last_words.touch()
        mounts = [tmpfs("/tmp"), bind(last_words, "/dev/termination-log")]
        return self.container(image, id=id, cgroup=cgroup, mounts=mounts, **options)

    @classmethod
    def clean_up(cls) -> None:
        """For when its processes have been killed, which leaves runc no chance to remove their cgroups."""
        search = ["find", "/sys/fs/cgroup", "-depth", "-type", "d", "-path", f"*/{CGROUP_PREFIX}*", "-delete"]
        if cls.used:
            eventually(lambda: run(search).returncode == 0)
        cls.used = False
