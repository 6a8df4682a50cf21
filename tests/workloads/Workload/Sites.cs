using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>Allocation whose call sites and depth are known.</summary>
internal static class Sites
{
    [InlineArray(30)]
    private struct Padding
    {
        private long _first;
    }

    // Three types of one size.
    private sealed class Most
    {
        public Padding Data { get; set; }
    }

    private sealed class Some
    {
        public Padding Data { get; set; }
    }

    private sealed class Few
    {
        public Padding Data { get; set; }
    }

    /// <summary>60%, 30% and 10% of the bytes, in seeded random order.</summary>
    public static void Shares(int megabytes)
    {
        var random = new Random(1);
        for (long i = 0; i < megabytes * 1_000_000L / 256; i++)
        {
            Heap.Sink = random.Next(10) switch { < 6 => MakeMost(), < 9 => MakeSome(), _ => MakeFew() };
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Most MakeMost() => new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Some MakeSome() => new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Few MakeFew() => new();

    /// <summary>Allocates arrays of 1 kB at that depth, and prints how long it took.</summary>
    public static void Timed(int depth, int megabytes)
    {
        var clock = Stopwatch.StartNew();
        for (int round = 0; round < megabytes; round += 10)
        {
            Descend(depth);
        }
        Console.WriteLine($"{{\"type\":\"timing\",\"ns\":{clock.Elapsed.Ticks * 100}}}");
    }

    // Unoptimised, so that each level has a frame, as methods of a realistic size do.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Descend(int depth)
    {
        if (depth > 1)
        {
            Descend(depth - 1);
        }
        else
        {
            Heap.Allocate(megabytes: 10);
        }
    }

    [DllImport("broken-chain")]
    private static extern unsafe void call_with_frame_pointer(delegate* unmanaged<void> callback, nint value);

    // This one goes through a stub, and the other is inlined.
    [DllImport("broken-chain", SetLastError = true)]
    private static extern unsafe void call_without_frame(delegate* unmanaged<void> callback);

    [UnmanagedCallersOnly]
    private static void Callback() => Descend(2);

    /// <summary>Allocates below native code that has left each of several wild values in the frame pointer, and its caller's.</summary>
    public static unsafe void UnderBrokenChain()
    {
        long* near = stackalloc long[64];
        for (int i = 0; i < 64; i++)
        {
            near[i] = (long)near + (i * 40 % 512);
        }
        foreach (nint value in new nint[] { 0, 8, -16, (nint)near, (nint)near + 3, (nint)near + 0x1000_0000 })
        {
            call_with_frame_pointer(&Callback, value);
        }
        call_without_frame(&Callback);
    }
}

/// <summary>Its constructor is called by the runtime, and calls a method that has no frame.</summary>
internal static class Outermost
{
    static Outermost()
    {
        for (int i = 0; i < 100; i++)
        {
            Frameless();
        }
    }

    public static void Run()
    {
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Frameless() => Heap.Sink = new short[100_000];
}
