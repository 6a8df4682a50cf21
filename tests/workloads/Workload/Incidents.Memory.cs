using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>The incidents in which memory is high.</summary>
public static unsafe partial class Incidents
{
    private static int s_failures;

    private sealed class Session(int closingMs) : IDisposable
    {
        private readonly byte[] _buffer = new byte[1000];

        ~Session() => Thread.Sleep(closingMs + _buffer[0]);

        public void Dispose() => GC.SuppressFinalize(this);
    }

    public static Action MallocLeak() => () =>
    {
        Repeat(20, ReadFrame);
        Garbage(1000);
    };

    public static Action MappingLeak() => () =>
    {
        Parts.Mappings(s_mended ? 0 : 2, 200);
        Garbage(1000);
    };

    public static Action FreedArenas()
    {
        Parts.Freed(200, 6000, 200, 4);
        return () => Garbage(1000);
    }

    /// <summary>Nothing is alive. It has been through any budget for gen0 that the tests set.</summary>
    public static Action OnlyGarbage()
    {
        Garbage(600_000);
        return () => Garbage(4000);
    }

    /// <summary>Each GC finds the last 8 MB alive.</summary>
    public static Action RecentBuffers()
    {
        var recent = new Queue<byte[]>();
        Action step = () =>
        {
            Repeat(40, () => recent.Enqueue(new byte[50_000]));
            Repeat(recent.Count - 160, () => recent.Dequeue());
        };
        Repeat(300, step);
        return step;
    }

    /// <summary>A batch took much memory, one full GC has found it dead, and little has happened since.</summary>
    public static Action AfterPeak()
    {
        Repeat(300_000, () => s_kept.Add(Written(976)));
        s_kept.Clear();
        GC.Collect(2, s_mended ? GCCollectionMode.Aggressive : GCCollectionMode.Forced, blocking: true, compacting: true);
        return () => Garbage(20);
    }

    /// <summary>Buffers of growing sizes pass among large arrays that stay, and leave holes too small for the next.</summary>
    public static Action LargeHoles()
    {
        var passing = new List<byte[]>();
        for (int i = 0; i < 150; i++)
        {
            passing.Add(Written(MB));
            s_kept.Add(Written(90_000));
        }
        passing.Clear();
        Repeat(300, () => Heap.Sink = Written(2 * MB));
        int step = 0;
        return () =>
        {
            Garbage(1000);
            Heap.Sink = ++step % 10 == 0 ? Written(2 * MB) : null;
        };
    }

    public static Action PinnedHeapHoles()
    {
        Repeat(s_mended ? 150 : 0, () => s_kept.Add(GC.AllocateArray<byte>(MB / 50, pinned: true)));
        Parts.Holes(s_mended ? 0 : 150);
        return () => Garbage(1000);
    }

    /// <summary>Each step pins a few new buffers, as for a read that takes a while.</summary>
    public static Action PinnedBuffers()
    {
        var pins = new Queue<GCHandle>();
        return () => Repeat(20, () =>
        {
            if (s_mended)
            {
                Heap.Sink = GC.AllocateArray<byte>(100, pinned: true);
            }
            else
            {
                pins.Enqueue(PinBuffer());
            }
            if (pins.Count > 2000)
            {
                pins.Dequeue().Free();
            }
            Garbage(40);
        });
    }

    public static Action StuckFinalizer() => OpenSessions(Timeout.Infinite);

    public static Action SlowFinalizer() => OpenSessions(1);

    public static Action QuickFinalizer() => OpenSessions(0);

    public static Action GrowingCache()
    {
        int step = 0;
        return () =>
        {
            Repeat(100, Remember);
            if (s_mended && s_kept.Count > 5000)
            {
                s_kept.RemoveRange(0, 100);
            }
            Garbage(2000);
            if (++step % 40 == 0)
            {
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            }
        };
    }

    /// <summary>It needs 90 MB of objects, and drops some whenever there is no room for them.</summary>
    public static Action FullHeap()
    {
        int beginner = Environment.CurrentManagedThreadId;
        var roomForCommands = new byte[1000][];
        return () =>
        {
            bool inBackground = Environment.CurrentManagedThreadId != beginner;
            if (inBackground)
            {
                Turn.Take();
            }
            try
            {
                for (int i = 0; i < roomForCommands.Length; i++)
                {
                    roomForCommands[i] = new byte[976];
                }
                Repeat(s_kept.Count < 90_000 ? 5000 : 0, Remember);
                Garbage(2000);
            }
            catch (OutOfMemoryException)
            {
                s_kept.RemoveRange(0, 10_000);
                s_failures++;
            }
            Array.Clear(roomForCommands);
            if (inBackground)
            {
                Turn.End();
            }
        };
    }

    public static string Failures() => $"{{\"type\":\"failures\",\"count\":{s_failures}}}";

    public static Action HoldsMalloc()
    {
        Parts.Malloc(150, 8000);
        return () => Garbage(100);
    }

    public static Action ManyMappings()
    {
        Parts.Mappings(int.Parse(File.ReadAllText("/proc/sys/vm/max_map_count"), provider: null) / 100 * (s_mended ? 40 : 85), 4);
        return () => Garbage(1000);
    }

    private static Action OpenSessions(int closingMs) => () =>
    {
        Repeat(200, () => OpenSession(closingMs));
        Garbage(4000);
    };

    [MethodImpl(OwnFrame)]
    private static void OpenSession(int closingMs)
    {
        var session = new Session(closingMs);
        if (s_mended)
        {
            session.Dispose();
        }
    }

    [MethodImpl(OwnFrame)]
    private static void ReadFrame()
    {
        void* frame = NativeMemory.Alloc(10_000);
        NativeMemory.Fill(frame, 10_000, 1);
        NativeMemory.Free(s_mended ? frame : null);
    }

    [MethodImpl(OwnFrame)]
    private static GCHandle PinBuffer() => GCHandle.Alloc(new byte[100], GCHandleType.Pinned);

    [MethodImpl(OwnFrame)]
    private static void Remember() => s_kept.Add(new byte[976]);
}
