"""A BPF program that does nothing, on the tracepoint of context switches: the least that any tracer costs there."""

import ctypes
import os
import struct
from contextlib import contextmanager
from typing import Iterator

RAW_TRACEPOINT = 17
RETURN_ZERO = struct.pack("<QQ", 0xB7, 0x95)  # r0 = 0; exit


@contextmanager
def empty_program() -> Iterator[None]:
    libbpf = ctypes.CDLL("libbpf.so.1")
    program = libbpf.bpf_prog_load(RAW_TRACEPOINT, b"empty", b"GPL", RETURN_ZERO, ctypes.c_size_t(2), None)
    link = libbpf.bpf_raw_tracepoint_open(b"sched_switch", program)
    assert program >= 0 and link >= 0
    try:
        yield
    finally:
        os.close(link)
        os.close(program)
