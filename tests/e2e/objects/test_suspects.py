"""Leaks that are planted in a singleton of a service under load, and whom `heap` blames for them."""

import re
import signal

import pytest

from agents import fetch
from harness import (
    GCTRACE,
    MAIN_RUNTIMES,
    Child,
    eventually,
    gctrace,
    of_type,
    only,
    parse,
    run,
    start_target,
    start_trace,
    start_web,
    succeed,
)

STORE = "Shop.Store."
# The pattern and the owner for each leak of the workload.
LEAKS = {
    "event-subscribers": ("event-subscribers", STORE + "Changed"),
    "cancellation-registrations": ("cancellation-registrations", STORE + "_closing"),
    "host-token": ("cancellation-registrations", STORE + "_stopping._source"),
    "timers": ("timers", STORE + "_timers"),
    "pollers": ("timers", "Shop.Poller"),
    "growing-collection": ("growing-collection", STORE + "_orders"),
    "memory-cache": ("growing-collection", STORE + "cache"),
    "load-context": ("load-context", STORE + "_plugins"),
    "pooled-buffers": ("pooled-buffers", STORE + "_pool"),
    "pinned": ("pinned", STORE + "_pinned"),
    "finalizer-queue": ("finalizer-queue", "Shop.Connection"),
}
CALLS = 3


def busy_service(runtime):
    service, address = start_web(runtime)
    fetch(address + "/work")
    Child(["wrk", "-t1", "-c8", "-d10m", address + "/work"])
    return service, address


def between_snapshots(service, action, *options):
    heap = Child([GCTRACE, "heap", "--json", "-p", service.pid, "--duration", "1h", *options])
    eventually(lambda: "Ctrl-C takes it sooner" in "".join(heap.errors) or heap.process.poll() is not None)
    action()
    heap.signal(signal.SIGINT)
    assert heap.wait() == 0, heap.errors
    return heap.lines


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_each_known_leak_is_the_first_suspect_and_no_leak_is_none(runtime, tmp_path):
    """One service has them all in turn, so each must also stand out from the earlier ones, which no longer grow."""
    service, address = busy_service(runtime)
    found = {}

    def leak(kind):
        for _ in range(CALLS):
            fetch(f"{address}/leak/{kind}")

    assert not of_type(between_snapshots(service, lambda: leak("none")), "suspect")
    for kind, (pattern, owner) in LEAKS.items():
        fetch(f"{address}/leak/{kind}")
        lines = between_snapshots(service, lambda: leak(kind), "-o", tmp_path / kind)
        first = found[kind] = of_type(lines, "suspect")[0]

        assert (first["pattern"], first["owner"]) == (pattern, owner), kind
        assert 0.5e6 < first["grown_bytes"] < first["retained_bytes"] < 7e6 and first["advice"], kind
        assert not [other for other in of_type(lines, "suspect")[1:] if other["pattern"]], kind
    orders = found["growing-collection"]
    assert orders["type_name"].startswith("System.Collections.Concurrent.ConcurrentDictionary`2[")
    assert orders["fields"][-4:-2] == ["_tables", "_buckets"] and orders["path"][-1] == "Shop.Order"
    assert orders["contents"][0] == {"type_name": "System.Byte[]", "count": CALLS * 1000, "bytes": CALLS * 1000 * 1024}
    assert found["load-context"]["load_contexts"] == CALLS
    assert found["pinned"]["pinned"] == CALLS * 1000 and found["pinned"]["gap_bytes"] > found["pinned"]["grown_bytes"]
    assert ["Shop.Connection.Close", "Shop.Connection.Finalize"] == [
        frame for frame in found["finalizer-queue"]["finalizer_stack"] if frame.startswith("Shop.")
    ]

    # Saved snapshots give the same, and one alone has the leaks that are known by their shape.
    later, earlier = tmp_path / "growing-collection", tmp_path / "pollers"
    text = succeed("heap", later, "--diff", earlier)
    assert re.search(
        rf"\nSuspects\n  1. {STORE}_orders grew by 4\.\d+ MB to [\d.]+ MB: a collection that only grows\n", text
    )
    assert re.search(r"Path .* \(?Shop.Store\)? → _orders → _tables → _buckets → \S+ → _value \(Shop.Order\)\n", text)
    assert re.search(r"\n +\+[\d.]+ MB +0 B +0 +.*Shop.Store\n", text)
    assert re.search(rf"\+4000 +{STORE}_orders +Shop.Order\n", text)
    assert {(s["pattern"], s["owner"]) for s in of_type(parse(succeed("heap", "--json", earlier)), "suspect")} == set(
        list(LEAKS.values())[:5]
    )
    timers = of_type(parse(succeed("heap", "--json", earlier, "--why", "Poller")), "root_path")[0]
    assert timers["count"] > 3900 and "TimerQueue" in timers["root_name"] and len(timers["path"]) == 5


