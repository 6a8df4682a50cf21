using System.Reflection;

namespace Workloads;

/// <summary>Allocation whose amounts are known.</summary>
internal static class Allocator
{
    private struct Cell<THundreds, TTens, TOnes>;

    private struct D0;
    private struct D1;
    private struct D2;
    private struct D3;
    private struct D4;
    private struct D5;
    private struct D6;
    private struct D7;
    private struct D8;
    private struct D9;

    private const int ArrayOverhead = 24;

    /// <summary>Large objects use up their budget first, so gen0 lives through one full GC after another.</summary>
    public static void LargeAndSmall(int steps)
    {
        Heap.Keep(megabytes: 25);
        for (int step = 0; step < steps; step++)
        {
            for (int i = 0; i < 3; i++)
            {
                Heap.Sink = new byte[1_000_000];
            }
            Heap.Allocate(megabytes: 2);
            Thread.Sleep(5);
        }
    }

    /// <summary>Keeps the last 10 MB, so that each object reaches gen2 and then dies.</summary>
    public static void Ring(int megabytes)
    {
        System.Runtime.GCSettings.LatencyMode = System.Runtime.GCLatencyMode.LowLatency; // which holds off full GCs
        var ring = new byte[10_000][];
        for (int i = 0; i < megabytes * 1000; i++)
        {
            ring[i % ring.Length] = new byte[976];
        }
        Heap.Sink = ring;
    }

    /// <summary>
    /// Repeats one pattern of two to four arrays after another. Each array of each pattern has a type of its own,
    /// whose digits are the pattern's number and the array's. Every other period is a power of two.
    /// </summary>
    public static void Patterns(int seed, int patterns, int megabytes)
    {
        var random = new Random(seed);
        for (int pattern = 0; pattern < patterns; pattern++)
        {
            int period = pattern % 2 == 0 ? 1 << random.Next(8, 17) : 8 * (int)Math.Pow(2, 5 + 8 * random.NextDouble());
            int[] sizes = Split(random, period, parts: random.Next(2, 5));
            Func<int, object>[] makers = sizes.Select((_, slot) => MakerOf(pattern * 10 + slot)).ToArray();
            for (int round = 0; round < megabytes * 1_000_000 / period; round++)
            {
                for (int slot = 0; slot < sizes.Length; slot++)
                {
                    Heap.Sink = makers[slot](sizes[slot] - ArrayOverhead);
                }
            }
            Console.WriteLine($"{{\"type\":\"pattern\",\"number\":{pattern},\"sizes\":[{string.Join(',', sizes)}]}}");
        }
    }

    private static int[] Split(Random random, int bytes, int parts)
    {
        int[] sizes = Enumerable.Repeat(ArrayOverhead, parts).ToArray();
        int left = bytes - sizes.Sum();
        for (int part = 0; part < parts; part++)
        {
            int taken = part == parts - 1 ? left : 8 * random.Next(left / 8);
            sizes[part] += taken;
            left -= taken;
        }
        return sizes;
    }

    private static Func<int, object> MakerOf(int number)
    {
        Type[] digits = $"{number:D3}".Select(digit => typeof(Allocator).GetNestedType($"D{digit}", BindingFlags.NonPublic)!).ToArray();
        return typeof(Allocator).GetMethod(nameof(Make), BindingFlags.NonPublic | BindingFlags.Static)!
            .MakeGenericMethod(typeof(Cell<,,>).MakeGenericType(digits)).CreateDelegate<Func<int, object>>();
    }

    private static T[] Make<T>(int length) => new T[length];
}
