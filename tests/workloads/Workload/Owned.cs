namespace Workloads;

internal sealed class Catalog
{
    public List<byte[]> Drafts { get; } = [new byte[1000]];

    public List<byte[]> Recent { get; } = [new byte[1000]];
}

/// <summary>A catalog that a timer leads to, and that a thread's closure holds as well.</summary>
internal static class Owned
{
    private static WeakReference<Catalog>? s_catalog;

    public static void Start()
    {
        var catalog = new Catalog();
        var expiry = new Timer(_ => { }, new object[] { catalog }, TimeSpan.FromHours(1), Timeout.InfiniteTimeSpan);
        s_catalog = new(catalog);
        new Thread(Hold) { IsBackground = true }.Start(() => (catalog, expiry));
    }

    public static void Grow(int count)
    {
        s_catalog!.TryGetTarget(out Catalog? catalog);
        catalog!.Recent.AddRange(Enumerable.Range(0, count).Select(_ => new byte[1000]));
    }

    private static void Hold(object? closure)
    {
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(closure);
    }
}
