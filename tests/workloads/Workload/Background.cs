namespace Workloads;

/// <summary>Background GCs, with young ones inside them.</summary>
internal static class Background
{
    /// <summary>Starts one after another, with a rest in which there is no GC.</summary>
    public static void Start(int restMs)
    {
        void Run()
        {
            while (true)
            {
                long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
                for (int i = 0; i < 100 && GC.GetGCMemoryInfo(GCKind.Background).Index == before; i++)
                {
                    Thread.Sleep(20);
                    for (int kb = 0; kb < 20_000; kb++)
                    {
                        Heap.Sink = new byte[1000];
                    }
                }
                Thread.Sleep(restMs);
            }
        }
        new Thread(Run) { IsBackground = true }.Start();
    }
}
