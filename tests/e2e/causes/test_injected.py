"""The cause that gctrace names is the one that was injected. `make test-kernels` runs these on other kernels."""

import re
import statistics
from collections import Counter

import pytest

import injections
from harness import USUAL, Child, of_type, only
from injections import Subject, long_pauses

pytestmark = pytest.mark.statistical
MODES = pytest.mark.parametrize("mode", ["workstation", "server"])


def assert_whole(gcs):
    assert all(sum(gc["breakdown"].values()) == gc["pause_ns"] for gc in gcs)


@pytest.fixture
def judge(record_property, mode):
    """Takes the long pauses of an injection, and returns those that name its cause."""

    def named(subject, inject, cause):
        gcs = long_pauses(subject, inject, 50)
        record_property("confusion", (inject.__name__, mode, Counter(gc["cause"] for gc in gcs)))
        assert subject.trace.wait_for("process")["gc_mode"] == mode
        assert subject.trace.wait_for("process")["missing_evidence"] == []
        assert all(gc["heaps"] > 1 for gc in gcs) == (mode == "server")
        assert_whole(gcs)
        right = [gc for gc in gcs if gc["cause"] == cause]
        wrong = [(gc["breakdown"], gc["evidence"]["text"]) for gc in gcs if gc["cause"] != cause]
        assert len(right) >= 0.95 * len(gcs), "\n".join(map(str, wrong))
        return right

    return named


def share(gcs, condition):
    return sum(map(condition, gcs)) / len(gcs)


@MODES
def test_a_large_heap(mode, judge):
    subject = Subject(mode)
    for gc in judge(subject, injections.large_heap, "gc-work"):
        number, unit = re.search(r"to promote ([\d.]+) ([MG]B)", gc["evidence"]["text"]).groups()
        assert gc["promoted_bytes"] > subject.megabytes * 1e6
        assert float(number) * {"MB": 1e6, "GB": 1e9}[unit] == pytest.approx(gc["promoted_bytes"], rel=0.005)


@MODES
def test_the_cpu_quota_of_an_ancestor(mode, judge):
    subject = Subject(mode)
    for gc in judge(subject, injections.cpu_quota, "cpu-quota"):
        quota = gc["evidence"]["quota"]
        assert quota["cgroup"] == subject.outer.path and quota["cgroup"] in gc["evidence"]["text"]
        assert quota["quota_ns"] // 1000 == quota["period_ns"] // 5000


@MODES
def test_a_cpu_hog(mode, judge):
    gcs = judge(Subject(mode), injections.cpu_hog, "cpu-contention")
    hog = Child.living[-1]
    assert share(gcs, lambda gc: gc["evidence"]["rival"]["pid"] == hog.pid) >= 0.95
    assert share(gcs, lambda gc: f"process {hog.pid} (sh)" in gc["evidence"]["text"]) >= 0.95


@MODES
def test_a_memory_limit(mode, judge, tmp_path):
    subject = Subject(mode, "memory", injections.private_runtime(tmp_path / "runtime", USUAL))
    for gc in judge(subject, injections.memory_limit, "memory-pressure"):
        limit = gc["evidence"]["memory_limit"]
        assert limit["cgroup"] == subject.outer.path and limit["usage_bytes"] <= limit["limit_bytes"]
        assert limit["limit_bytes"] in subject.outer.memory_limits


@MODES
def test_the_cpus_part_of_a_major_fault_is_not_gc_work(mode, tmp_path):
    subject = Subject(mode, "memory", injections.private_runtime(tmp_path / "runtime", USUAL))
    squeeze = injections.memory_limit(subject, 0)
    quiet, squeezed = [], []
    for _ in range(21):
        squeezed.append(squeeze()[-1]["breakdown"])
        subject.outer.set_memory_limit(1 << 40)
        # The first reads the code back. A squeeze takes this long, and a GC after a rest finds the CPU's caches cold.
        quiet.append(subject.do("spaced 2 50")[-1]["breakdown"])
    more_work_ns = statistics.median(one["work_ns"] - other["work_ns"] for one, other in zip(squeezed, quiet))

    assert more_work_ns < 0.15 * statistics.median(gc["memory_ns"] for gc in squeezed)


@MODES
def test_a_held_thread(mode, judge):
    subject = Subject(mode)
    gcs = judge(subject, injections.held_thread, "slow-suspend")
    subject.target.do("holds")
    cpu_ns = subject.target.wait_for("holds")["cpu_ns"]
    for gc in gcs:
        late = gc["late_thread"]
        assert (late["name"], late["stack"][0]) == ("holder", "Workloads.Holder.Hold")
        # It sleeps between the runtime's signals, but on an emulated CPU their handler can take longer than that.
        # To be the chief of running, sleeping and waiting, a state needs a third of the time.
        cpu_share = cpu_ns[str(gc["number"])] / gc["suspend_ns"]
        assert late["state"] == "sleeping" or (late["state"] == "running" and cpu_share > 1 / 3), cpu_share


@MODES
def test_with_nothing_injected_no_limit_is_blamed(mode, record_property):
    subject = Subject(mode)
    gcs = subject.do("spaced 100 1") + subject.do("mixed 30 2")
    record_property("confusion", ("nothing", mode, Counter(gc["cause"] for gc in gcs)))
    assert_whole(gcs)
    assert not {gc["cause"] for gc in gcs} & {"cpu-quota", "memory-pressure"}
    assert not any(gc["breakdown"]["throttled_ns"] for gc in gcs)
    assert only(subject.trace.interrupt(), "summary")["gcs_without_evidence"] == 0


def test_throttled_time_is_the_cgroups_own():
    subject = Subject("workstation")
    subject.grow_until(100e6)  # so that little of the time is outside pauses
    subject.confine_to_core()
    subject.inner.set_quota(10_000, 25_000)
    gcs = []
    while subject.inner.throttled_ns() < 2e9:
        gcs += subject.do("collect 2 10")
    measured_ns = sum(gc["breakdown"]["throttled_ns"] for gc in gcs)
    assert measured_ns == pytest.approx(subject.inner.throttled_ns(), rel=0.1)
    assert {gc["evidence"]["quota"]["cgroup"] for gc in of_type(gcs, "gc", cause="cpu-quota")} == {subject.inner.path}
