using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads.Shapes;

internal sealed record Tree(Branch Left, Branch Right);

internal sealed record Branch(Fruit Own, Shared Common);

internal sealed record Fruit(byte[] Flesh);

internal sealed record Shared(byte[] Data);

internal sealed class Link
{
    public object? Next;
}

internal sealed record Ping(object Next);

internal sealed record Pong(object Next);

internal sealed record Tail(long Value);

internal sealed record Watcher(GCHandle Weak);

internal sealed record Watched(byte[] Data);

internal sealed record Key(long Value);

internal sealed record Attached(byte[] Data);

internal sealed record Handled(long Value);

internal sealed record OnStack(long Value);

internal sealed record Entry(byte[] Data);

internal readonly record struct Pinned(long Value);

internal readonly record struct Large(long Value);

internal readonly record struct Inside(long Value);

internal sealed record Twin;

internal sealed class Doomed
{
    ~Doomed()
    {
        Known.Gate.Wait();
        GC.KeepAlive(this);
    }
}

/// <summary>Heaps of known shape.</summary>
internal static class Known
{
    private sealed record Nested;

    public static readonly ManualResetEventSlim Gate = new();

    private static readonly ConditionalWeakTable<Key, Attached> s_table = new();
    private static readonly List<Entry> s_cache = new();
    private static readonly List<Key[]> s_many = new();
    private static object? s_tree, s_list, s_rally, s_watcher, s_watched, s_key, s_large;

    /// <summary>Returns the size of an object of each type, by the runtime's count of allocated bytes.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Build()
    {
        var sizes = new Dictionary<string, long>();
        T Make<T>(Func<T> make)
        {
            make();
            long before = GC.GetAllocatedBytesForCurrentThread();
            T made = make();
            long size = GC.GetAllocatedBytesForCurrentThread() - before;
            sizes[typeof(T).Name] = size;
            return made;
        }

        byte[][] data = Enumerable.Range(0, 5).Select(_ => Make(() => new byte[1000])).ToArray();
        Shared shared = Make(() => new Shared(data[0]));
        Fruit[] fruits = [Make(() => new Fruit(data[1])), new Fruit(data[2])];
        Branch left = Make(() => new Branch(fruits[0], shared)), right = new(fruits[1], shared);
        s_tree = Make(() => new Tree(left, right));

        s_list = Make(() => new Tail(0));
        s_rally = new Tail(1);
        for (int i = 0; i < 1000; i++)
        {
            s_list = Make(() => new Link { Next = s_list });
            s_rally = Make(() => new Pong(s_rally));
            s_rally = Make(() => new Ping(s_rally));
        }

        s_watched = Make(() => new Watched(data[3]));
        GCHandle weak = GCHandle.Alloc(s_watched, GCHandleType.Weak);
        s_watcher = Make(() => new Watcher(weak));
        s_key = Make(() => new Key(0));
        s_table.Add((Key)s_key, Make(() => new Attached(data[4])));
        GCHandle.Alloc(Make(() => new Handled(0)));
        GCHandle.Alloc(Make(() => new Pinned[10]), GCHandleType.Pinned);
        s_large = new object[] { new Large[100_000], new Nested(), new Twin(), new Workloads.Twin() };
        Make(() => new OnStack(0));
        Make(() => new Inside[10]);
        new Thread(HoldOnStack) { IsBackground = true, Name = "Holder" }.Start();
        Doom(10);
        return "{\"type\":\"sizes\"," + string.Join(',', sizes.Select(pair => $"\"{pair.Key}\":{pair.Value}")) + "}";
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void HoldOnStack()
    {
        OnStack held = Escape(new OnStack(0));
        ref Inside inside = ref Middle();
        Thread.Sleep(Timeout.Infinite);
        inside = new Inside(Escape(held).Value);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static T Escape<T>(T value) => value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static ref Inside Middle() => ref (new Inside[10])[5];

    /// <summary>The first of them to be finalized keeps the others in the queue, until the gate opens.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Doom(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Escape(new Doomed());
        }
    }

    public static void Grow(int entries) => s_cache.AddRange(Enumerable.Range(0, entries).Select(_ => new Entry(new byte[1000])));

    /// <summary>Half of the objects are one list, and the rest hang from arrays.</summary>
    public static void Many(int thousands)
    {
        for (int i = 0; i < thousands * 500; i++)
        {
            s_list = new Link { Next = s_list };
        }
        s_many.AddRange(Enumerable.Range(0, thousands / 2).Select(_ => Enumerable.Range(0, 1000).Select(i => new Key(i)).ToArray()));
    }
}
