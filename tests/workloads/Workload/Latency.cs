using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>Feels whoever holds malloc's lock, or the kernel's lock on the process's mappings.</summary>
public static unsafe class Latency
{
    private const int SmallBytes = 5000;
    private const int MappedBytes = 64 << 20;
    private static long s_longestTicks;

    public static void Start() => new Thread(() =>
    {
        for (; ; Thread.Sleep(1))
        {
            long started = Stopwatch.GetTimestamp();
            NativeMemory.Free(NativeMemory.Alloc(SmallBytes));
            NativeMemory.Free(NativeMemory.Alloc(MappedBytes));
            s_longestTicks = Math.Max(s_longestTicks, Stopwatch.GetElapsedTime(started).Ticks);
        }
    })
    { IsBackground = true }.Start();

    /// <summary>The longest round since the last call.</summary>
    public static string TakeAsJson()
    {
        Thread.Sleep(5);
        return $"{{\"type\":\"latency\",\"ns\":{Interlocked.Exchange(ref s_longestTicks, 0) * 100}}}";
    }
}
