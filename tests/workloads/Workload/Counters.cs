using System.Diagnostics.Tracing;

namespace Workloads;

/// <summary>The runtime's own account of its GCs, which tests compare gctrace's with.</summary>
internal static class Counters
{
    private static long s_bytesOfEndedThreads;

    public static void NoteThreadsEnd() => Interlocked.Add(ref s_bytesOfEndedThreads, GC.GetAllocatedBytesForCurrentThread());

    // The total loses the bytes of a heap that DATAS retires. The threads' own counters do not.
    private static long AllocatedBytes() =>
        Math.Max(GC.GetTotalAllocatedBytes(true), GC.GetAllocatedBytesForCurrentThread() + s_bytesOfEndedThreads);

    private static bool EventsAreOn() =>
        EventSource.GetSources().Any(source => source.Name == "Microsoft-Windows-DotNETRuntime" && source.IsEnabled());

    public static string Configuration() =>
        System.Text.Json.JsonSerializer.Serialize(GC.GetConfigurationVariables().Prepend(new("type", "configuration")).ToDictionary());

    // By hand, since a serializer's start-up would allocate enough to cause the next GC.
    public static string AsJson() =>
        $"{{\"type\":\"counters\",\"pid\":{Environment.ProcessId},\"runtime\":\"{Environment.Version}\"," +
        $"\"events_on\":{(EventsAreOn() ? "true" : "false")}," +
        $"\"server\":{(System.Runtime.GCSettings.IsServerGC ? "true" : "false")}," +
        $"\"counts\":[{GC.CollectionCount(0)},{GC.CollectionCount(1)},{GC.CollectionCount(2)}]," +
        $"\"pause_ns\":{GC.GetTotalPauseDuration().Ticks * 100},\"allocated\":{AllocatedBytes()}," +
        $"\"free\":{GC.GetGCMemoryInfo().FragmentedBytes},\"committed\":{GC.GetGCMemoryInfo().TotalCommittedBytes}," +
        $"\"available\":{GC.GetGCMemoryInfo().TotalAvailableMemoryBytes}," +
        $"\"heap\":{GC.GetGCMemoryInfo().HeapSizeBytes},\"promoted\":{GC.GetGCMemoryInfo().PromotedBytes}}}";
}
