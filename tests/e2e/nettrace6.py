"""Writes nettrace version 6, from the format's specification, for tests of the reader."""

import itertools
import random
import struct

SYNC_TICKS, TICKS_PER_SECOND = 123_456_789, 10_000_000


def varint(value):
    return bytes([value & 0x7F | 0x80]) + varint(value >> 7) if value > 0x7F else bytes([value])


def string(text):
    return varint(len(text.encode())) + text.encode()


def sized(body):
    return struct.pack("<H", len(body)) + body


def block(kind, body):
    return struct.pack("<I", kind << 24 | len(body)) + body


def fields(*described):
    """Each is a name and its type's bytes."""
    return struct.pack("<H", len(described)) + b"".join(sized(string(name) + kind) for name, kind in described)


class Writer:
    """Events are as the oracle prints them. Each region has its threads' runs in random order."""

    def __init__(self, pointer_size=8, compressed=True, seed=1):
        self.compressed, self.random = compressed, random.Random(seed)
        self.types, self.threads, self.sequences = {}, {}, {}
        header = struct.pack("<8HqqiI", 2026, 3, 0, 1, 12, 30, 45, 500, SYNC_TICKS, TICKS_PER_SECOND, pointer_size, 1)
        self.out = [b"Nettrace", struct.pack("<III", 0, 6, 3), block(1, header + string("Note") + string("a test"))]
        self.out.append(block(200, b"a kind of block from the future"))

    def type_of(self, event):
        key = (event["provider"], event["id"], event["version"])
        if key not in self.types:
            self.types[key] = len(self.types) + 1
            optional = (
                b"\x05"
                + string("a description")
                + struct.pack("<BQBBBB", 3, event["keywords"], 8, event["level"], 9, event["version"])
            )
            row = varint(self.types[key]) + string(event["provider"]) + varint(event["id"])
            row += string(event["name"] if "layout" in event else "") + event.get("layout", fields()) + sized(optional)
            self.out.append(block(3, sized(b"xx") + sized(row)))
        return self.types[key]

    def thread_of(self, event):
        key = (event["pid"], event["tid"])
        if key not in self.threads:
            self.threads[key] = 100 + len(self.threads)
            row = (
                varint(self.threads[key])
                + b"\x01"
                + string("name")
                + b"\x02"
                + varint(key[0])
                + b"\x03"
                + varint(key[1])
            )
            self.out.append(block(6, sized(row)))
        return self.threads[key]

    def add_run(self, events):
        rows, last_ticks, last_sequence = [], 0, 0
        for event in events:
            kind, thread, payload = self.type_of(event), self.thread_of(event), bytes.fromhex(event["payload"])
            sequence = self.sequences[thread] = self.sequences.get(thread, 0) + 1 + event.get("lost_before", 0)
            ticks, labels = self.ticks(event), event.get("labels", 1)
            if self.compressed:
                numbers = [
                    kind,
                    (sequence - last_sequence - 1) % 2**32,
                    thread,
                    0,
                    thread,
                    1,
                    ticks - last_ticks,
                    labels,
                    len(payload),
                ]
                rows.append(bytes([1 | 2 | 4 | 8 | 16 | 128]) + b"".join(map(varint, numbers)) + payload)
            else:
                row = (
                    struct.pack(
                        "<IIQQIIQII", kind | 1 << 31, sequence, thread, thread, 0, 1, ticks, labels, len(payload)
                    )
                    + payload
                )
                rows.append(struct.pack("<I", len(row)) + row)
            last_ticks, last_sequence = ticks, sequence
        self.out.append(
            block(2, struct.pack("<HHqq", 20, self.compressed, self.ticks(events[0]), last_ticks) + b"".join(rows))
        )

    @staticmethod
    def ticks(event):
        return SYNC_TICKS + round(event["ms"] * TICKS_PER_SECOND / 1000)

    def add_region(self, events, flush=0):
        """Label list 1 changes nothing; list 2 makes an event's level 2."""
        self.out.append(block(5, struct.pack("<III", 1, 1, 8) + bytes(range(8))))
        self.out.append(
            block(8, struct.pack("<II", 1, 2) + b"\x01" + bytes(16) + b"\x85" + string("k") + string("v") + b"\x89\x02")
        )
        by_thread = sorted(events, key=lambda event: (event["pid"], event["tid"]))
        runs = [list(run) for _, run in itertools.groupby(by_thread, lambda event: (event["pid"], event["tid"]))]
        self.random.shuffle(runs)
        for run in runs:
            self.add_run(run)
        progress = b"".join(varint(thread) + varint(sequence) for thread, sequence in self.sequences.items())
        self.out.append(block(4, struct.pack("<QII", self.ticks(events[-1]), flush, len(self.sequences)) + progress))
        if flush:
            self.types, self.threads, self.sequences = {}, {}, {}

    def write(self, events, path):
        for index, start in enumerate(range(0, len(events), 500)):
            self.add_region(events[start : start + 500], flush=3 if index == 2 else 0)
        removed = b"".join(varint(thread) + varint(sequence) for thread, sequence in self.sequences.items())
        path.write_bytes(b"".join([*self.out, block(7, removed), block(0, b"")]))
        return path
