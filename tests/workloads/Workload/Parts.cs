using System.IO.MemoryMappedFiles;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>Puts a known amount of resident memory into each part of the account.</summary>
public static unsafe class Parts
{
    private const int MB = 1_000_000;
    private const int Page = 4096;
    private static readonly List<object> Kept = new();

    /// <summary>Gives back all that the GC can, so that a later load stands out.</summary>
    public static void Settle() => GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);

    public static void Objects(int megabytes)
    {
        for (int i = 0; i < megabytes / 2; i++)
        {
            Kept.Add(Filled(MB));
            Kept.Add(Enumerable.Range(0, 100).Select(_ => Filled(MB / 100 - 32)).ToArray());
        }
        Settle();
    }

    /// <summary>Arrays that count as objects, but that no page has been touched of.</summary>
    public static void Untouched(int megabytes)
    {
        Kept.Add(GC.AllocateUninitializedArray<byte>(megabytes * MB));
        GC.Collect();
    }

    /// <summary>Holes between pinned arrays, which no GC can close.</summary>
    public static void Holes(int megabytes)
    {
        LeaveHoles(megabytes);
        GC.Collect();
    }

    public static void Handles(int megabytes)
    {
        // Each takes two words, and a sixteenth of each segment is its header.
        for (long i = 0; i < (long)megabytes * MB / 16 * 15 / 16; i++)
        {
            _ = new System.Runtime.DependentHandle(Kept, Kept);
        }
    }

    public static void Malloc(int megabytes, int blockBytes)
    {
        for (long taken = 0; taken < (long)megabytes * MB; taken += blockBytes + 8)
        {
            Take(blockBytes);
        }
    }

    /// <summary>Takes blocks on that many threads, and frees all but one in each run of that length.</summary>
    public static void Freed(int megabytes, int blockBytes, int run, int threads)
    {
        using var done = new CountdownEvent(threads);
        for (int thread = 0; thread < threads; thread++)
        {
            StartAndStay(() =>
            {
                long count = (long)megabytes * MB / threads / (blockBytes + 8) * run / (run - 1);
                void** last = null;
                for (long i = 0; i < count; i++)
                {
                    void** block = (void**)Take(blockBytes);
                    *block = last;
                    last = block;
                }
                for (long i = 0; last != null; i++)
                {
                    void** block = last;
                    last = (void**)*block;
                    NativeMemory.Free(i % run == 0 ? null : block);
                }
                done.Signal();
            });
        }
        done.Wait();
    }

    public static void LoaderHeap(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            NativeMemory.Fill((void*)RuntimeHelpers.AllocateTypeAssociatedMemory(typeof(Parts), MB), MB, 1);
        }
    }

    public static void Stacks(int megabytes)
    {
        using var done = new CountdownEvent(megabytes / 10);
        for (int i = 0; i < megabytes / 10; i++)
        {
            StartAndStay(() =>
            {
                byte* frame = stackalloc byte[10 * MB];
                NativeMemory.Fill(frame, 10 * MB, 1);
                done.Signal();
            }, stackBytes: 16 << 20);
        }
        done.Wait();
    }

    /// <summary>Reads the array "table" of a native library.</summary>
    public static void Library(string path, int megabytes) =>
        Read((byte*)NativeLibrary.GetExport(NativeLibrary.Load(path), "table"), (long)megabytes * MB);

    public static void File(string path, int megabytes)
    {
        var file = MemoryMappedFile.CreateFromFile(path, FileMode.Open, null, 0, MemoryMappedFileAccess.Read);
        MemoryMappedViewAccessor view = file.CreateViewAccessor(0, (long)megabytes * MB, MemoryMappedFileAccess.Read);
        Kept.Add(view);
        Read((byte*)view.SafeMemoryMappedViewHandle.DangerousGetHandle(), (long)megabytes * MB);
    }

    public static void Map(int megabytes) => NativeMemory.Fill(MapAnonymous((long)megabytes * MB), (nuint)megabytes * MB, 1);

    /// <summary>Memory that is only read is the kernel's page of zeroes.</summary>
    public static void MapZeroes(int megabytes) => Read(MapAnonymous((long)megabytes * MB), (long)megabytes * MB);

    /// <summary>Mappings that do not merge, since a page without access ends each.</summary>
    public static void Mappings(int count, int kilobytesEach)
    {
        for (int i = 0; i < count / 2; i++)
        {
            byte* start = MapAnonymous(kilobytesEach * 1024L + Page);
            NativeMemory.Fill(start, (nuint)kilobytesEach * 1024, 1);
            _ = mprotect(start + kilobytesEach * 1024L, Page, 0);
        }
    }

    /// <summary>Grows until the kernel or the GC ends it, at about that many megabytes a second, or with 0 at once.</summary>
    public static void Grow(string how, int megabytesPerSecond)
    {
        byte[] block = Filled(MB);
        using FileStream? file = how.StartsWith('/') ? new FileStream(how, FileMode.Create) : null;
        Action step = how switch
        {
            "small" => () => Kept.Add(Enumerable.Range(0, 1000).Select(_ => Filled(1000 - 32)).ToArray()),
            "large" => () => Kept.Add(Filled(MB)),
            "malloc" => () => Malloc(1, 8000),
            "map" => () => Map(1),
            _ => () => file!.Write(block),
        };
        for (int megabytes = 1; ; megabytes++)
        {
            step();
            if (megabytesPerSecond > 0 && megabytes % 2 == 0)
            {
                Thread.Sleep(2000 / megabytesPerSecond);
            }
        }
    }

    /// <summary>Fills the heap to its hard limit, and lets go of it all.</summary>
    public static void FillAndRecover(string how)
    {
        try
        {
            Grow(how, 200);
        }
        catch (OutOfMemoryException)
        {
            Kept.Clear();
        }
    }

    public static void GrowInBackground(string how, int megabytesPerSecond) => StartAndStay(() => Grow(how, megabytesPerSecond));

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void LeaveHoles(int megabytes)
    {
        var doomed = new List<byte[]>();
        // Those that are kept are as large as the rest, so that they lie all through each region. The GC gives back a region's free end.
        for (int i = 1; i <= megabytes * 50; i++)
        {
            doomed.Add(GC.AllocateArray<byte>(MB / 50, pinned: true));
            doomed[^1].AsSpan().Fill(1);
            if (i % 50 == 0)
            {
                Kept.Add(GC.AllocateArray<byte>(MB / 50, pinned: true));
            }
        }
        GC.KeepAlive(doomed);
    }

    private static void StartAndStay(Action work, int stackBytes = 0) =>
        new Thread(() => { work(); Thread.Sleep(Timeout.Infinite); }, stackBytes) { IsBackground = true }.Start();

    private static byte[] Filled(int bytes)
    {
        byte[] array = new byte[bytes];
        array.AsSpan().Fill(1);
        return array;
    }

    private static void* Take(int bytes)
    {
        void* block = NativeMemory.Alloc((nuint)bytes);
        NativeMemory.Fill(block, (nuint)bytes, 1);
        return block;
    }

    private static void Read(byte* start, long bytes)
    {
        for (long offset = 0; offset < bytes; offset += Page)
        {
            Volatile.Read(ref start[offset]);
        }
    }

    private static byte* MapAnonymous(long bytes) => mmap(null, (nuint)bytes, protection: 3, flags: 0x22, -1, 0);

    [DllImport("libc")]
    private static extern byte* mmap(void* address, nuint length, int protection, int flags, int fd, long offset);

    [DllImport("libc")]
    private static extern int mprotect(void* address, nuint length, int protection);
}
