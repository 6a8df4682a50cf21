"""The container's account and the limits, against the kernel's own files."""

import shlex
from pathlib import Path

import pytest

from accounts import MB, account, status_bytes
from cgroups import UNIFIED, Cgroup
from harness import UNTIERED, Child, eventually, of_type, parse, run, start_target, succeed


def findings(pid):
    return [line["name"] for line in of_type(parse(succeed("memory", "--json", "-p", pid)), "finding")]


def test_the_containers_account_is_the_kernels(machine, tmp_path):
    """The limit that leaves the least room is the parent's, though the child's is lower."""
    parent = Cgroup("memory")
    own, sibling = Cgroup("memory", parent), Cgroup("memory", parent)
    parent.set_memory_limit(500 << 20)
    own.set_memory_limit(450 << 20)
    target = machine.target(prefix=own.prefix())
    hog = "x = b'1' * 60_000_000; print('ready', flush=True); input()"
    neighbour = Child([*sibling.prefix(), "python3", "-c", hog])
    eventually(lambda: neighbour.output)
    machine.must(*sibling.prefix(), "dd", "if=/dev/zero", "of=/run/file", "bs=1000000", "count=40")
    run([*sibling.prefix(), "sh", "-c", f"head -c 30000000 /dev/zero > {shlex.quote(str(tmp_path / 'cached'))}"])
    account(target.real_pid)
    # The kernel brings its statistics up to date every two seconds at the latest.
    memory = eventually(lambda: (m := account(target.real_pid))["container"]["page_cache"] > 29 * MB and m)
    charged = {name: size / MB for name, size in memory["container"].items()}
    usage = int((parent.folder / ("memory.current" if UNIFIED else "memory.usage_in_bytes")).read_text())
    inactive = parent.statistic("memory.stat", "inactive_file" if UNIFIED else "total_inactive_file")
    own_mb = sum(status_bytes(target.real_pid, field) for field in ("RssAnon", "RssShmem")) / MB

    assert (memory["limit_bytes"], memory["cgroup"]) == (500 << 20, parent.path)
    assert memory["gc_limit_bytes"] == (450 << 20) * 3 // 4
    assert charged["process"] == pytest.approx(own_mb, abs=2)
    assert charged["other_processes"] == pytest.approx(status_bytes(neighbour.pid, "RssAnon") / MB, abs=2)
    assert charged["tmpfs"] == pytest.approx(40, abs=2) and 0 < charged["kernel"] < 20
    assert (
        memory["usage_bytes"] == pytest.approx(usage, abs=2 * MB) == pytest.approx(sum(charged.values()) * MB, rel=0.03)
    )
    assert memory["working_set_bytes"] == pytest.approx(usage - inactive, abs=2 * MB)


def test_a_limit_that_came_after_the_start_is_not_seen_by_the_gc():
    cgroup = Cgroup("memory")
    target = start_target(prefix=cgroup.prefix())
    assert findings(target.pid) == []
    cgroup.set_memory_limit(200 << 20)

    assert findings(target.pid) == ["unseen-limit"]
    target.do("Parts.Map 186")
    assert findings(target.pid) == ["near-limit", "unseen-limit"]


def test_mappings_are_counted_against_the_kernels_limit():
    target = start_target(env=UNTIERED)
    target.do("Parts.Mappings 2000 4")
    account(target.pid)  # the library's threads map a little
    memory = account(target.pid)

    assert memory["mappings"] == sum("[vsyscall]" not in line for line in open(f"/proc/{target.pid}/maps"))
    assert memory["max_mappings"] == int(Path("/proc/sys/vm/max_map_count").read_text())
