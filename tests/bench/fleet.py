"""What the agent costs with many processes, and what it keeps of those that have gone."""

import shlex
import tempfile
import time
from pathlib import Path
from typing import Iterator

from agents import Agent
from figures import Figure, cpu_seconds, memory_mb
from harness import GCTRACE, UNTIERED, eventually, workload
from machine import Machine

PROCESSES = 1000
WINDOW_S = 75  # a little more than the recorder's, so that it is full when the measuring begins
JOINING_S = 300
MEASURED_S = 60
SCRAPE_INTERVAL_S = 15
SHORT_LIVED = 2000
SETTLE_S = 25  # after which the agent has let go of all that it keeps for a while


def scrape_for(agent: Agent, seconds: int) -> None:
    for _ in range(seconds // SCRAPE_INTERVAL_S):
        time.sleep(SCRAPE_INTERVAL_S)
        agent.scrape()


def start_fleet(machine: Machine) -> None:
    """They have the library already, so an agent joins them as fast as it can, as one does that has been restarted."""
    command = shlex.join(map(str, [GCTRACE, "load", "--", *workload("collecting 1000", "sleep 3600000")]))
    starting = f"for _ in $(seq {PROCESSES}); do {command} & sleep 0.04; done; echo started; wait"
    fleet = machine.start(["sh", "-c", starting], UNTIERED)
    while not fleet.output:
        assert fleet.process.poll() is None
        time.sleep(1)


def measure_steady() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        start_fleet(machine)
        agent = Agent(machine)
        deadline = time.monotonic() + JOINING_S
        while agent.scrape().sum("agent_processes", state="traced") < PROCESSES:
            assert time.monotonic() < deadline
            time.sleep(5)
        scrape_for(agent, WINDOW_S)
        before, cpu_before, started = agent.scrape(), cpu_seconds(agent.child.real_pid), time.monotonic()
        scrape_for(agent, MEASURED_S)
        after, cpu_after, seconds = agent.scrape(), cpu_seconds(agent.child.real_pid), time.monotonic() - started
        gcs = after.sum("gc_collections_total") - before.sum("gc_collections_total")

        yield Figure(f"GCs a second, of {PROCESSES:,} processes", gcs / seconds, "")
        yield Figure("events lost", after.sum("agent_events_lost_total"), "", at_most=0)
        yield Figure("agent's CPU, of one core", 100 * (cpu_after - cpu_before) / seconds, "%", at_most=2)
        yield Figure("agent's peak resident memory", memory_mb(agent.child.real_pid), "MB", at_most=150)
        yield Figure("its BPF maps, of which the rings are also in that", agent.map_bytes() / 1e6, "MB")
        yield Figure("series in a scrape", len(after.samples), "")


def run_short_lived(machine: Machine, count: int) -> None:
    """Two at a time. They live from no time at all to 0.2 s, so that many end while they are being joined."""
    command = " ".join(map(str, workload()))
    one = f'{command} "sleep $(($0 % 20 * 10))" "collect 0 2" "exit 7"; [ $? = 7 ]'
    for first in range(0, count, 200):
        machine.must("sh", "-c", f"seq {first} {min(first + 200, count) - 1} | xargs -P 2 -n 1 sh -c '{one}'")


def measure_churn() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        agent = Agent(machine)

        def holdings() -> dict[str, float]:
            eventually(lambda: not agent.scrape().sum("agent_processes"))
            time.sleep(SETTLE_S)
            return {
                "descriptors": agent.descriptors(),
                "map entries": agent.map_entries(),
                "metric series": len(agent.scrape().samples),
                "child processes": len(agent.children()),
                "resident memory, MB": memory_mb(agent.child.real_pid, "VmRSS"),
            }

        run_short_lived(machine, 20)  # so that the baseline has the pages of the agent's own code
        baseline = holdings()
        run_short_lived(machine, SHORT_LIVED)
        for name, value in holdings().items():
            margin = 0.5 if "memory" in name else 0
            yield Figure(f"after {SHORT_LIVED:,}: {name}", value, "", baseline[name], baseline[name] + margin)
        yield Figure(
            "processes that ended before they were traced", agent.scrape().sum("agent_missed_processes_total"), ""
        )
        yield Figure("lines in the agent's log", len(agent.child.errors), "")
