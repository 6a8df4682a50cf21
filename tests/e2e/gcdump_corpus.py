"""`make test-gcdumps`: the reader on PerfView's own .gcdump files, which are not part of this repository."""

import os
from pathlib import Path

import pytest

from gcdumps import assert_agrees_with_report
from harness import of_type, parse, succeed

DUMPS = sorted(Path(os.environ.get("CORPUS", "")).glob("*.gcdump"))
assert DUMPS, "set CORPUS to a folder that has .gcdump files"


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.name)
def test_it_agrees_with_dotnet_gcdump(dump, tmp_path):
    # dotnet-gcdump cannot read a table of COM objects, so its copy ends with an empty one.
    before, mark, _ = dump.read_bytes().rpartition(b"InteropInfo\x06")
    copy = tmp_path / dump.name
    copy.write_bytes(before + mark + bytes(4) + b"\x06" * 3 if mark else dump.read_bytes())
    largest = max(of_type(parse(succeed("heap", "--json", dump)), "heap_type"), key=lambda line: line["bytes"])
    paths = of_type(
        parse(succeed("heap", "--json", dump, "--why", largest["type_name"], "--top", "1000000")), "root_path"
    )

    assert_agrees_with_report(dump, copy)
    assert sum(path["count"] for path in paths) == largest["count"]
