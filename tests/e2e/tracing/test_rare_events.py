"""Orders of events that a runtime can produce, but not on request."""

import struct

from harness import of_type, only, parse
from synthetic import END, FULL_GC, FULL_GC_END, capped, described_types, event, opening


def output_of(command, *events):
    return capped([command, "--json", "-"], [opening(*events), END], 100).stdout


def test_a_cycle_that_no_reported_root_holds_retains_what_hangs_off_it():
    """The array comes first in the walk, and then the two owners that refer to each other."""
    objects = {8: (1000, 1, []), 2000: (24, 2, [3000, 8]), 3000: (24, 2, [2000]), 4000: (24, 3, [])}
    nodes = [struct.pack("<4Q", address, size, type, len(held)) for address, (size, type, held) in objects.items()]
    edges = [struct.pack("<QI", address, 0) for *_, held in objects.values() for address in held]
    walk = [
        event(id, struct.pack("<IIH", 0, len(items), 0) + b"".join(items))
        for id, items in ((16, [struct.pack("<QBIQ", 4000, 0, 0, 0)]), (18, nodes), (19, edges))
    ]
    types = described_types({1: "Array", 2: "Owner", 3: "Rooted"})
    lines = parse(output_of("heap", FULL_GC, types, *walk, FULL_GC_END))

    assert only(lines, "heap_type", type_name="Owner")["retained_bytes"] == 1048


def test_finalized_objects_keep_their_type_when_its_id_is_reused():
    finalized = event(29, struct.pack("<QQH", 7, 8, 0))
    events = [described_types({7: "Old"}), finalized, finalized, described_types({7: "New"}), finalized]
    lines = of_type(parse(output_of("report", *events)), "finalized")

    assert {line["type_name"]: line["count"] for line in lines} == {"Old": 2, "New": 1}
