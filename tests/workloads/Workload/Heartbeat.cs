using System.Diagnostics;

namespace Workloads;

/// <summary>Feels a pause as the program does. The runtime's own total leaves out a walk of the heap.</summary>
internal static class Heartbeat
{
    private static long s_longestTicks;

    public static void Start() => new Thread(() =>
    {
        for (long last = Stopwatch.GetTimestamp(); ;)
        {
            Thread.Sleep(1);
            s_longestTicks = Math.Max(s_longestTicks, Stopwatch.GetElapsedTime(last).Ticks);
            last = Stopwatch.GetTimestamp();
        }
    })
    { IsBackground = true }.Start();

    /// <summary>The longest gap between beats since the last call.</summary>
    public static string TakeAsJson() => $"{{\"type\":\"stall\",\"ns\":{Interlocked.Exchange(ref s_longestTicks, 0) * 100}}}";
}
