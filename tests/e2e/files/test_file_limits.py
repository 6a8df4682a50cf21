"""Files past each limit of docs/limits.md, with gctrace under a cap on its memory and its CPU time."""

import itertools
import lzma
import struct

import pytest

from harness import ROOT, SANITIZE, of_type, only, parse
from nettrace6 import block, fields, varint
from synthetic import END, FULL_GC, FULL_GC_END, capped, described_types, event, numbered, opening, utf16


def test_a_block_of_over_64_mib():
    whole = lzma.decompress((ROOT / "tests/captures/5cd056b-run.nettrace.xz").read_bytes())
    at = whole.index(b"EventBlock") + len("EventBlock") + 1
    pieces = itertools.chain([whole[:at], struct.pack("<I", (64 << 20) + 1)], itertools.repeat(bytes(1 << 20)))
    result = capped(["report", "-"], pieces, 48)

    assert result.returncode == 1 and "is corrupt in the block" in result.stderr


@pytest.mark.parametrize("command", ["report", "alloc"])
def test_over_4096_processes_in_a_file(command):
    result = capped([command, "-"], [opening(*(event(7, bytes(2), pid=pid) for pid in range(1, 5000))), END], 400)

    assert result.returncode == 1 and "over 4096 processes" in result.stderr


def test_a_block_of_over_4_million_events():
    rows = bytes([1 | 4]) + varint(1) + varint(100) + bytes(16_000_000 - 1)
    result = capped(["report", "-"], [opening(event(7)), block(2, struct.pack("<HHqq", 20, 1, 0, 0) + rows), END], 600)

    assert result.returncode == 1 and "is corrupt in the block" in result.stderr


def test_stacks_without_end():
    stacks = block(5, struct.pack("<III", 1, 1, 8_000_000) + bytes(8_000_000))
    result = capped(["report", "-"], itertools.chain([opening(event(7))], itertools.repeat(stacks)), 1200)

    assert result.returncode == 1 and "1024 MiB of stacks and types" in result.stderr


def test_events_that_never_say_that_they_are_in_order():
    pieces = itertools.chain([opening(event(999))], numbered(1, bytes(1000), 0, 1_000_000, sorted=False), [END])
    result = capped(["report", "--json", "-"], pieces, 700)

    assert only(parse(result.stdout), "summary")["events"] == 1_000_001


def test_over_8_runtimes_in_a_process():
    events = [event(7, struct.pack("<H", instance)) for instance in range(100)]

    assert only(parse(capped(["report", "--json", "-"], [opening(*events), END], 48).stdout), "summary")["lost"] == 92


def nested(depth, wrap, kind=b"\x06"):
    for _ in range(depth):
        kind = wrap(kind)
    return fields(("A", kind))


@pytest.mark.parametrize(
    "layout",
    [
        fields(*((f"F{number}", b"\x06") for number in range(1025))),
        nested(17, lambda inner: b"\x01" + fields(("A", inner))),
        nested(60_000, lambda inner: b"\x13" + inner),
        nested(8, lambda inner: b"\x16" + inner + b"\xff\xff", b"\x01" + fields()),
    ],
    ids=["1025-fields", "17-structs", "60000-arrays", "arrays-of-nothing"],
)
def test_fields_that_are_too_many_or_nest_too_deep(layout):
    sample = event(1, bytes(range(200)) * 300, provider="Own", name="Sample", layout=layout)
    result = capped(["report", "--json", "--events", "-"], [opening(sample), END], 100, 2)

    assert "RemainingBytes" in only(parse(result.stdout), "event")["fields"] and len(result.stdout) < 5_000_000


def test_arrays_that_lie_within_themselves():
    sample = event(
        1,
        struct.pack("<HH", 0, 60_000) * 15_000,
        provider="Own",
        name="Sample",
        layout=nested(12, lambda inner: b"\x19" + inner),
    )
    result = capped(["report", "--json", "--events", "-"], [opening(sample), END], 100, 2)

    assert only(parse(result.stdout), "event")["fields"] == {"A": [[]] * 15_000}


def tick(name):
    """An allocation of one byte, whose type's name is at offset 26."""
    return struct.pack("<IIHQQ", 1, 0, 0, 1, 0) + utf16(name) + struct.pack("<IQQ", 0, 0, 1)


def test_over_a_million_allocated_types():
    pieces = [opening(event(10, tick("T"))), *numbered(1, tick("T" * 8), 26, 1_000_100, spelt=True), END]
    result = capped(["alloc", "--top", 1, "-"], pieces, 1000)

    assert result.returncode == 0 and "101 B" in result.stdout, result.stdout + result.stderr


