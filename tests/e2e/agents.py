"""A running `gctrace agent`, and what it serves."""

from __future__ import annotations

import json
import re
import urllib.request
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import BPFTOOL, GCTRACE, PATIENCE, ROOT, Child, eventually, run
from machine import Machine

PROMETHEUS = ROOT / "build/prometheus/usr/bin"
# For a test that also has checks which load or chance can move.
WITH_AND_WITHOUT_MARGINS = pytest.mark.parametrize(
    "margins", [pytest.param(False, id="exact"), pytest.param(True, id="margins", marks=pytest.mark.statistical)]
)


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [
            Sample(name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^gctrace_(\w+)(\S*|\{.*\}) (\S+)$", text, re.M)
        ]

    def find(self, name: str, /, **labels: object) -> list[Sample]:
        return [s for s in self.samples if s.name == name and all(s.labels[k] == str(labels[k]) for k in labels)]

    def sum(self, name: str, /, **labels: object) -> float:
        return sum(sample.value for sample in self.find(name, **labels))


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE) as response:
        return str(response.read().decode())


def announced_url(agent: Child) -> str:
    eventually(lambda: agent.process.poll() is not None or "present and future" in "".join(agent.errors))
    assert agent.process.poll() is None, "".join(agent.errors)
    return str(re.findall(r"serving (\S+)/metrics", "".join(agent.errors))[0])


class Agent:
    def __init__(self, machine: Machine, *options: object) -> None:
        self.folder = machine.folder / "captures"
        self.child = machine.start([GCTRACE, "agent", "--listen", "0", "--record-dir", self.folder, *options])
        self.url = announced_url(self.child)
        self.child.settle()

    @property
    def log(self) -> str:
        return "".join(self.child.errors)

    def scrape(self) -> Metrics:
        return Metrics(fetch(f"{self.url}/metrics"))

    def until(self, name: str, value: float, /, **labels: object) -> Metrics:
        """Scrapes until the metric has reached that value."""
        return eventually(lambda: metrics if (metrics := self.scrape()).sum(name, **labels) >= value else None)

    def until_traced(self, *pids: int) -> None:
        for pid in pids:
            self.until("process_info", 1, pid=pid)

    def captures(self, count: int) -> list[Path]:
        self.until("agent_captures_total", count, outcome="written")
        return sorted(self.folder.glob("gctrace-*"))

    def descriptors(self) -> int:
        return int(self.scrape().sum("agent_open_descriptors"))

    def children(self) -> list[str]:
        tasks = Path(f"/proc/{self.child.real_pid}/task")
        return "".join(path.read_text() for path in tasks.glob("*/children")).split()

    def maps(self) -> dict[str, tuple[str, int]]:
        """The type and size of each of its BPF maps, by id."""
        infos = run(["sh", "-c", f"cat /proc/{self.child.real_pid}/fdinfo/*"]).stdout
        found = re.findall(r"map_type:\s+(\d+).*?memlock:\s+(\d+)\nmap_id:\s+(\d+)", infos, re.S)
        return {id: (kind, int(size)) for kind, size, id in found}

    def map_bytes(self) -> int:
        return sum(size for _, size in self.maps().values())

    def map_entries(self) -> int:
        """In its plain hash maps. The others are arrays, or a cache that drops its oldest entries."""
        hashes = [id for id, (kind, _) in self.maps().items() if kind == "1"]
        return sum(len(json.loads(run([BPFTOOL, "-j", "map", "dump", "id", id]).stdout)) for id in hashes)
