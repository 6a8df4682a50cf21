using System.Buffers;
using System.Runtime;
using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>The incidents in which the GC takes too much time.</summary>
public static partial class Incidents
{
    public static Action StoresInOld()
    {
        Node[] old = OldNodes(2_000_000);
        return () =>
        {
            var young = new Node();
            for (int i = 0; i < old.Length; i += 10)
            {
                old[i].Value++;
                if (!s_mended)
                {
                    old[i].Next = young;
                }
            }
            Garbage(4000);
        };
    }

    public static Action BlockedThreads()
    {
        var never = new TaskCompletionSource();
        using var arrived = new CountdownEvent(s_mended ? 0 : 100);
        Repeat(100, s_mended
            ? () => s_kept.Add(AwaitDeeply(300, never.Task))
            : () => new Thread(() => BlockDeeply(300, arrived)) { IsBackground = true }.Start());
        arrived.Wait();
        return () => Garbage(4000);
    }

    /// <summary>Each value is the next key, in the order that takes the GC most rounds.</summary>
    public static Action ChainedWeakTable() => () =>
    {
        var table = new ConditionalWeakTable<Node, Node>();
        Node key = new();
        Repeat(1000, () =>
        {
            Node value = key;
            key = new Node { Next = s_mended ? value : null };
            if (!s_mended)
            {
                table.Add(key, value);
            }
        });
        Garbage(4000);
        GC.KeepAlive(table);
        GC.KeepAlive(key);
    };

    /// <summary>Entries expire from a cache when they have just been through two GCs.</summary>
    public static Action ExpiringCache()
    {
        var entries = new Node?[40_000];
        int next = 0;
        return () => Repeat(2000, () =>
        {
            next = (next + 1) % entries.Length;
            entries[next] = s_mended && entries[next] != null ? entries[next] : NewEntry();
        });
    }

    /// <summary>Little lives long, but each GC finds the objects of the work in hand.</summary>
    public static Action WorkInHand() => () => Repeat(3, () =>
    {
        Node request = NewChain(20_000);
        Garbage(3000);
        GC.KeepAlive(request);
    });

    /// <summary>Full GCs come now and then, and each has much to mark.</summary>
    public static Action LargeLiveHeap()
    {
        OldNodes(6_000_000);
        return () => Repeat(2, Serialize);
    }

    public static Action BatchMode()
    {
        GCSettings.LatencyMode = s_mended ? GCLatencyMode.Interactive : GCLatencyMode.Batch;
        return LargeLiveHeap();
    }

    public static Action ThinnedHeap()
    {
        GCSettings.LatencyMode = s_mended ? GCLatencyMode.SustainedLowLatency : GCLatencyMode.Interactive;
        Node[] old = OldNodes(3_000_000);
        Array.ForEach(old, node => node.Next = new byte[200]);
        s_kept.Add(Written(400 * MB));
        Repeat(2, GC.Collect);
        int step = 0;
        return () =>
        {
            if (++step == 60)
            {
                Array.ForEach(old, node => node.Next = ++step % 20 == 0 ? node.Next : null);
            }
            Repeat(8, Serialize);
        };
    }

    public static Action LargeBuffersOverLiveHeap()
    {
        OldNodes(3_000_000);
        return () => Repeat(10, Serialize);
    }

    public static Action LargeBuffers() => () => Repeat(3, Serialize);

    public static Action CallsCollect()
    {
        OldNodes(200_000);
        int step = 0;
        return () =>
        {
            Garbage(1000);
            if (++step % 20 == 0 && !s_mended)
            {
                TidyUp();
            }
        };
    }

    public static Action UnstoppableThread()
    {
        new Thread(() => Repeat(int.MaxValue, s_mended ? () => Thread.Sleep(50) : () => Holder.Hold(50))) { IsBackground = true }.Start();
        return () => Garbage(2000);
    }

    /// <summary>Only one thread can mark a chain, and any others spin until it has.</summary>
    public static Action LongSerialGCs()
    {
        Action busy = WorkInHand();
        Repeat(100, busy); // so that DATAS adds heaps
        s_kept.Add(NewChain(6_000_000));
        Repeat(2, GC.Collect);
        int step = 0;
        return () => Repeat(++step % 20 == 0 ? 1 : 0, TidyUp);
    }

    public static Action Idle() => () => { };

    public static Action LightLoad() => () => Garbage(500);

    /// <summary>A service with a steady load, whose GCs take about a millisecond.</summary>
    public static Action Steady()
    {
        s_kept.Add(NewChain(100_000));
        return () =>
        {
            Node request = NewChain(10_000);
            Garbage(3000);
            GC.KeepAlive(request);
        };
    }

    [MethodImpl(OwnFrame)]
    private static Node NewEntry() => new() { Next = new byte[1000] };

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Node NewChain(int length)
    {
        Node chain = new();
        for (int i = 0; i < length; i++)
        {
            chain = new Node { Next = chain };
        }
        return chain;
    }

    [MethodImpl(OwnFrame)]
    private static void Serialize()
    {
        byte[] buffer = s_mended ? ArrayPool<byte>.Shared.Rent(MB) : new byte[MB];
        Heap.Sink = buffer;
        Garbage(100);
        if (s_mended)
        {
            ArrayPool<byte>.Shared.Return(buffer);
        }
    }

    [MethodImpl(OwnFrame)]
    private static void TidyUp() => GC.Collect();

    [MethodImpl(OwnFrame)]
    private static void BlockDeeply(int depth, CountdownEvent arrived)
    {
        if (depth == 0)
        {
            arrived.Signal();
            Thread.Sleep(Timeout.Infinite);
        }
        BlockDeeply(depth - 1, arrived);
    }

    private static async Task AwaitDeeply(int depth, Task end) => await (depth == 0 ? end : AwaitDeeply(depth - 1, end));
}
