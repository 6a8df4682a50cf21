using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>A thread that the runtime cannot stop for a while.</summary>
internal static class Holder
{
    // A timed wait for a mutex is not cut short by the runtime's signal, as a sleep would be.
    [DllImport("libc", EntryPoint = "pthread_mutex_timedlock"), SuppressGCTransition]
    private static extern unsafe int TimedLock(long* mutex, long* deadline);

    [DllImport("libc", EntryPoint = "gettid")]
    private static extern int ThreadId();

    [DllImport("libc", EntryPoint = "clock_gettime"), SuppressGCTransition]
    private static extern unsafe int ReadClock(int clock, long* time);

    private static readonly List<string> s_holds = [];
    private static System.Diagnostics.StackTrace? s_stack;
    private static int s_threadId;

    /// <summary>The last held thread and its method's callers, by the runtime's own account.</summary>
    public static string CallersAsJson() =>
        $"{{\"type\":\"stack\",\"tid\":{s_threadId},\"frames\":[" +
        string.Join(',', s_stack!.GetFrames().Select(frame => $"\"{frame.GetMethod()!.DeclaringType}.{frame.GetMethod()!.Name}\"")) +
        "]}";

    /// <summary>The CPU time of each hold, by the held thread's own clock and the number of the GC.</summary>
    public static string HoldsAsJson() => $"{{\"type\":\"holds\",\"cpu_ns\":{{{string.Join(',', s_holds)}}}}}";

    /// <summary>Collects while another thread is held for that long.</summary>
    public static void CollectWhileHeld(int milliseconds, int generation)
    {
        Priority.Set(niceness: -20); // so that both threads keep to their times on a busy machine
        using var ready = new ManualResetEventSlim();
        long cpuNs = 0;
        var thread = new Thread(() =>
        {
            s_stack = new System.Diagnostics.StackTrace();
            s_threadId = ThreadId();
            Hold(1);
            ready.Set();
            long beforeNs = ThreadCpuNs();
            Hold(milliseconds);
            cpuNs = ThreadCpuNs() - beforeNs;
        })
        { Name = "holder" };
        thread.Start();
        ready.Wait();
        Thread.Sleep(milliseconds / 4);
        GC.Collect(generation);
        thread.Join();
        Priority.Set(niceness: 0);
        s_holds.Add($"\"{GC.CollectionCount(0)}\":{cpuNs}");
    }

    /// <summary>Collects while that many threads are held.</summary>
    public static void CollectWhileCrowdIsHeld(int count, int milliseconds)
    {
        using var go = new ManualResetEvent(false);
        int held = 0;
        Thread[] threads = Enumerable.Range(0, count).Select(_ => new Thread(
            () =>
            {
                go.WaitOne();
                Interlocked.Increment(ref held);
                Hold(milliseconds);
            },
            maxStackSize: 200_000)).ToArray();
        Hold(1);
        Array.ForEach(threads, thread => thread.Start());
        go.Set();
        SpinWait.SpinUntil(() => held == count);
        GC.Collect(0);
        Array.ForEach(threads, thread => thread.Join());
    }

    private static unsafe long ThreadCpuNs()
    {
        const int ThreadCpuClock = 3;
        long* time = stackalloc long[2];
        _ = ReadClock(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    public static unsafe void Hold(int milliseconds)
    {
        long until = DateTimeOffset.UtcNow.ToUnixTimeMilliseconds() + milliseconds;
        long* deadline = stackalloc long[] { until / 1000, until % 1000 * 1_000_000 };
        long* mutex = stackalloc long[8];
        _ = TimedLock(mutex, deadline);
        _ = TimedLock(mutex, deadline);
    }
}
