"""What the agent adds to the CPU time of a request, in a web service that has no CPU to spare.

One service's speed wanders by more than that from second to second. So two run side by side on the same cores, where
they meet the same disturbances, and the agent traces each in turn."""

import math
import re
import signal
import statistics
import tempfile
from typing import Iterator, NamedTuple

from agents import Metrics, fetch
from evidence import start_collector, switch_costs
from figures import Figure, cpu_seconds
from harness import GCTRACE, Child, eventually, proc_entries, start_web

PAIRS = 40
ROUND_S = 2
WARMING_S = 30


class Service(NamedTuple):
    pid: int
    address: str


def switches(pid: int) -> int:
    statuses = "".join(proc_entries(pid, "task/*/status").values())
    return sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", statuses)))


def load_both(services: list[Service], seconds: int) -> list[tuple[float, int]]:
    """Each one's CPU time and requests."""
    before = [cpu_seconds(service.pid) for service in services]
    loads = [Child(["wrk", "-t1", "-c16", f"-d{seconds}s", service.address]) for service in services]
    assert [load.wait() for load in loads] == [0, 0]
    requests = [int(re.findall(r"(\d+) requests in", "".join(load.output))[0]) for load in loads]
    return [(cpu_seconds(each.pid) - began, count) for each, began, count in zip(services, before, requests)]


def traced_round(traced: Service, other: Service, folder: str) -> tuple[float, float]:
    """The logarithm of the traced one's time a request over the other's, and the agent's time over the traced one's."""
    agent = Child([GCTRACE, "agent", "--listen", "0", "--record-dir", folder, "-p", traced.pid])
    url = eventually(lambda: re.findall(r"http://\S+", "".join(agent.errors)))[0]
    eventually(lambda: Metrics(fetch(url)).sum("memory_resident_bytes"), 0.1)
    began = cpu_seconds(agent.pid)
    (ours, requests), (theirs, other_requests) = load_both([traced, other], ROUND_S)
    agent_share = (cpu_seconds(agent.pid) - began) / ours
    agent.signal(signal.SIGINT)
    assert agent.wait() == 0
    return math.log(ours / requests / (theirs / other_requests)), agent_share


def measure() -> Iterator[Figure]:
    *_, switch_ns = switch_costs(start_collector())
    Child.kill_all()
    first, second = services = [Service(child.pid, url + "/orders") for child, url in (start_web(), start_web())]
    load_both(services, WARMING_S)
    switches_before = switches(first.pid)
    seconds, requests = load_both(services, ROUND_S)[0]
    hook = 100 * (switches(first.pid) - switches_before) * switch_ns / 1e9 / seconds
    with tempfile.TemporaryDirectory() as folder:
        pairs = [(traced_round(first, second, folder), traced_round(second, first, folder)) for _ in range(PAIRS)]
    within = [100 * (one[0] + other[0]) / 2 for one, other in pairs]
    agent = 100 * statistics.mean(share for pair in pairs for _, share in pair)

    yield Figure("CPU time of a request", seconds / requests * 1e6, "us")
    yield Figure("added within the service", statistics.mean(within), "%")
    yield Figure("  standard error of that", statistics.stdev(within) / PAIRS**0.5, "%", at_most=0.25)
    yield Figure("added at its context switches, which both services pay", hook, "%")
    yield Figure("the agent's own time", agent, "%")
    yield Figure("added in all", statistics.mean(within) + hook + agent, "%", at_most=0.5)