def test_over_two_million_stacks():
    """Each region has 100 samples, with a stack of one frame each."""
    head = varint(1) + varint(0) + varint(100) + varint(0) + varint(100) + varint(1) + varint(2**40)
    rows = bytes([1 | 2 | 4 | 8 | 128]) + head + varint(len(tick("T"))) + tick("T")
    rows += b"".join(bytes([8, stack, 0]) + tick("T") for stack in range(2, 101))
    samples = block(2, struct.pack("<HHqq", 20, 1, 0, 0) + rows) + block(4, struct.pack("<QII", 2**40, 0, 0))
    regions = (
        block(5, struct.pack("<II", 1, 100) + b"".join(struct.pack("<IQ", 8, first + n) for n in range(100))) + samples
        for first in range(1, 2_000_500, 100)
    )
    result = capped(["alloc", "--json", "-"], itertools.chain([opening(event(10, tick("T")))], regions, [END]), 1000)

    assert {tuple(line["stack"]): line["samples"] for line in of_type(parse(result.stdout), "alloc")} == {
        ("[unknown]",): 1_999_999,
        (): 502,
    }


def test_methods_that_each_claim_16_mib():
    method = struct.pack("<QQQIII", 0, 0, 0, 16 << 20, 0, 8) + utf16("T") + utf16("M") + utf16("") + bytes(10)
    pieces = [opening(event(10, tick("T")), event(143, method)), *numbered(2, method, 19, 300), END]

    assert only(parse(capped(["alloc", "--json", "-"], pieces, 700).stdout), "alloc")["bytes"] == 1


def test_names_of_types_without_end():
    described = bytes.fromhex(described_types({0: "T" * 30_000})["payload"])
    pieces = itertools.chain([opening(event(10, tick("T")), event(15, described))], numbered(2, described, 6, 25_000))

    assert only(parse(capped(["alloc", "--json", "-"], itertools.chain(pieces, [END]), 700).stdout), "alloc")


def test_over_a_million_pinned_types():
    pinned = struct.pack("<QQQ", 0, 0, 24) + utf16("T" * 8) + bytes(2)
    pieces = [opening(event(33, pinned)), *numbered(1, pinned, 24, 1_000_100, spelt=True), END]
    result = capped(["report", "--json", "-"], pieces, 400)

    assert only(parse("\n".join(result.stdout.split("\n", 5)[:5])), "pinned", type_name="[unknown]")["count"] == 101


def test_over_ten_million_handles():
    handle = struct.pack("<QQIIQH", 0, 0, 2, 0, 0, 0)
    made, destroyed = numbered(1, handle, 0, 10_000_100), numbered(2, bytes(10), 0, 100, first=10_000_001)
    pieces = itertools.chain([opening(event(30, handle), event(31, bytes(10)))], made, destroyed, [END])
    lines = parse(capped(["report", "--json", "-"], pieces, 1500).stdout)

    assert only(lines, "handles", kind="Strong")["created"] == 10_000_101
    assert only(lines, "handles", kind="unknown")["destroyed"] == 100


def test_type_arguments_that_double_at_each_of_1000_levels():
    def described(id):
        arguments = [id - 1] * 2 * (id > 1)
        return (
            struct.pack("<QQIIB", id, 0, 0, 0, 0)
            + utf16("")
            + struct.pack(f"<I{len(arguments)}Q", len(arguments), *arguments)
        )

    types = event(15, struct.pack("<IH", 1000, 0) + b"".join(map(described, range(1, 1001))))
    sample = event(20, struct.pack("<QQIQH", 8, 1000, 1, 24, 0))
    result = capped(["alloc", "--json", "-"], [opening(types, sample), END], 48, 2)

    assert only(parse(result.stdout), "alloc")["bytes"] == 24 and len(result.stdout) < 100_000


def test_a_snapshot_that_claims_over_3000_million_references():
    nodes = event(18, struct.pack("<IIH8Q", 0, 2, 0, 8, 24, 1, 1, 32, 24, 1, 3_000_000_000))
    result = capped(["heap", "-"], [opening(FULL_GC, nodes, FULL_GC_END), END], 48, 2)

    assert result.returncode == 1 and "past the limit" in result.stderr


def test_a_snapshot_of_over_2_million_types():
    node = struct.pack("<IIH4Q", 0, 1, 0, 8, 24, 0, 0)
    pieces = [opening(FULL_GC, event(18, node)), *numbered(2, node, 26, 2_100_000), END]
    result = capped(["heap", "--top", 1, "-"], pieces, 1000)

    assert result.returncode == 1 and "past the limit" in result.stderr


def test_a_snapshot_of_over_50_million_roots():
    roots = struct.pack("<IIH", 0, 3000, 0) + struct.pack("<QBIQ", 8, 0, 0, 0) * 3000
    pieces = itertools.chain([opening(FULL_GC, event(16, roots))], numbered(2, roots, 0, 17_000), [END])
    result = capped(["heap", "-"], pieces, 1600)

    assert result.returncode == 1 and "past the limit" in result.stderr


@pytest.mark.skipif(SANITIZE != "", reason="a sanitizer allows no cap on memory")
def test_a_snapshot_of_more_objects_than_there_is_memory_for():
    """The limit of 1,000 million is some 20 GB away."""
    nodes = struct.pack("<IIH", 0, 2000, 0) + struct.pack("<4Q", 8, 24, 1, 0) * 2000
    pieces = itertools.chain([opening(FULL_GC, event(18, nodes))], numbered(2, nodes, 0, 500_001))
    result = capped(["heap", "-"], pieces, 300)

    assert result.returncode == 1 and "Cannot allocate memory" in result.stderr
