"""What `alloc --native` adds to malloc and free, beside heaptrack and a uprobe; and what it costs an HTTPS service."""

import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Iterator

from figures import Figure, cpu_seconds
from harness import Child, eventually, only, run, start_target, start_web, workload
from natives import call, is_unhooked, start_native

SIZES = (64, 4096, 65536)
PAIRS = 20_000_000
ROUNDS = 7
SERVICE_ROUNDS = 61
SERVICE_SECONDS = 2


def pair_ns(target: Child, size: int, pairs: int = PAIRS) -> float:
    return call(target, "time_malloc_and_free", size, pairs) / 1000


def with_heaptrack(size: int, folder: str) -> float:
    target = Child(["heaptrack", "-o", Path(folder) / "out", *workload("stdin")])
    target.do("nothing")
    return statistics.median(pair_ns(target, size, PAIRS // 50) for _ in range(3))


def with_uprobe(target: Child, size: int) -> float:
    program = "uprobe:libc:malloc { @calls = count(); }"
    tool = Child(["bpftrace", "-p", target.pid, "-e", program])
    eventually(lambda: "poll" in Path(f"/proc/{tool.pid}/wchan").read_text())
    result = statistics.median(pair_ns(target, size, PAIRS // 200) for _ in range(3))
    tool.interrupt_bpftrace()
    tool.wait()
    return result


def measure_loop() -> Iterator[Figure]:
    """Each round has a trace of its own, so it includes the first samples, which come closest together."""
    for size in SIZES:
        target = start_target()
        before = statistics.median(pair_ns(target, size) for _ in range(ROUNDS))
        traced, after = [], []
        for _ in range(ROUNDS):
            trace = start_native(target, "--live")
            time.sleep(0.3)
            traced.append(pair_ns(target, size))
            assert only(trace.interrupt(), "summary")["lost"] == 0
            eventually(lambda: is_unhooked(target))
            after.append(pair_ns(target, size))
        with tempfile.TemporaryDirectory() as folder:
            peer = min(with_heaptrack(size, folder), with_uprobe(target, size)) - before
            Child.kill_all()
        yield Figure(f"malloc and free of {size} bytes: untraced", before, "ns")
        yield Figure("  added", statistics.median(traced) - before, "ns", peer, peer / 10)
        yield Figure("  added afterwards", statistics.median(after) - before, "ns", at_most=max(1, before / 20))


def requests_per_second(address: str, seconds: int) -> float:
    rate = re.search(r"Requests/sec: *([\d.]+)", run(["wrk", "-t1", "-c16", f"-d{seconds}s", address]).stdout)
    assert rate
    return float(rate[1])


def measure_service() -> Iterator[Figure]:
    """One process serves every round. A trace's first second, in which gctrace reads the libraries, is left out."""
    with tempfile.TemporaryDirectory() as folder:
        key, certificate = f"{folder}/key.pem", f"{folder}/certificate.pem"
        making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split()
        assert run([*making, "-keyout", key, "-out", certificate]).returncode == 0
        prefix = "Kestrel__Certificates__Default__"
        service, address = start_web(env={f"{prefix}Path": certificate, f"{prefix}KeyPath": key, "SCHEME": "https"})
    address += "/orders"
    requests_per_second(address, 20)
    losses, shares, untraced = [], [], [requests_per_second(address, SERVICE_SECONDS)]
    for _ in range(SERVICE_ROUNDS):
        trace = start_native(service, "--live")
        requests_per_second(address, 1)
        started = cpu_seconds(trace.pid)
        traced = requests_per_second(address, SERVICE_SECONDS)
        shares.append((cpu_seconds(trace.pid) - started) / SERVICE_SECONDS)
        assert only(trace.interrupt(), "native")["allocated_bytes"] > 1e6
        requests_per_second(address, 1)
        untraced.append(requests_per_second(address, SERVICE_SECONDS))
        losses.append(1 - traced / statistics.mean(untraced[-2:]))
    yield Figure("HTTPS service: untraced, thousands of requests a second", statistics.median(untraced) / 1000, "")
    yield Figure("HTTPS service: throughput lost", 100 * statistics.median(losses), "%", at_most=2)
    yield Figure("  standard error of that", 125 * statistics.stdev(losses) / len(losses) ** 0.5, "%")
    yield Figure("HTTPS service: tracer's share of a core", 100 * statistics.median(shares), "%")
