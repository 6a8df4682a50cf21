using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>Programs whose GCs spend their time in one phase, and one whose cost can be set.</summary>
internal static class Phases
{
    private sealed class Node
    {
        public object? Next;
    }

    private static object? s_kept;

    public static void Cards(int gcs)
    {
        Node[] old = NewNodes(1_000_000);
        GC.Collect();
        GC.Collect();
        for (int gc = 0; gc < gcs; gc++)
        {
            object young = new();
            for (int i = 0; i < old.Length; i += 10)
            {
                old[i].Next = young;
            }
            GC.Collect(0);
        }
    }

    public static void Stacks(int gcs)
    {
        using var arrived = new CountdownEvent(50);
        for (int i = 0; i < arrived.InitialCount; i++)
        {
            new Thread(() => Descend(1000, arrived)) { IsBackground = true }.Start();
        }
        arrived.Wait();
        Collect(0, gcs);
    }

    /// <summary>Each value is the next key, in the order that takes the GC most rounds.</summary>
    public static void DependentHandles(int gcs)
    {
        var table = new ConditionalWeakTable<Node, Node>();
        Node key = new();
        for (int i = 0; i < 1000; i++)
        {
            Node value = key;
            table.Add(key = new Node(), value);
        }
        s_kept = (table, key);
        Collect(2, gcs);
    }

    public static void Compacting(int gcs)
    {
        for (int gc = 0; gc < gcs; gc++)
        {
            s_kept = NewNodes(400_000).Where((_, i) => i % 2 == 0).ToArray();
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        }
    }

    public static void HeldByOneFrame(int gcs)
    {
        Node[] nodes = NewNodes(3_000_000);
        Collect(2, gcs);
        GC.KeepAlive(nodes);
    }

    /// <summary>Only large objects are allocated, until so many background GCs have run.</summary>
    public static void Background(int gcs)
    {
        s_kept = NewNodes(2_000_000);
        for (int end = GC.CollectionCount(2) + gcs; GC.CollectionCount(2) < end;)
        {
            Heap.Sink = new byte[1_000_000];
        }
    }

    /// <summary>Twenty times a second it allocates so much, and has a full GC of so many objects.</summary>
    public static void Steady(int rounds, int kilobytes, int thousands)
    {
        s_kept = NewNodes(thousands * 1000);
        var clock = Stopwatch.StartNew();
        for (int round = 1; round <= rounds; round++)
        {
            for (int i = 0; i < kilobytes; i++)
            {
                Heap.Sink = new byte[976];
            }
            GC.Collect();
            Thread.Sleep((int)Math.Max(0, round * 50 - clock.ElapsedMilliseconds));
        }
    }

    private static Node[] NewNodes(int count) => Enumerable.Range(0, count).Select(_ => new Node()).ToArray();

    private static void Collect(int generation, int gcs)
    {
        for (int gc = 0; gc < gcs; gc++)
        {
            GC.Collect(generation);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Descend(int depth, CountdownEvent arrived)
    {
        if (depth == 0)
        {
            arrived.Signal();
            Thread.Sleep(Timeout.Infinite);
        }
        Descend(depth - 1, arrived);
        GC.KeepAlive(arrived);
    }
}
