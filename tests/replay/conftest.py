import pytest

from commands import unpack_captures


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    return unpack_captures(tmp_path_factory.mktemp("captures"))
