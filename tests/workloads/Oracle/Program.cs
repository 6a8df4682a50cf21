// Says what TraceEvent, the library behind PerfView, reads in a trace, as JSON Lines.
//   gcs FILE     each complete GC, as in GCStats      count FILE   the same analysis, printing only a count
//   events FILE  each event, with its payload         stacks FILE  each event that has a stack, with its frames' names
//   gcdump FILE TOOL   each type's count and size in a .gcdump, by the reader in dotnet-gcdump's assembly
using System.Reflection;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Analysis;
using Microsoft.Diagnostics.Tracing.Analysis.GC;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;
using TraceLog = Microsoft.Diagnostics.Tracing.Etlx.TraceLog;

using var output = new StreamWriter(Console.OpenStandardOutput());
Action<string> command = args[0] switch
{
    "gcs" => path => Collections(path).ForEach(found => Write(Describe(found.Pid, found.GC))),
    "count" => path => Write(new { type = "count", gcs = Collections(path).Count }),
    "events" => WriteEvents,
    "stacks" => WriteStacks,
    "gcdump" => path => WriteHistogram(path, Assembly.LoadFrom(args[2])),
    _ => throw new ArgumentException($"unknown command {args[0]}"),
};
command(args[1]);

void Write(object line) => output.WriteLine(JsonSerializer.Serialize(line));

void WriteHistogram(string path, Assembly tool)
{
    const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
    static object? Get(object from, string name, params object[] arguments) => from.GetType()
        .InvokeMember(name, Any | BindingFlags.GetField | BindingFlags.GetProperty | BindingFlags.InvokeMethod, null, from, arguments, null);

    object graph = Get(Activator.CreateInstance(tool.GetType("GCHeapDump")!, path)!, "MemoryGraph")!;
    foreach (object row in (Array)Get(graph, "GetHistogramByType")!)
    {
        object type = Get(graph, "GetType", Get(row, "TypeIdx")!, Get(graph, "AllocTypeNodeStorage")!)!;
        Write(new { type = "heap_type", type_name = Get(type, "Name"), count = Get(row, "Count"), bytes = Get(row, "Size") });
    }
}

static List<(int Pid, TraceGC GC)> Collections(string path)
{
    using var source = new EventPipeEventSource(path);
    source.NeedLoadedDotNetRuntimes();
    source.Process();
    var found = new List<(int, TraceGC)>();
    foreach (var process in source.Processes())
    {
        TraceGarbageCollector? collector = process.LoadedDotNetRuntime()?.GC;
        collector?.Stats();
        found.AddRange((collector?.GCs ?? new()).Where(gc => gc.IsComplete).Select(gc => (process.ProcessID, gc)));
    }
    return found;
}

static double? Known(double value) => double.IsFinite(value) ? value : null;

static object Describe(int pid, TraceGC gc) => new
{
    type = "gc",
    pid,
    number = gc.Number,
    generation = gc.Generation,
    kind = gc.Type.ToString(),
    reason = gc.Reason.ToString(),
    times_us = gc.TimingInfo,
    pause_ms = gc.PauseDurationMSec,
    suspend_ms = gc.SuspendDurationMSec,
    duration_ms = gc.DurationMSec,
    has_history = gc.PerHeapHistories.Count == gc.GlobalHeapHistory?.NumHeaps,
    before_mb = gc.HeapSizeBeforeMB,
    after_mb = gc.HeapSizeAfterMB,
    promoted_mb = gc.PromotedMB,
    allocated_mb = gc.AllocedSinceLastGCMB,
    pinned = gc.HeapStats.PinnedObjectCount,
    finalizable = gc.HeapStats.FinalizationPromotedSize,
    generations = new[] { Gens.Gen0, Gens.Gen1, Gens.Gen2, Gens.GenLargeObj, Gens.GenPinObj }.Select(gen => new
    {
        after_mb = gc.GenSizeAfterMB(gen),
        free_mb = Known(gc.GenFragmentationMB(gen)),
        survival = Known(gc.SurvivalPercent(gen)),
        heap_survivals = double.IsNaN(gc.SurvivalPercent(gen)) ? null
            : gc.PerHeapHistories.Select(heap => heap.GenData[(int)gen].SurvRate),
    }),
    roots = gc.PerHeapMarkTimes?.Values.Select(heap => new { ms = heap.MarkTimes, promoted = heap.MarkPromoted }),
};

void WriteEvents(string path)
{
    using var source = new EventPipeEventSource(path);
    // Each parser gives names to its provider's events.
    new ClrRundownTraceEventParser(source).All += _ => { };
    new Microsoft.Diagnostics.Tracing.EventPipe.SampleProfilerTraceEventParser(source).All += _ => { };
    new ClrPrivateTraceEventParser(source).All += _ => { };
    source.Clr.All += _ => { };
    source.Dynamic.All += _ => { };
    source.AllEvents += data => Write(new
    {
        type = "event",
        provider = data.ProviderName,
        id = (int)data.ID > 65000 ? 39 : (int)data.ID, // it renumbers each kind of GCDynamicEvent
        name = data.EventName,
        version = data.Version,
        level = (int)data.Level,
        keywords = (ulong)data.Keywords,
        pid = data.ProcessID,
        tid = data.ThreadID,
        ms = data.TimeStampRelativeMSec,
        payload = Convert.ToHexString(data.EventData()),
        fields = data.ProviderName.StartsWith("Microsoft-", StringComparison.Ordinal)
            ? null
            : data.PayloadNames.ToDictionary(name => name, name => data.PayloadString(Array.IndexOf(data.PayloadNames, name))),
    });
    source.Process();
    Write(new { type = "summary", lost = source.EventsLost });
}

void WriteStacks(string path)
{
    string converted = TraceLog.CreateFromEventPipeDataFile(path, path + ".etlx");
    using var log = new TraceLog(converted);
    foreach (TraceEvent data in log.Events)
    {
        var frames = new List<string>();
        for (TraceCallStack? frame = data.CallStack(); frame != null; frame = frame.Caller)
        {
            frames.Add(frame.CodeAddress.FullMethodName);
        }
        if (frames.Count > 0)
        {
            Write(new { type = "event", name = data.EventName, stack = frames });
        }
    }
}
