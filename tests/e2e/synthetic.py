"""Files of events that no runtime would write on request, and gctrace under a cap on its memory and its CPU time."""

import array
import resource
import struct
import subprocess
import tempfile

from harness import GCTRACE, PATIENCE, SANITIZE, environment
from nettrace6 import Writer, block, varint

RUNTIME = "Microsoft-Windows-DotNETRuntime"
END = block(0, b"")
LETTERS = [bytes(ord("a") + (byte >> shift) % 16 for byte in range(256)) for shift in (0, 4)]


def event(id, payload=b"", **others):
    usual = dict(provider=RUNTIME, version=4, level=4, keywords=1, pid=1, tid=1, ms=1.0)
    return {**usual, "id": id, "payload": payload.hex(), **others}


def opening(*events):
    """A file that has these events, and has not ended. Their types are numbered from 1, and their thread is 100."""
    writer = Writer()
    writer.add_run(events)
    return b"".join(writer.out)


def numbered(type, template, offset, count, sorted=True, first=1, spelt=False):
    """Blocks of `count` events, whose payloads differ in the 32 bits at `offset`, or in 8 letters of UTF-16 there."""
    head = varint(type) + varint(0) + varint(100) + varint(0) + varint(100) + varint(2**40) + varint(len(template))
    row = bytes([64 * sorted, 0]) + template
    for start in range(0, count, step := 4_000_000 // len(row)):
        rows = bytearray(row * min(step, count - start))
        numbers = array.array("I", range(first + start, first + start + len(rows) // len(row))).tobytes()
        for byte in range(4):
            if spelt:
                for half, letters in enumerate(LETTERS):
                    rows[2 + offset + 4 * byte + 2 * half :: len(row)] = numbers[byte::4].translate(letters)
            else:
                rows[2 + offset + byte :: len(row)] = numbers[byte::4]
        yield block(2, struct.pack("<HHqq", 20, 1, 0, 0) + bytes([1 | 2 | 4 | 128 | 64 * sorted]) + head + rows[2:])


def utf16(text):
    return f"{text}\0".encode("utf-16-le")


def described_types(names):
    """The event that names types, from their ids."""
    types = (struct.pack("<QQIIB", id, 0, 0, 0, 0) + utf16(name) + bytes(4) for id, name in names.items())
    return event(15, struct.pack("<IH", len(names), 0) + b"".join(types))


FULL_GC = event(1, struct.pack("<IIIIHQ", 1, 2, 1, 0, 0, 0))
FULL_GC_END = event(2, struct.pack("<IIH", 1, 2, 0))


def capped(arguments, pieces, megabytes, seconds=20):
    """Pipes the pieces in for as long as gctrace takes them, which for endless ones shows that it refuses."""

    def cap():
        # A sanitizer reserves terabytes, and is several times slower.
        if not SANITIZE:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds * (10 if SANITIZE else 1),) * 2)

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        words = [str(word) for word in (GCTRACE, *arguments)]
        process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=out, stderr=errors, bufsize=0, env=environment(), preexec_fn=cap
        )
        try:
            with process.stdin as pipe:
                pipe.writelines(pieces)
        except BrokenPipeError:
            pass
        process.wait(5 * PATIENCE)
        out.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, process.returncode, out.read(), errors.read())
