using System.Runtime;

namespace Workloads;

/// <summary>A no-GC region that lasts from one command to another.</summary>
internal static class Regions
{
    public static void Enter(long bytes)
    {
        if (!GC.TryStartNoGCRegion(bytes) || GCSettings.LatencyMode != GCLatencyMode.NoGCRegion)
        {
            throw new InvalidOperationException("the region did not start");
        }
    }

    /// <summary>Throws if a GC has ended it.</summary>
    public static void Leave() => GC.EndNoGCRegion();
}
