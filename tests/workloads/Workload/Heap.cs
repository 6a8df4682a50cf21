namespace Workloads;

/// <summary>Ways of making the GC work.</summary>
internal static class Heap
{
    private sealed record Node(Node? Next, byte[] Data);

    private static volatile bool s_churning;
    private static Thread? s_churner;
    private static Node? s_kept;

    public static object? Sink { get; set; }

    public static void Allocate(int megabytes)
    {
        for (long i = 0; i < megabytes * 1000L; i++)
        {
            Sink = new byte[976];
        }
    }

    public static void Keep(int megabytes)
    {
        for (long i = 0; i < megabytes * 1000L; i++)
        {
            s_kept = new Node(s_kept, new byte[944]);
        }
    }

    /// <summary>A cache that turns over, with short-lived and large garbage: GCs of every generation and kind.</summary>
    public static void Mixed(int rounds, int threads)
    {
        Thread[] workers = Enumerable.Range(0, threads).Select(seed => new Thread(() => Serve(rounds, seed))).ToArray();
        Array.ForEach(workers, worker => worker.Start());
        Array.ForEach(workers, worker => worker.Join());
    }

    private static void Serve(int rounds, int seed)
    {
        var random = new Random(seed);
        var cache = new Node?[20_000];
        for (int round = 0; round < rounds; round++)
        {
            for (int i = 0; i < 1000; i++)
            {
                Node? chain = null;
                for (int link = 0; link < 10; link++)
                {
                    chain = new Node(chain, new byte[random.Next(16, 100)]);
                }
                cache[random.Next(cache.Length)] = chain;
            }
            Allocate(megabytes: 10);
            Sink = new byte[random.Next(100_000, 2_000_000)];
        }
        Counters.NoteThreadsEnd();
    }

    public static void CollectInBackground() => CollectInBackgroundUntil(_ => true);

    /// <summary>Returns once a background GC has had a foreground GC inside it.</summary>
    public static void CollectInForeground() => CollectInBackgroundUntil(before =>
    {
        int gcs = GC.CollectionCount(0);
        while (GC.CollectionCount(0) == gcs)
        {
            Sink = new byte[50_000];
        }
        return LastBackgroundGC() == before;
    });

    private static void CollectInBackgroundUntil(Func<long, bool> meanwhile)
    {
        // The runtime runs a background GC as a blocking one while gen2 is small, or its thread is not ready.
        Keep(megabytes: 20);
        GC.Collect();
        for (int attempt = 0; attempt < 500; attempt++)
        {
            long before = LastBackgroundGC();
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            bool done = meanwhile(before);
            GC.Collect(); // waits for it
            if (done && LastBackgroundGC() != before)
            {
                return;
            }
        }
        throw new TimeoutException("no background GC ran");
    }

    public static long LastBackgroundGC() => GC.GetGCMemoryInfo(GCKind.Background).Index;

    public static void StartChurn(int sleepMs)
    {
        s_churning = true;
        s_churner = new Thread(() =>
        {
            while (s_churning)
            {
                Allocate(megabytes: 5);
                Thread.Sleep(sleepMs);
            }
        })
        { IsBackground = true };
        s_churner.Start();
    }

    public static void StopChurn()
    {
        s_churning = false;
        s_churner?.Join();
    }

    public static void Demo()
    {
        Mixed(rounds: 100, threads: 2);
        GC.Collect();
    }
}
