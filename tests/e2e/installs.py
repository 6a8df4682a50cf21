"""The README's commands, with a gctrace that was built from a clone and installed, and no source tree left."""

import pytest

from deployment.test_manual import run_page
from harness import ROOT


@pytest.mark.parametrize("way", ["deb", "install"])
def test_the_readme_after_an_installation(machine, public, image, tmp_path, way):
    clone, work = tmp_path / "clone", tmp_path / "work"
    for folder in ("/usr", "/etc", "/var/lib", "/var/cache"):
        machine.cover(folder)
    machine.must("git", "-c", "safe.directory=*", "clone", f"file://{ROOT}", clone)
    machine.must("mount", "-t", "tmpfs", "none", ROOT)
    if way == "deb":
        machine.must("sh", "-c", f"cd {clone} && make -j2 deb && sudo dpkg --install build/gctrace_*.deb")
    else:
        assert " GCs" in machine.must("sh", "-c", f"cd {clone} && make demo && sudo make install")
    machine.must("rm", "-r", clone)
    work.mkdir()
    target = machine.start([public / "dotnet/dotnet", public / "Workload/Workload.dll", "stdin"])
    target.do("nothing")
    target.settle()

    run_page("README.md", machine, [target, machine.pod_container(image, "shop", "orders-1", "orders")], work)
