using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;
using System.Text.Json;

namespace Workloads;

/// <summary>Statics and nested types that share their names. Each static holds an array of its own size.</summary>
public static class Namesakes
{
    private static readonly List<object> s_kept = new();
    private static readonly ManualResetEventSlim s_filled = new();

    [ThreadStatic]
    private static byte[]? t_scratch;

    /// <summary>Returns the name that the runtime's reflection gives each kept object's type.</summary>
    public static unsafe string Build()
    {
        Order.Cache = new byte[100_000];
        Quote.Cache = new byte[200_000];
        Quote.Pair = (1, new byte[300_000]);
        Pool<char[]>.Items = new byte[400_000];
        Pool<int>.Items = new byte[500_000];
        Pool<string>.Items = new byte[600_000];
        FillThreadStatics();
        new Thread(() =>
        {
            FillThreadStatics();
            GC.KeepAlive(Unfinished.Cache);
        })
        { IsBackground = true }.Start();
        s_filled.Wait();

        s_kept.AddRange(Enumerable.Range(0, 300).Select(_ => new Order.Line()));
        s_kept.AddRange(Enumerable.Range(0, 200).Select(_ => new Quote.Line()));
        s_kept.AddRange([new Pool<int>.Slot<Order.Line>[1, 1], new int*[1], new int?[1], new List<long?>(), (1, "one"), new (int, long)[1], Emit()]);
        s_kept.Add((1, 2, 3, 4, 5, 6, 7, 8L));
        return JsonSerializer.Serialize(new { type = "names", names = s_kept.Select(kept => kept.GetType().ToString()) });
    }

    /// <summary>Loads this assembly again, into a context that can be unloaded.</summary>
    public static void Plug()
    {
        Assembly copy = new AssemblyLoadContext(null, isCollectible: true).LoadFromAssemblyPath(typeof(Order).Assembly.Location);
        Type plugin = copy.GetType(typeof(Plugin).FullName!)!;
        s_kept.Add(Activator.CreateInstance(plugin)!);
    }

    public static string Measure() => $"{{\"type\":\"measured\",\"bytes\":{GC.GetTotalMemory(forceFullCollection: true)}}}";

    private static void FillThreadStatics()
    {
        t_scratch = new byte[700_000];
        Pool<string>.Spare = new byte[800_000];
    }

    private static object Emit()
    {
        TypeBuilder outer = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Made").DefineType("Made.Outer", TypeAttributes.Public);
        TypeBuilder inner = outer.DefineNestedType("Größe", TypeAttributes.NestedPublic);
        outer.CreateType();
        return Activator.CreateInstance(inner.CreateType())!;
    }

    internal static class Order
    {
        internal static byte[]? Cache;

        internal sealed class Line;
    }

    internal static class Quote
    {
        internal static byte[]? Cache;
        internal static (int, byte[]) Pair;

        internal sealed class Line;
    }

    internal static class Pool<T>
    {
        internal static byte[]? Items;

        [ThreadStatic]
        internal static byte[]? Spare;

        internal sealed class Slot<TItem>;
    }

    /// <summary>Its constructor never ends.</summary>
    internal static class Unfinished
    {
        internal static byte[]? Cache;

        static Unfinished()
        {
            Fill();
            s_filled.Set();
            Thread.Sleep(Timeout.Infinite);
        }

        private static void Fill() => Cache = new byte[1_000_000];
    }

    internal sealed class Plugin
    {
        internal static byte[]? Cache;

        public Plugin() => Cache = new byte[900_000];
    }
}
