"""Usage: record.py NAME. Records a set of small captures, tests/captures/NAME-*.nettrace, with the gctrace under test,
and beside each what it prints of them. Run it once for each release that changes what a capture holds."""

import lzma
import shutil
import sys
import tempfile
from pathlib import Path

from agents import Agent
from cgroups import Cgroup
from commands import CAPTURES, READERS
from harness import DOTNET, GC_MODES, GCTRACE, Child, Env, Words, succeed
from machine import Guest, Machine


def start_target(machine: Machine, env: Env | None = None, prefix: Words = ()) -> Guest:
    target = machine.start([*prefix, "/opt/dotnet/dotnet", "/opt/app/Workload.dll", "stdin"], env)
    target.do("nothing")
    target.settle()
    return target


def record(machine: Machine, target: Guest, command: Words, work: list[str], path: Path) -> None:
    trace = machine.start([GCTRACE, *command, "--json", "-p", target.inner_pid, "-o", path])
    trace.wait_for("process")
    trace.settle()
    for step in ["sleep 500", *work, "sleep 500"]:
        target.do(step)
    trace.interrupt()


def new_machine(folder: Path) -> Machine:
    """With the programs where an image would have them, since captures hold their paths."""
    machine = Machine(folder)
    machine.must("mount", "-t", "tmpfs", "none", "/opt")
    machine.must("cp", "-r", DOTNET / "10", "/opt/dotnet")
    machine.must("cp", "-r", DOTNET / "Workload", "/opt/app")
    return machine


def record_all(folder: Path) -> None:
    machine = new_machine(folder)
    cgroup = Cgroup("cpu", name="orders")
    target = start_target(machine, GC_MODES["server"], cgroup.prefix())
    target.do("keep 30")
    cgroup.set_quota(50_000, 100_000)
    providers = ["--providers", "runtime:gc+gchandle:4"]
    record(machine, target, ["run", *providers], ["large 40", "collect 2 6", "hold 100", "handles 3"], folder / "run")

    work = ["shares 10", "keep 3", "collect 2 1", "shares 2"]
    record(machine, start_target(machine), ["alloc", "--live"], work, folder / "alloc")

    work = ["Natives.Leak sqlite 1000", "Natives.Leak mmap 20", "Natives.Leak hglobal 600"]
    record(machine, start_target(machine), ["alloc", "--native"], work, folder / "native")

    target = start_target(machine)
    for step, name in (("shapes", "heap"), ("grow 300", "heap-later")):
        target.do(step)
        machine.must(GCTRACE, "heap", "-p", target.inner_pid, "-o", folder / name)
    succeed("heap", folder / "heap-later", "-o", folder / "heap.gcdump")
    (folder / "heap.gcdump").rename(folder / "gcdump")

    cgroup = Cgroup("memory", name="orders")
    cgroup.set_memory_limit(200 << 20)
    target = start_target(machine, prefix=cgroup.prefix())
    trace = machine.start([GCTRACE, "memory", "--json", "-d", "1m", "-p", target.inner_pid, "-o", folder / "memory"])
    trace.wait_for("memory")
    for step in ("Parts.Objects 30", "Parts.Freed 20 6000 200 2"):
        target.do(step)
    target.send("Parts.Grow malloc 100")
    trace.wait()

    machine = new_machine(folder)
    target = start_target(machine)
    agent = Agent(machine, "--record-over", "100ms")
    agent.until_traced(target.inner_pid)
    for step in ("allocate 60", "hold 200"):
        target.do(step)
    shutil.copy(agent.captures(1)[0], folder / "agent")


def main(name: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        try:
            record_all(folder)
        finally:
            Child.kill_all()
            Cgroup.remove_all()
        for kind, reader in READERS.items():
            printed = succeed(*reader, "--json", folder / kind).encode()
            suffix = "gcdump" if kind == "gcdump" else "nettrace"
            (CAPTURES / f"{name}-{kind}.{suffix}.xz").write_bytes(lzma.compress((folder / kind).read_bytes()))
            (CAPTURES / f"{name}-{kind}.jsonl.xz").write_bytes(lzma.compress(printed))


if __name__ == "__main__":
    main(sys.argv[1])
