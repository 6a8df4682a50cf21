namespace Workloads;

/// <summary>A no-GC region with less room than the runtime takes to set up its events.</summary>
internal static class SmallRegion
{
    public static void Enter() => GC.TryStartNoGCRegion(200_000);

    /// <summary>Throws if the region has ended.</summary>
    public static void Leave() => GC.EndNoGCRegion();
}
