"""--events: payloads are decoded whole, to the values that the workload is known to have caused."""

import pytest

from harness import GC_MODES, RUNTIMES, USUAL, of_type, only, parse, start_target, start_trace, succeed, workload

WANTED = (
    "runtime:gc+gchandle+assemblyloader+loader+jit+type+gcheapdump+gcheapsurvivalandmovement+gcheapandtypenames"
    "+methoddiagnostic+typediagnostic+compilationdiagnostic+jittracing+jittedmethodiltonativemap:verbose,"
    "private:gc+gchandle:verbose"
)


def events(spec, *commands, runtime=USUAL, env=None):
    lines = parse(
        succeed(
            "run",
            "--json",
            "--events",
            "--ring-size",
            "128M",
            "--providers",
            spec,
            "--",
            *workload(*commands, runtime=runtime),
            env=env
        )
    )
    assert only(lines, "summary")["events"] == len(of_type(lines, "event"))
    return of_type(lines, "event")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_gc_type_handle_loader_and_method_events_decode_to_their_last_byte(runtime):
    seen = events(WANTED, "variety", runtime=runtime)
    seen += events("runtime:gc:5,private:gc:5", "mixed 40 4", runtime=runtime, env=GC_MODES["datas"])

    assert [e for e in seen if not e["name"] or "RemainingBytes" in str(e["fields"])][:1] == []
    assert all(isinstance(e["fields"]["Data"], dict) for e in of_type(seen, "event", name="GCDynamicEvent"))
    assert not {
        "GCStart",
        "GCPerHeapHistory",
        "GCAllocationTick",
        "GCDynamicEvent",
        "GCLOHCompact",
        "FinalizeObject",
        "BGCBegin",
        "BGCRevisit",
        "SetGCHandle",
        "BulkType",
        "GCBulkMovedObjectRanges",
        "TypeLoadStop",
        "ModuleLoad",
        "AssemblyUnload",
        "MethodLoadVerbose",
        "MethodUnloadVerbose",
        "MethodDetails",
    } - {e["name"] for e in seen}

    def values(name, field):
        return [e["fields"][field] for e in of_type(seen, "event", name=name)]

    assert 4321 + 24 in values("PinObjectAtGCTime", "ObjectSize")
    assert any(
        (tick["TypeName"], tick["AllocationKind"], tick["ObjectSize"] // 100) == ("System.Int64[]", 2, 2400)
        for tick in (e["fields"] for e in of_type(seen, "event", name="GCAllocationTick"))
    )
    assert "LoadAndUnload" in values("MethodLoadVerbose", "MethodName")
    assert any(t["Name"].endswith("Finalizable") for types in values("BulkType", "Values") for t in types)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_heap_walk_decodes_to_its_last_byte(runtime):
    target = start_target(runtime)
    trace = start_trace(target, "--events")
    succeed("enable", "runtime:gc+type+gcheapdump+gcheapcollect+gcheapandtypenames:5", "-p", target.pid)
    trace.wait_for("gc")
    seen = of_type(trace.interrupt(), "event")

    assert not [e["name"] for e in seen if "RemainingBytes" in str(e["fields"])]
    assert {e["name"] for e in seen} >= {"GCBulkNode", "GCBulkEdge", "GCBulkRootEdge", "GCBulkRootStaticVar"}
    assert sum(
        node["EdgeCount"] for e in of_type(seen, "event", name="GCBulkNode") for node in e["fields"]["Values"]
    ) == sum(e["fields"]["Count"] for e in of_type(seen, "event", name="GCBulkEdge"))


def test_events_of_many_threads_and_kinds_come_in_order_of_time():
    seen = events("runtime:gc+gchandle+jit:5", "mixed 20 4", env=GC_MODES["server"])

    assert len({e["tid"] for e in seen}) > 4
    assert [e["time"] for e in seen] == sorted(e["time"] for e in seen)


def test_an_unknown_event_shows_its_id_and_bytes():
    unknown = [e for e in events("private:startup:4", "nothing") if e["name"] is None]

    assert unknown and unknown[0]["provider"] == "Microsoft-Windows-DotNETRuntimePrivate"
    assert unknown[0]["fields"] == {"RemainingBytes": "0000"}


def test_text_from_the_target_stays_text():
    command = r"throw a\u001b[2Jb\n\u009bé\u202e\ud800<\u0022"
    (thrown,) = of_type(events("runtime:exception", command), "event", name="ExceptionThrown")
    text = succeed("run", "--events", "--providers", "runtime:exception", "--", *workload(command, "error \x1b[1m"))

    assert thrown["fields"]["ExceptionMessage"] == 'a\x1b[2Jb\n\x9bé\u202e<"'
    assert r'ExceptionMessage="a\u001b[2Jb\n\u009bé\u202e<\""' in text
    assert r"error \x1b[1m" in text and not set(text) & set("\x1b\x9b\u202e")
