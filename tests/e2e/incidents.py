"""The corpus: programs with one planted cause each, healthy ones, and how each is set up and traced."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Callable

from cgroups import UNIFIED, Cgroup
from harness import DOTNET, GCTRACE, USUAL, WORKLOAD, Child, Env, Line, compiler, dotnet, of_type, run, start_web

MIB = 1 << 20
# The tests' own small gen0 would hide the runtime's choice.
AS_DEPLOYED = ["env", "-u", "DOTNET_GCgen0size"]
SERVER = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"}
DATAS = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "1"}
# What workstation GC chooses by the CPU's cache, on the machine for which the programs were sized.
USUAL_GEN0 = {"DOTNET_GCgen0size": "1000000"}


@dataclass(frozen=True)
class Program:
    """A method of the workload's class Incidents, and what it runs under."""

    method: str
    env: Env = field(default_factory=lambda: USUAL_GEN0)
    properties: dict[str, object] = field(default_factory=dict)  # of its runtimeconfig.json
    memory_mib: int = 0
    cpu_percent: int = 0  # its quota, which comes once the runtime has chosen its GC
    has_rival: bool = False  # on its one CPU
    mended: bool = False
    seconds: int = 4

    def start(self, folder: Path, runtime: int = USUAL) -> Child:
        config = json.loads(WORKLOAD.with_suffix(".runtimeconfig.json").read_text())
        config["runtimeOptions"]["configProperties"] |= self.properties
        (folder / "app.json").write_text(json.dumps(config))
        cpu = Cgroup("cpu")
        memory = Cgroup("memory", cpu) if UNIFIED else Cgroup("memory")
        if self.memory_mib:
            memory.set_memory_limit(self.memory_mib * MIB)
        pinned = ["taskset", "-c", "0"] * self.has_rival
        words = [*cpu.prefix() * (not UNIFIED), *memory.prefix(), *pinned, *AS_DEPLOYED]
        words += [f"{name}={value}" for name, value in self.env.items()]
        target = Child([*words, dotnet(runtime), "exec", "--runtimeconfig", folder / "app.json", WORKLOAD, "stdin"])
        target.do(f"Incidents.Begin {self.method} {self.mended}")
        if self.cpu_percent:
            cpu.set_quota(self.cpu_percent * 1000, 100_000)
        if self.has_rival:
            rival = Cgroup("cpu")
            rival.set_weight(5)
            Child([*rival.prefix(), *pinned, "sh", "-c", "while :; do :; done"])
        return target

    def trace(self, folder: Path, runtime: int = USUAL) -> list[Line]:
        return trace_and_end("-p", self.start(folder, runtime).pid, "--duration", f"{self.seconds}s")

    def with_settings(self, finding: Line) -> Program:
        return replace(self, env=self.env | finding["settings"])

    def with_properties(self, finding: Line) -> Program:
        env = {name: value for name, value in self.env.items() if name not in finding["settings"]}
        return replace(self, env=env, properties=self.properties | finding["runtimeconfig"])


def trace_and_end(*arguments: object) -> list[Line]:
    trace = Child([GCTRACE, "run", "--json", *arguments])
    assert trace.wait() == 0, "".join(trace.errors)
    Child.kill_all()
    return trace.lines


def finding_names(lines: list[Line]) -> list[str]:
    return [finding["name"] for finding in of_type(lines, "finding")]


@dataclass(frozen=True)
class Incident:
    finding: str
    story: str
    program: Program
    # What the remedy changes, if it is no setting of the runtime's.
    remedy: dict[str, object] = field(default_factory=lambda: {"mended": True})
    oldest_runtime: int = 8

    def remedied(self, finding: Line) -> Program:
        if finding["settings"]:
            return self.program.with_settings(finding)
        return replace(self.program, **self.remedy)


