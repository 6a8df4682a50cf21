"""Covers a file with a FUSE mount that has the same content, and stops answering after a line of input.

It goes on taking requests, so that whoever makes one cannot even be killed until this ends.
"""

import ctypes
import errno
import os
import select
import struct
import sys

GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 3, 14, 15, 18, 25, 26
UNANSWERED = (2, 36, 42)  # forget, interrupt, batch forget
KEEP_CACHE = 2
MODE = 0o100755
REQUEST_HEADER_BYTES = 40


def answer(opcode: int, body: bytes, content: bytes) -> bytes | None:
    if opcode == INIT:
        return struct.pack("<IIIIHHI", 7, 31, 1 << 17, 0, 0, 0, 4096).ljust(64, b"\0")
    if opcode == GETATTR:
        return struct.pack("<Q8xQQ44xII20x", 3600, 1, len(content), MODE, 1)
    if opcode == OPEN:
        return struct.pack("<QI4x", 0, KEEP_CACHE)
    if opcode == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        return bytes(memoryview(content)[offset:][:size])
    return b"" if opcode in (RELEASE, FLUSH) else None


def main(path: str) -> None:
    with open(path, "rb") as file:
        content = file.read()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode={MODE:o},user_id=0,group_id=0,allow_other"
    assert ctypes.CDLL(None).mount(b"test", path.encode(), b"fuse", 0, options.encode()) == 0
    print('{"type":"mounted"}', flush=True)
    alive = True
    while True:
        if sys.stdin in select.select([device, sys.stdin], [], [])[0]:
            if not sys.stdin.readline():
                return
            alive = False
            print('{"type":"dead"}', flush=True)
            continue
        request = os.read(device, 1 << 20)
        opcode, unique = struct.unpack_from("<4xIQ", request)
        if alive and opcode not in UNANSWERED:
            reply = answer(opcode, request[REQUEST_HEADER_BYTES:], content)
            header = struct.pack("<IiQ", 16 + len(reply or b""), -errno.ENOSYS if reply is None else 0, unique)
            os.write(device, header + (reply or b""))


if __name__ == "__main__":
    main(sys.argv[1])
