import lzma

import pytest

from commands import CAPTURES


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """A folder with each capture unpacked, under its name without an extension."""
    folder = tmp_path_factory.mktemp("captures")
    for path in [*CAPTURES.glob("*.nettrace.xz"), *CAPTURES.glob("*.gcdump.xz")]:
        (folder / path.name.split(".")[0]).write_bytes(lzma.decompress(path.read_bytes()))
    return folder