INCIDENTS = {
    "malloc-leak": Incident("native-growth", "blocks of malloc are never freed", Program("MallocLeak")),
    "mmap-leak": Incident("native-growth", "mappings are never removed", Program("MappingLeak")),
    "arenas": Incident("malloc-retention", "four threads free most of their blocks", Program("FreedArenas")),
    "gen0-set": Incident(
        "gc-budget", "gen0 is set to 256 MiB", Program("OnlyGarbage", {"DOTNET_GCgen0size": "10000000"})
    ),
    "gen0-grown": Incident(
        "gc-budget",
        "without background GC, gen0's budget grows",
        Program("RecentBuffers", {"DOTNET_gcConcurrent": "0"}),
    ),
    "peak": Incident("gc-retention", "the process is idle after a large batch", Program("AfterPeak")),
    "large-holes": Incident("fragmentation", "large arrays leave holes", Program("LargeHoles")),
    "pinned-holes": Incident("fragmentation", "the pinned object heap has holes", Program("PinnedHeapHoles")),
    "pins": Incident("pinning", "2,000 new buffers are pinned", Program("PinnedBuffers")),
    "stuck-finalizer": Incident("finalizer-backlog", "a finalizer blocks for good", Program("StuckFinalizer")),
    "slow-finalizer": Incident("finalizer-backlog", "each finalizer takes 1 ms", Program("SlowFinalizer")),
    "cache": Incident("gen2-growth", "a cache has no bound", Program("GrowingCache")),
    "heap-full": Incident(
        "heap-limit",
        "the objects do not fit the hard limit",
        Program("FullHeap", USUAL_GEN0 | {"DOTNET_GCHeapHardLimit": "5000000"}),
    ),
    "heap-tight": Incident(
        "heap-limit",
        "the objects nearly fill the GC's share of the container",
        Program("FullHeap", {}, memory_mib=128),
        {"memory_mib": 256},
    ),
    "container-full": Incident(
        "near-limit",
        "native memory nearly fills the container",
        Program("HoldsMalloc", memory_mib=180),
        {"memory_mib": 360},
    ),
    "killed": Incident("oom-killed", "a native leak meets the limit", Program("MallocLeak", memory_mib=64)),
    "limit-above": Incident(
        "unseen-limit",
        "the hard limit is above the container's",
        Program("Steady", USUAL_GEN0 | {"DOTNET_GCHeapHardLimit": "80000000"}, memory_mib=256),
    ),
    "mappings": Incident("mapping-limit", "85% of the mappings are in use", Program("ManyMappings")),
    "heaps": Incident(
        "too-many-heaps", "Server GC has a quota of half a CPU", Program("LongSerialGCs", SERVER, cpu_percent=50)
    ),
    "heaps-datas": Incident(
        "too-many-heaps", "the same under DATAS", Program("LongSerialGCs", DATAS, cpu_percent=50), oldest_runtime=9
    ),
    "quota": Incident(
        "cpu-quota", "the quota is a fifth of a CPU", Program("LongSerialGCs", cpu_percent=20), {"cpu_percent": 100}
    ),
    "rival": Incident(
        "cpu-contention",
        "a heavier task has the same CPU",
        Program("LongSerialGCs", has_rival=True),
        {"has_rival": False},
    ),
    "cards": Incident("card-marking", "new objects are stored in old ones", Program("StoresInOld")),
    "stacks": Incident("stack-marking", "100 threads block in deep calls", Program("BlockedThreads")),
    "weak-table": Incident("dependent-handles", "a weak table's values are its keys", Program("ChainedWeakTable")),
    "expiring": Incident("mid-life-crisis", "a cache's entries soon expire", Program("ExpiringCache")),
    "gen0-small": Incident(
        "small-gen0", "gen0 is set to 4 MiB", Program("WorkInHand", {"DOTNET_GCgen0size": "400000"})
    ),
    "gen0-datas": Incident("small-gen0", "DATAS sizes gen0 by a tiny live heap", Program("WorkInHand", DATAS)),
    "no-background": Incident(
        "blocking-gen2",
        "runtimeconfig.json turns background GC off",
        Program("LargeLiveHeap", properties={"System.GC.Concurrent": False}),
    ),
    "batch-mode": Incident("blocking-gen2", "the program sets the latency mode Batch", Program("BatchMode")),
    "compacting": Incident("blocking-gen2", "most of gen2 dies, and the rest is compacted", Program("ThinnedHeap")),
    "background": Incident(
        "background-cost", "large buffers pass beside a large heap", Program("LargeBuffersOverLiveHeap")
    ),
    "large-buffers": Incident("large-object-churn", "each call takes a new 1 MB array", Program("LargeBuffers")),
    "collect": Incident("induced", "the program calls GC.Collect", Program("CallsCollect")),
    "held-thread": Incident("long-suspension", "a native call cannot be interrupted", Program("UnstoppableThread")),
}


def trace_service(folder: Path, runtime: int, env: Env) -> list[Line]:
    """Under as much load as four connections bring, once it is warm."""
    service, address = start_web(runtime, env, AS_DEPLOYED)
    run(["wrk", "-t1", "-c4", "-d3s", address])
    Child(["wrk", "-t1", "-c4", "-d1m", address])
    return trace_and_end("-p", service.pid, "--duration", "5s")


def trace_compiler(folder: Path, runtime: int) -> list[Line]:
    return trace_and_end("--", *AS_DEPLOYED, *compiler(folder, runtime, classes=400))


def trace_powershell(folder: Path, runtime: int) -> list[Line]:
    script = """foreach ($round in 1..10) {
        $rows = 1..2000 | ForEach-Object { [pscustomobject]@{ Id = $_; Name = "item $_"; Group = $_ % 7 } }
        $rows | ConvertTo-Csv | ConvertFrom-Csv | Group-Object Group | Sort-Object Count | Out-Null }"""
    (folder / "groups.ps1").write_text(script)
    quiet = [f"HOME={folder}", "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off"]
    words = [dotnet(), DOTNET / "tools/powershell/pwsh.dll", "-NoProfile", "-NonInteractive", folder / "groups.ps1"]
    return trace_and_end("--", *AS_DEPLOYED, *quiet, *words)


HEALTHY: dict[str, tuple[str, Callable[[Path, int], list[Line]]]] = {
    "compiler": ("the C# compiler, from its start", trace_compiler),
    "powershell": ("PowerShell, on a script that groups rows", trace_powershell),
    "service": ("an ASP.NET Core service under load", partial(trace_service, env={})),
    "service-workstation": (
        "the same with workstation GC",
        partial(trace_service, env={"DOTNET_gcServer": "0"}),
    ),
    "light": ("a light load", Program("LightLoad", {}).trace),
    "steady": ("a steady load", Program("Steady", {}).trace),
    "steady-server": ("the same with Server GC", Program("Steady", SERVER).trace),
    "steady-container": ("the same in 256 MiB and one CPU", Program("Steady", {}, {}, 256, 100).trace),
    "large-heap": ("a large heap with pooled buffers", Program("LargeLiveHeap", {}, mended=True).trace),
    "finalizers": ("finalizers that keep up", Program("QuickFinalizer", {}).trace),
    "native": ("native blocks that are freed", Program("MallocLeak", {}, mended=True).trace),
}
