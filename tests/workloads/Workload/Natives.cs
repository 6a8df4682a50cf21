using System.IO.Compression;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>Leaks of native memory. Each method that leaks has another beside it that takes three times as much, and frees it.</summary>
internal static unsafe class Natives
{
    private const int MB = 1_000_000;
    private const MethodImplOptions Frame = MethodImplOptions.NoInlining;
    private static readonly List<object> Kept = new(100_000);
    private static readonly byte[] Noise = Enumerable.Range(0, 20_000).Select(i => (byte)(i * i / 7)).ToArray();
    private static nint _database;
    private static nint _last;

    /// <summary>Leaks that many times.</summary>
    public static void Leak(string kind, int count)
    {
        Func<nint> leak = () => LeakOne(kind);
        for (int i = 0; i < count; i++)
        {
            _last = leak();
            for (int j = 0; j < 3; j++)
            {
                Borrow(kind);
            }
        }
    }

    /// <summary>Calls a function of a native library with up to two numbers, and returns its result.</summary>
    [MethodImpl(Frame)]
    public static string Call(string library, string function, long first, long second)
    {
        long result = ((delegate* unmanaged<long, long, long>)NativeLibrary.GetExport(NativeLibrary.Load(library), function))(first, second);
        return $"{{\"type\":\"result\",\"value\":{result}}}";
    }

    /// <summary>The blocks are freed by a call that passes through no library's imports.</summary>
    public static void FreeDirectly(int count)
    {
        for (int i = 0; i < count; i++)
        {
            free(Marshal.AllocHGlobal(50_000));
        }
    }

    /// <summary>Keeps the last so many blocks, and replaces one each millisecond.</summary>
    public static void WorkingSet(int blocks)
    {
        new Thread(() =>
        {
            var held = new nint[blocks];
            for (int i = 0; ; i = (i + 1) % blocks, Thread.Sleep(1))
            {
                Marshal.FreeHGlobal(held[i]);
                held[i] = Marshal.AllocHGlobal(MB / 10);
            }
        })
        { IsBackground = true }.Start();
    }

    [MethodImpl(Frame)]
    private static nint LeakOne(string kind)
    {
        nint taken = Take(kind, out object? owner);
        if (owner != null)
        {
            Kept.Add(owner);
        }
        return taken;
    }

    [MethodImpl(Frame)]
    private static void Borrow(string kind)
    {
        nint taken = Take(kind, out object? owner);
        (owner as IDisposable)?.Dispose();
        switch (kind)
        {
            case "hglobal": Marshal.FreeHGlobal(taken); break;
            case "nativememory": NativeMemory.Free((void*)taken); break;
            case "sqlite": _ = sqlite3_finalize(taken); break;
            case "mmap": _ = munmap(taken, 65536); break;
        }
    }

    [MethodImpl(Frame)]
    private static nint Take(string kind, out object? owner)
    {
        owner = null;
        switch (kind)
        {
            case "hglobal":
                return Touched(Marshal.AllocHGlobal(8000), 8000);
            case "nativememory":
                return Touched((nint)NativeMemory.AllocZeroed(100, 30), 3000);
            case "mmap":
                return Touched(mmap(0, 65536, 3, 0x22, -1, 0), 65536);
            case "brotli":
                var stream = new BrotliStream(Stream.Null, CompressionLevel.Fastest);
                stream.Write(Noise);
                owner = stream;
                return 0;
            case "openssl":
                owner = new System.Security.Cryptography.AesGcm(Noise.AsSpan(0, 32), 16);
                return 0;
            default:
                if (_database == 0)
                {
                    _ = sqlite3_open(Bytes(":memory:\0"u8), out _database);
                }
                _ = sqlite3_prepare_v2(_database, Bytes("select 1 union all select 2 order by 1\0"u8), -1, out nint statement, 0);
                return statement;
        }
    }

    private static byte* Bytes(ReadOnlySpan<byte> literal) => (byte*)Unsafe.AsPointer(ref MemoryMarshal.GetReference(literal));

    private static nint Touched(nint block, nuint size)
    {
        NativeMemory.Fill((void*)block, size, 1);
        return block;
    }

    [DllImport("libc")]
    private static extern nint mmap(nint address, nuint size, int protection, int flags, int file, long offset);

    [DllImport("libc")]
    private static extern int munmap(nint address, nuint size);

    [DllImport("libc")]
    private static extern void free(nint block);

    [DllImport("libsqlite3.so.0")]
    private static extern int sqlite3_open(byte* path, out nint database);

    [DllImport("libsqlite3.so.0")]
    private static extern int sqlite3_prepare_v2(nint database, byte* text, int size, out nint statement, nint rest);

    [DllImport("libsqlite3.so.0")]
    private static extern int sqlite3_finalize(nint statement);
}
