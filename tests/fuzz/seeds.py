"""Usage: seeds.py FOLDER. Makes each fuzz target's first inputs from what real runtimes send."""

import itertools
import shutil
import socket
import struct
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from harness import DOTNET, GC_MODES, WORKLOAD, Child, Line, of_type, start_target, succeed, workload
from nettrace6 import Writer
from oracle import ask, record_with_dotnet_trace

RUNTIME = "Microsoft-Windows-DotNETRuntime"
PROVIDERS = [RUNTIME, f"{RUNTIME}Rundown", f"{RUNTIME}Stress", f"{RUNTIME}Private", "GCTrace"]
IMAGES = ["System.Web.HttpUtility", "System.Net.WebProxy", "System.Resources.Writer", "System.Collections.Concurrent"]
SPECS = ["runtime:gc+loader:verbose,private", f"{RUNTIME}Rundown:0x139:5", "stress:*:0", "1h30m", "00:05:00", "1.5 MiB"]
SPECS += ["containerd://0123abcd", "0::/system.slice/app.service", "/sys/fs/cgroup/memory/app/"]
WALK_OBJECTS = 60


def events_of(path: Path) -> list[Line]:
    return [event for event in of_type(ask("events", path), "event") if event["provider"] in PROVIDERS]


def excerpts(events: list[Line]) -> Iterator[list[Line]]:
    """Short runs, among which every kind of event occurs."""
    seen = set()
    for index, event in enumerate(events):
        if (event["provider"], event["id"]) not in seen:
            run = [each for each in events[max(index - 10, 0) : index + 50] if len(each["payload"]) < 8000]
            seen |= {(each["provider"], each["id"]) for each in [event, *run[:40]]}
            yield run


def small_walk(events: list[Line]) -> list[Line]:
    """A walk of the heap that is whole, but has only the first objects."""
    kept, seen, edges = [], set(), 0
    for event in events:
        payload = bytes.fromhex(event["payload"])
        if event["provider"] == RUNTIME and event["id"] in (15, 16, 17, 18, 19, 21, 22, 38):
            if event["id"] in seen or (event["id"] == 38 and len(payload) > 6000):
                continue
            seen.add(event["id"])
        if event["provider"] == "GCTrace" and event["id"] in range(100, 105):
            if event["id"] in seen or len(payload) > 20_000:
                continue
            seen.add(event["id"])
            kept.append(event)
            continue
        if event["provider"] == RUNTIME and event["id"] == 18:
            payload = struct.pack("<II", 0, WALK_OBJECTS) + payload[8 : 10 + 32 * WALK_OBJECTS]
            edges = sum(node[3] for node in struct.iter_unpack("<4Q", payload[10:]))
        kept.append({**event, "payload": payload[:6000].hex(), "whole": payload})
    for event in of_type(kept, "event", provider=RUNTIME, id=19):
        event["payload"] = (struct.pack("<II", 0, edges) + event["whole"][8 : 10 + 12 * edges]).hex()
    for event in of_type(kept, "event", provider=RUNTIME, id=16):
        event["payload"] = (struct.pack("<II", 0, 20) + event["whole"][8 : 10 + 21 * 20]).hex()
    return kept


def as_payloads(events: list[Line], flags: int = 0) -> bytes:
    out = bytes([flags])
    for event in events:
        payload = bytes.fromhex(event["payload"])
        head = PROVIDERS.index(event["provider"]), event["id"], event["version"], event["tid"] % 256, 2, len(payload)
        out += struct.pack("<BHBBBHIQQ", *head, 50_000, 0x1000, 0x2000) + payload
    return out


