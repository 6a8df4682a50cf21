using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>A heap in which nearly every object has a path of its own, through very many types with long names.</summary>
internal static class Tangle
{
    private static Knot? s_top;

    private class Knot
    {
        public Knot? Left, Right;
    }

    private sealed class Knot<TFirst, TSecond, TThird> : Knot;

    public static void Build(int typeCount, int objectCount)
    {
        Type[] parts = typeof(object).Assembly.GetExportedTypes()
            .Where(type => type.IsClass && !type.IsGenericType && !type.IsAbstract).Take(100).ToArray();
        Type[] types = Enumerable.Range(0, typeCount)
            .Select(i => typeof(Knot<,,>).MakeGenericType(parts[i % 100], parts[i / 100 % 100], parts[i / 10_000])).ToArray();
        var random = new Random(1);
        var knots = new Knot[objectCount];
        for (int i = objectCount - 1; i >= 0; i--)
        {
            knots[i] = (Knot)RuntimeHelpers.GetUninitializedObject(types[random.Next(typeCount)]);
            knots[i].Left = knots.ElementAtOrDefault(2 * i + 1);
            knots[i].Right = knots.ElementAtOrDefault(2 * i + 2);
        }
        s_top = knots[0];
        Array.Clear(knots);
        GC.KeepAlive(s_top);
    }
}
