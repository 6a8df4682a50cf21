"""Other tools' traces, of every version, against TraceEvent."""

import gzip
import random
import struct

import pytest

from harness import GC_MODES, USUAL, WORKLOAD, dotnet, gctrace, of_type, only, parse, succeed, workload
from nettrace6 import Writer, block, fields, sized, varint
from oracle import ROOTS, ask, assert_agrees_with_traceevent, record_with_dotnet_trace, report

RUNTIME = "Microsoft-Windows-DotNETRuntime"


@pytest.mark.parametrize("profile", ["gc-collect", "gc-verbose"])
@pytest.mark.parametrize(
    "runtime, mode",
    [(8, "workstation"), (8, "server"), (9, "datas"), (USUAL, "workstation"), (USUAL, "server"), (USUAL, "datas")],
)
def test_dotnet_traces_files(runtime, mode, profile, tmp_path):
    path = tmp_path / "theirs.nettrace"
    command = workload("mixed 15 4", "Heap.CollectInBackground", runtime=runtime)
    record_with_dotnet_trace(path, ["--profile", profile], command, GC_MODES[mode])
    lines = assert_agrees_with_traceevent(path, survival=mode != "datas")

    assert of_type(lines, "gc", kind="background") and only(lines, "summary")["complete"]
    assert "Workload.dll" in only(lines, "process")["command"]
    assert only(lines, "process")["gc_mode"] == mode.replace("datas", "server")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A workstation trace by dotnet-trace, and its events as TraceEvent reads them."""
    path = tmp_path_factory.mktemp("recorded") / "theirs.nettrace"
    record_with_dotnet_trace(
        path,
        ["--providers", f"{RUNTIME}:1:4,System.Runtime:0:4:EventCounterIntervalSec=0.2"],
        workload("mixed 30 2", "collect 2 1", "sleep 500"),
        {**GC_MODES["workstation"], "DOTNET_gcConcurrent": "0"},
    )
    return path, of_type(ask("events", path), "event")


def test_allocation_and_marking_agree_too(recorded):
    ours, theirs = of_type(report(recorded[0]), "gc"), ask("gcs", recorded[0])

    for gc, expected in list(zip(ours, theirs))[1:]:
        assert gc["allocated_bytes"] == pytest.approx(expected["allocated_mb"] * 1e6, abs=1)
        for name, ms, promoted in zip(ROOTS, expected["roots"][0]["ms"], expected["roots"][0]["promoted"]):
            if promoted >= 0 and name in ROOTS[:4]:  # later kinds come twice, and TraceEvent keeps only the last
                assert gc["roots"][name] == {"mark_ns": pytest.approx(ms * 1e6, abs=10), "promoted_bytes": promoted}


def test_the_rundown_describes_the_process_and_eventsource_events_describe_themselves(recorded):
    lines = report(recorded[0], "--events")
    counters = {e["fields"][""]["Payload"]["Name"] for e in of_type(lines, "event", name="EventCounters")}

    (framework,) = (dotnet().parent / "shared/Microsoft.NETCore.App").iterdir()
    assert (only(lines, "process")["runtime"], only(lines, "process")["gc_mode"]) == (framework.name, "workstation")
    assert {"gen-0-gc-count", "working-set"} <= counters
    assert "large object threshold" in succeed("report", recorded[0])


def gc_events(recorded):
    return [event for event in recorded[1] if event["provider"] == RUNTIME]


def assert_same_events(path):
    def key(event):
        return (
            event["pid"],
            event["tid"],
            event["provider"],
            event["id"],
            event["version"],
            event["level"],
            event["keywords"],
        )

    lines, theirs = report(path, "--events"), ask("events", path)
    for pid in {event["pid"] for event in of_type(theirs, "event")}:
        assert list(map(key, of_type(lines, "event", pid=pid))) == list(map(key, of_type(theirs, "event", pid=pid)))
    assert sum(summary["lost"] for summary in of_type(lines, "summary")) == only(theirs, "summary")["lost"]
    return lines


@pytest.mark.parametrize("compressed", [True, False])
def test_version_6_with_two_processes_out_of_order_and_loss(recorded, compressed, tmp_path):
    first = gc_events(recorded)
    second = [{**event, "pid": 77, "ms": event["ms"] + 0.5} for event in first]
    second[-1].update(labels=2)
    second[40].update(lost_before=9)
    path = Writer(compressed=compressed).write(
        sorted(first + second, key=lambda event: event["ms"]), tmp_path / "6.nettrace"
    )
    lines = assert_same_events(path)

    assert_agrees_with_traceevent(path)
    assert [(s["pid"] == 77, s["lost"]) for s in of_type(lines, "summary") if s["lost"]] == [(True, 9)]
    assert of_type(lines, "event", pid=77)[-1]["level"] == 2
    assert len(of_type(lines, "gc", pid=77)) == len(of_type(report(recorded[0]), "gc"))


def write_as_collect_linux(events, lost, path):
    """As microsoft/one-collect does: thread 0 of pid 0 numbers all events, and a sequence point skips the lost."""
    writer, rows, last_ticks = Writer(), [], 0
    writer.out.append(block(6, sized(varint(0) + b"\x02\x00\x03\x00")))
    for event in events:
        payload, ticks = bytes.fromhex(event["payload"]), writer.ticks(event)
        numbers = [writer.type_of(event), 0, 0, 0, writer.thread_of(event), 0, ticks - last_ticks, 0, len(payload)]
        rows.append(bytes([223]) + b"".join(map(varint, numbers)) + payload)
        last_ticks = ticks
    writer.out.append(block(2, struct.pack("<HHqq", 20, 1, 0, last_ticks) + b"".join(rows)))
    writer.out.append(block(4, struct.pack("<QII", last_ticks, 1, 1) + varint(0) + varint(len(events) + lost)))
    path.write_bytes(b"".join([*writer.out, block(0, b"")]))
    return path


@pytest.mark.parametrize("lost", [0, 7])
def test_collect_linux_names_its_processes_and_its_loss_is_each_ones(recorded, lost, tmp_path):
    def named(pid, id, name):
        payload = varint(300) + sized(name.encode()) + sized(b"Unknown")
        usual = dict(provider="Universal.System", version=0, level=4, keywords=0, tid=pid, ms=0.0)
        return dict(usual, id=id, pid=pid, payload=payload.hex())

    names = [named(5, 0, "orders"), named(6, 1, "sh"), named(6, 1, "bücher"), named(7, 0, "sshd")]
    events = [{**event, "pid": pid} for event in gc_events(recorded) for pid in (5, 6)]
    path = write_as_collect_linux(names + events, lost, tmp_path / "linux.nettrace")
    lines, text = report(path), succeed("report", path)

    assert {line["pid"]: line["command"] for line in of_type(lines, "process")} == {5: "orders", 6: "bücher", 7: "sshd"}
    assert {(line["lost"], line["complete"]) for line in of_type(lines, "summary")} == {(lost, not lost)}
    assert text.count("Incomplete  events were lost") == (2 if lost else 0) and ": orders\n" in text


def test_ticks_that_several_threads_repeat_are_scaled_to_the_heaps_growth(tmp_path):
    """As on .NET Core 3.0, which reset its count only after the event."""
    path = tmp_path / "ticks.nettrace"
    record_with_dotnet_trace(path, ["--providers", f"{RUNTIME}:1:5"], workload("allocate 200", "collect 0 1"))
    events = [event for event in of_type(ask("events", path), "event") if event["provider"] == RUNTIME]
    repeated = Writer().write([e for e in events for _ in range(3 if e["id"] == 10 else 1)], tmp_path / "3.nettrace")
    lines = parse(succeed("alloc", "--json", repeated))
    total = only(lines, "summary")["allocated_bytes"]

    assert total == pytest.approx(only(report(path), "summary")["allocated_bytes"], rel=0.01)
    assert sum(line["bytes"] for line in of_type(lines, "alloc")) == pytest.approx(total, abs=len(lines))


def test_frames_without_a_rundown_say_how_to_record_one(tmp_path):
    tick = dict(provider=RUNTIME, id=10, version=0, level=5, keywords=1, pid=1, tid=1, ms=1.0, payload="01" * 8)
    text = gctrace("alloc", Writer().write([tick], tmp_path / "bare.nettrace")).stdout

    assert "No rundown  so code that is older than the trace has no names. `sudo gctrace run" in text


def as_old_32_bit(event):
    """As .NET Core 3 on x86 would have written it: narrow pointers, and no pinned heap."""
    payload = bytes.fromhex(event["payload"])
    if event["id"] == 204:
        values = list(struct.unpack("<H6Q6IQI50Q", payload))
        values[14] = 4
        return {**event, "payload": struct.pack("<H6I6III40I", *[value % 2**31 for value in values[:55]]).hex()}
    version, size = {4: (1, 94), 205: (2, 38), 1: (1, 18)}.get(event["id"], (event["version"], None))
    return {**event, "version": version, "payload": payload[:size].hex()}


def test_32_bits_and_older_event_versions(recorded, tmp_path):
    path = Writer(pointer_size=4).write(list(map(as_old_32_bit, gc_events(recorded))), tmp_path / "32.nettrace")

    assert_same_events(path)
    assert all(gc["before_bytes"] > 0 for gc in of_type(assert_agrees_with_traceevent(path), "gc"))


def test_two_runtimes_in_one_process_are_kept_apart(recorded, tmp_path):
    def in_instance_5(event):
        offset = {1: 16, 2: 8, 3: 0, 4: 92, 7: 0, 8: 0, 9: 8, 202: 4, 204: 0, 205: 28}[event["id"]]
        payload = event["payload"][: 2 * offset] + "0500" + event["payload"][2 * offset + 4 :]
        return {**event, "payload": payload, "tid": event["tid"] + 10**6, "ms": event["ms"] + 0.2}

    first = [event for event in gc_events(recorded) if event["id"] in (1, 2, 3, 4, 7, 8, 9, 202, 204, 205)]
    both = sorted(first + list(map(in_instance_5, first)), key=lambda event: event["ms"])
    lines = report(Writer().write(both, tmp_path / "two.nettrace"))

    for instance in (0, 5):
        assert [
            (gc["number"], gc["before_bytes"], round(gc["pause_ns"], -3))
            for gc in of_type(lines, "gc", runtime_instance=instance)
        ] == [
            (gc["number"], gc["before_bytes"], pytest.approx(gc["pause_ns"], abs=1000))
            for gc in of_type(report(recorded[0]), "gc")
        ]


def test_version_6_field_types(tmp_path):
    layout = fields(
        ("Small", b"\x05"),
        ("Signed", b"\x14"),
        ("Flag", b"\x1a"),
        ("Text", b"\x13\x17"),
        ("Three", b"\x16\x08\x03\x00"),
        ("Point", b"\x01" + fields(("X", b"\x09"), ("Y", b"\x15"))),
        ("Far", b"\x18\x06"),
    )
    payload = (
        b"\xff"
        + varint(9)
        + b"\x01"
        + b"\x03\x00h\xc3\xa9"
        + struct.pack("<3Hi", 1, 2, 3, -7)
        + varint(300)
        + struct.pack("<HH", 0, 2)
        + b"\x08\x09"
    )
    event = dict(
        provider="Own",
        id=1,
        name="Sample",
        version=0,
        level=4,
        keywords=0,
        pid=1,
        tid=2,
        ms=1.0,
        layout=layout,
        payload=payload.hex(),
    )
    path = Writer().write([event], tmp_path / "types.nettrace")
    decoded = only(assert_same_events(path), "event", name="Sample", time="2026-03-01T12:30:45.501000000Z")["fields"]
    theirs = only(ask("events", path), "event")["fields"]

    assert decoded == {
        "Small": -1,
        "Signed": -5,
        "Flag": True,
        "Text": "hé",
        "Three": [1, 2, 3],
        "Point": {"X": -7, "Y": 300},
        "Far": [8, 9],
    }
    assert (theirs["Signed"], theirs["Flag"]) == ("-5", "True")


@pytest.mark.statistical
def test_dotnet_traces_own_losses_are_counted(tmp_path):
    path = tmp_path / "lossy.nettrace"
    record_with_dotnet_trace(
        path, ["--providers", f"{RUNTIME}:3:4", "--buffersize", "1"], workload("collect 0 1", "handles 300000")
    )
    summary, theirs = only(report(path), "summary"), ask("events", path)

    assert 0 < summary["lost"] == only(theirs, "summary")["lost"] and not summary["complete"]
    assert summary["events"] == len(of_type(theirs, "event"))


def test_a_cut_file_gives_its_complete_blocks_and_says_so(recorded, tmp_path):
    whole, path = recorded[0].read_bytes(), tmp_path / "cut.nettrace"
    everything = of_type(report(recorded[0]), "gc")
    counts = []
    for size in [*sorted(random.Random(1).sample(range(200, len(whole)), 40)), len(whole) - 1]:
        path.write_bytes(whole[:size])
        result = gctrace("report", path, "--json")
        gcs = of_type(parse(result.stdout), "gc")
        assert result.returncode == (0 if gcs else 1) and "is incomplete" in result.stderr
        assert only(parse(result.stdout), "summary")["tail"] == "cut"
        assert {(gc["number"], gc["pause_ns"]) for gc in gcs} <= {(gc["number"], gc["pause_ns"]) for gc in everything}
        counts.append(len(gcs))

    assert counts == sorted(counts) and counts[-1] == len(everything)


@pytest.mark.parametrize(
    "change, phrases",
    [
        (lambda data: b"", ["is empty"]),
        (lambda data: data[:50], ["incomplete", "within its header"]),
        (lambda data: gzip.compress(data), ["gzip", "zcat"]),
        (lambda data: b"PK\x03\x04" + data, ["zip archive", "unzip"]),
        (lambda data: WORKLOAD.read_bytes(), ["an assembly", "dotnet-trace collect"]),
        (lambda data: b'{"traceEvents": []}', ["JSON"]),
        (lambda data: b"hello\r\n", ["text, not a trace"]),
        (lambda data: data[8:], [".gcdump"]),
        (lambda data: data.decode("latin-1").encode("utf-16"), ["UTF-16"]),
        (lambda data: data[:8] + struct.pack("<III", 0, 7, 0), ["version after 6", "newer gctrace"]),
        (lambda data: data[:33] + b"\xee" + data[34:], ["is corrupt", "header"]),
        (lambda data: data.replace(b"EventBlock", b"EventBlokk"), ["is corrupt in the block at byte"]),
        (lambda data: data[:200] + data[200:].replace(b"\n", b"\r\n"), ["is corrupt", "binary mode"]),
    ],
)
def test_what_is_no_trace_is_named(recorded, change, phrases, tmp_path):
    (tmp_path / "file").write_bytes(change(recorded[0].read_bytes()))
    result = gctrace("report", tmp_path / "file")

    assert result.returncode == 1 and all(phrase in result.stderr for phrase in phrases), result.stderr


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in gctrace("report", tmp_path / "none").stderr
    assert "Is a directory" in gctrace("report", tmp_path).stderr


def test_a_trace_without_gc_events_says_how_to_get_them(tmp_path):
    record_with_dotnet_trace(tmp_path / "jit.nettrace", ["--providers", f"{RUNTIME}:0x10:4"], workload("collect 2 1"))
    result = gctrace("report", tmp_path / "jit.nettrace")

    assert result.returncode == 1 and "gctrace run" in result.stderr and "gc-collect" in result.stderr


def test_a_newer_runtime_gets_a_notice_and_its_longer_events_are_read_as_far_as_they_are_known(tmp_path):
    succeed("run", "--no-stacks", "--no-causes", "-o", tmp_path / "known", "--", *workload("collect 0 3", runtime=11))
    events = [event for event in of_type(ask("events", tmp_path / "known"), "event") if event["id"] != 187]
    for event in events:
        if event["provider"] == "Microsoft-Windows-DotNETRuntime":
            event.update(version=event["version"] + 1, payload=event["payload"] + "AB" * 8)
        event["payload"] = event["payload"].replace(*(f"{n}.0.0".encode("utf-16-le").hex().upper() for n in (11, 12)))
    newer = Writer().write(events, tmp_path / "newer")
    figures = ("number", "generation", "reason", "before_bytes", "after_bytes", "heaps", "committed_bytes")
    known_gcs, newer_gcs = (
        [[gc[name] for name in figures] for gc in of_type(parse(succeed("report", "--json", path)), "gc")]
        for path in (tmp_path / "known", newer)
    )

    assert newer_gcs == known_gcs and len(known_gcs) == 3
    assert "knows .NET up to 11" in succeed("report", newer) and "knows .NET" not in succeed(
        "report", tmp_path / "known"
    )
