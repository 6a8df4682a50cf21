using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>
/// Runs a program of the corpus of incidents. Each is a method of this class that prepares its state and returns
/// its step. One whose remedy is a change of code has that change too, under <see cref="s_mended"/>.
/// </summary>
public static partial class Incidents
{
    private const int MB = 1_000_000;
    private const MethodImplOptions OwnFrame = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;
    private static readonly List<object?> s_kept = new();
    private static bool s_mended;
    private static int s_steps;

    private sealed class Node
    {
        public object? Next;
        public long Value;
    }

    /// <summary>Returns once the first steps are taken. The rest follow on a thread, 10 ms apart.</summary>
    public static void Begin(string name, bool mended)
    {
        s_mended = mended;
        var step = (Action)typeof(Incidents).GetMethod(name)!.Invoke(null, null)!;
        Repeat(10, step);
        new Thread(() =>
        {
            for (; ; Thread.Sleep(10))
            {
                step();
                Interlocked.Increment(ref s_steps);
            }
        })
        { IsBackground = true }.Start();
    }

    public static void AwaitSteps(int count)
    {
        for (int end = Volatile.Read(ref s_steps) + count; Volatile.Read(ref s_steps) < end;)
        {
            Thread.Sleep(10);
        }
    }

    private static void Repeat(int count, Action action)
    {
        for (int i = 0; i < count; i++)
        {
            action();
        }
    }

    [MethodImpl(OwnFrame)]
    private static void Garbage(int kilobytes)
    {
        for (int i = 0; i < kilobytes; i++)
        {
            Heap.Sink = new byte[976];
        }
    }

    private static byte[] Written(int bytes)
    {
        byte[] array = new byte[bytes];
        array.AsSpan().Fill(1);
        return array;
    }

    private static Node[] OldNodes(int count)
    {
        Node[] nodes = Enumerable.Range(0, count).Select(_ => new Node()).ToArray();
        s_kept.Add(nodes);
        Repeat(2, GC.Collect);
        return nodes;
    }
}
