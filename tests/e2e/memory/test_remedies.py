"""A finding's settings, taken from gctrace's own output and tried on the same program."""

import pytest

from accounts import status_bytes
from harness import eventually, of_type, only, parse, start_target, succeed


def findings(target):
    return of_type(parse(succeed("memory", "--json", "-p", target.pid)), "finding")


@pytest.mark.parametrize("runtime", [10, *(pytest.param(runtime, marks=pytest.mark.statistical) for runtime in (8, 9))])
@pytest.mark.parametrize(
    "name, env, load",
    [
        ("malloc-retention", {}, "Parts.Freed 200 6000 200 4"),
        ("gc-budget", {"DOTNET_GCgen0size": "8000000"}, "allocate 600"),
    ],
)
def test_the_settings_end_the_finding_and_save_a_third(name, env, load, runtime):
    before = start_target(runtime=runtime, env=env)
    before.do(load)
    finding = only(findings(before), "finding", name=name)
    after = start_target(runtime=runtime, env=env | finding["settings"])
    after.do(load)

    assert all(f"{variable}={value}" in finding["advice"] for variable, value in finding["settings"].items())
    assert eventually(lambda: status_bytes(after.pid, "VmRSS") < status_bytes(before.pid, "VmRSS") * 2 / 3)
    assert not findings(after)