def as_records(events: list[Line]) -> bytes:
    def ring_record(kind: int, body: bytes, watermark: int = 0) -> bytes:
        return struct.pack("<BHQ", kind, len(body), watermark) + body

    out = ring_record(2, struct.pack("<QII8Q", 1, 7, 64, 1, 0, 0, 0, 16, 32, 48, 64)) * (len(events) % 4 == 0)
    for time, event in enumerate(events, 1):
        payload = bytes.fromhex(event["payload"])
        record = struct.pack("<QIIHBxHxx", time, event["tid"], len(payload), event["id"], event["version"], 0) + payload
        record += bytes(-len(record) % 8)
        batch = struct.pack("<BBBxII4xQQ", 1, PROVIDERS.index(event["provider"]), 4, 32 + len(record), 1, 1, 0)
        if event["id"] == 3:
            out += ring_record(1, struct.pack("<QQQII24Q", 1, 1, time, event["tid"], 2, *range(24)))
        out += ring_record(0, batch + record, time)
    return out


def process_info(temp: Path) -> bytes:
    start_target(env={"TMPDIR": str(temp)})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(next(temp.glob("dotnet-diagnostic-*"))))
        connection.sendall(b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20, 4, 4, 0))
        return connection.recv(65536, socket.MSG_WAITALL)


def seeds(temp: Path) -> Iterator[tuple[str, bytes]]:
    everything = "runtime:0x4CCFEFBFFD:verbose,private:gc:verbose"
    work = workload("variety", "mixed 3 2", "generic", "pin 3 2", "finalize 3", "hold 20", "collect 2 1")
    succeed("run", "--providers", everything, "-o", temp / "all", "--", *work, env=GC_MODES["datas"])
    succeed("run", "--no-stacks", "-o", temp / "small", "--", *workload("allocate 20", "hold 20"))
    succeed("alloc", "--live", "-o", temp / "live", "--", *workload("leak 2 small"))
    succeed(
        "alloc", "--native", "-o", temp / "native", "--", *workload("Natives.Leak sqlite 50", "Natives.Leak mmap 5")
    )
    succeed("heap", "-p", start_target().pid, "-o", temp / "heap")
    record_with_dotnet_trace(temp / "theirs.nettrace", ["--profile", "gc-verbose"], workload("allocate 2"))
    runs = [*itertools.chain(*(excerpts(events_of(temp / name)) for name in ("all", "live", "native")))]
    runs += [events_of(temp / "small"), small_walk(events_of(temp / "heap"))]
    for index, run in enumerate(filter(None, runs)):
        yield "payloads", as_payloads(run, index % 2 * 2)
        yield "records", as_records(run)
        yield "nettrace", Writer(compressed=index % 3 > 0).write(run, temp / "six").read_bytes()
    yield "nettrace", (temp / "small").read_bytes()
    for target in ("nettrace", "ipc"):
        yield from ((target, (temp / name).read_bytes()[:30_000]) for name in ("theirs.nettrace", "all"))
    yield "ipc", process_info(temp)
    succeed("heap", Writer().write(runs[-1], temp / "six"), "-o", temp / "small.gcdump")
    yield "gcdump", (temp / "small.gcdump").read_bytes()
    succeed("heap", temp / "heap", "-o", temp / "whole.gcdump")
    yield "gcdump", (temp / "whole.gcdump").read_bytes()
    for name in IMAGES:
        yield "image", next((DOTNET / "10/shared/Microsoft.NETCore.App").glob(f"*/{name}.dll")).read_bytes()
    yield "pdb", WORKLOAD.read_bytes()
    yield "pdb", b"".join((DOTNET / "Web" / name).read_bytes() for name in ("Web.dll", "Web.pdb"))
    yield from (("pdb", name) for name in (b"Shop+<>c+<<Load>b__0_3>d`1[T].MoveNext", b"_ZN4Shop4CartIiE3AddEmS0_"))
    for kind in (*range(1, 6), *range(64, 75)):
        yield "control", struct.pack("<HII", 96, kind, 1) + bytes(range(1, 89))
    yield from (("specs", spec.encode()) for spec in SPECS)


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with tempfile.TemporaryDirectory() as temp:
            for index, (target, content) in enumerate(seeds(Path(temp))):
                (folder / target).mkdir(parents=True, exist_ok=True)
                (folder / target / str(index)).write_bytes(content)
    finally:
        Child.kill_all()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