@pytest.mark.parametrize("runtime", MAIN_RUNTIMES)
def test_pins_have_the_stacks_that_made_them(runtime):
    service, address = start_web(runtime)
    fetch(address + "/leak/pinned")
    (pins,) = of_type(between_snapshots(service, lambda: fetch(address + "/leak/pinned")), "suspect")[0]["pin_stacks"]

    assert pins["count"] == 1000 and [f for f in pins["stack"] if f.startswith("Shop.")][0] == STORE + "Pin"


def test_a_capture_with_handle_events_and_a_walk_has_those_stacks_too(tmp_path):
    service, address = start_web()
    file = tmp_path / "t"
    trace = start_trace(service, "--providers", "runtime:0x1580003:verbose", "-o", file)
    fetch(address + "/leak/pinned")
    succeed("collect", "-p", service.pid)
    eventually(lambda: STORE + "Pin" in gctrace("heap", file).stdout, 0.1)
    trace.interrupt()
    pinned = only(parse(succeed("heap", "--json", file)), "suspect", pattern="pinned")

    assert pinned["pin_stacks"][0]["count"] == 1000 and STORE + "Pin" in pinned["pin_stacks"][0]["stack"]


def test_a_root_that_only_has_a_path_is_not_blamed(tmp_path):
    """A timer leads to the catalog, and so does a thread."""
    target = start_target()
    target.do("Owned.Start")
    lines = between_snapshots(target, lambda: target.do("Owned.Grow 2000"))
    grown = only(lines, "type_growth", type_name="System.Byte[]")

    assert only(lines, "suspect")["owner"] == grown["owner"] == "Workloads.Catalog.Recent"
    assert grown["root_kind"] == of_type(lines, "root_growth")[0]["root_kind"] == "shared"


def test_wrong_calls_cost_the_process_no_pause(tmp_path):
    target = start_target()
    taken = tmp_path / "taken.gcdump"
    taken.write_text("mine")
    before = target.do("nothing")["counts"]
    for arguments, status, message in (
        (["--duration", "1s", "--diff", taken], 2, "leave out either"),
        (["--save-only"], 2, "needs -o"),
        (["-o", taken], 1, "add --force"),
        (["--duration", "1s", "-o", tmp_path / "no/folder.nettrace"], 1, "No such file"),
        (["--html", tmp_path / "no/page.html"], 1, "No such file"),
    ):
        result = gctrace("heap", "-p", target.pid, *arguments)
        assert result.returncode == status and message in result.stderr, arguments
    assert target.do("nothing")["counts"] == before and taken.read_text() == "mine"


def test_a_process_that_ends_between_the_snapshots():
    target = start_target()
    heap = Child([GCTRACE, "heap", "-p", target.pid, "--duration", "1h"])
    eventually(lambda: "Ctrl-C takes it sooner" in "".join(heap.errors))
    run(["kill", "-9", target.pid])
    target.wait()

    assert heap.wait() == 1 and str(target.pid) in heap.errors[-1] and not heap.output
