using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Workloads.Shapes;

namespace Workloads;

internal sealed record Twin;

/// <summary>Objects whose lives are known: pinned, locked, held by handles, leaked, or kept for a while.</summary>
internal static class Tenants
{
    private static readonly List<object> s_kept = new();
    private static readonly Queue<object> s_passing = new();
    private static readonly Queue<GCHandle> s_pins = new();

    public static void PinThroughGCs(int count, int gcs)
    {
        GCHandle[] handles = Enumerable.Range(0, count).Select(_ => GCHandle.Alloc(new Pinned[10], GCHandleType.Pinned)).ToArray();
        for (int i = 0; i < gcs; i++)
        {
            GC.Collect();
        }
        Array.ForEach(handles, handle => handle.Free());
    }

    public static void FinalizeSome(int count)
    {
        Known.Gate.Set();
        Known.Doom(count);
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    /// <summary>Each handle is also given a second object, which makes no new handle.</summary>
    public static void KeepHandles(int count)
    {
        for (int i = 0; i < count; i++)
        {
            GCHandle handle = GCHandle.Alloc(s_kept, GCHandleType.WeakTrackResurrection);
            handle.Target = s_passing;
        }
    }

    /// <summary>An object's header has room for a hash code or a lock, but not for both.</summary>
    public static void KeepSyncBlocks(int count)
    {
        for (int i = 0; i < count; i++)
        {
            var held = new object();
            s_kept.Add(held);
            lock (held)
            {
                _ = held.GetHashCode();
            }
        }
    }

    public static void WaitOnHandle()
    {
        using var never = new ManualResetEvent(false);
        never.WaitOne(1);
    }

    /// <summary>Replaces the oldest of 100 pinning handles, again and again.</summary>
    public static void TurnOverPins(int count)
    {
        for (int i = 0; i < count; i++)
        {
            s_pins.Enqueue(GCHandle.Alloc(new Pinned[10], GCHandleType.Pinned));
            if (s_pins.Count > 100)
            {
                s_pins.Dequeue().Free();
            }
        }
    }

    public static void CollectForever(int sleepMs) => new Thread(() =>
    {
        for (int i = 0; ; i++)
        {
            GC.Collect(i % 3, GCCollectionMode.Forced, blocking: true, compacting: true);
            Thread.Sleep(sleepMs);
        }
    })
    { IsBackground = true }.Start();

    /// <summary>Each round leaks 1 MB, and allocates 14 MB that die, 4 MB of them only after 20 rounds.</summary>
    public static void LeakAmongOthers(int rounds, string kind)
    {
        var random = new Random(1);
        for (int round = 1; round <= rounds + 1; round++)
        {
            for (int i = 0; i < 15_000 && round <= rounds; i++)
            {
                Action allocate = random.Next(15) switch { 0 => Leak, < 5 => Linger, < 10 => Waste, _ => Squander };
                allocate();
            }
            while (s_passing.Count > (round <= rounds ? 80_000 : 0))
            {
                s_passing.Dequeue();
            }
            if (round % 10 == 0 || round > rounds)
            {
                Heap.Sink = null;
                GC.Collect(1);
                CollectAll(kind);
            }
        }
    }

    private static void CollectAll(string kind)
    {
        long Last() => Math.Max(Heap.LastBackgroundGC(), GC.GetGCMemoryInfo(GCKind.FullBlocking).Index);
        long before = Last();
        GC.Collect(2, GCCollectionMode.Forced, blocking: kind != "background", compacting: kind == "compacting");
        while (Last() == before)
        {
            Thread.Sleep(2);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Leak() => s_kept.Add(new byte[976]);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Linger() => s_passing.Enqueue(new byte[976]);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Waste() => Heap.Sink = new byte[976];

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Squander() => Heap.Sink = new byte[976];
}
