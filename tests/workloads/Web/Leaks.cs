using System.Buffers;
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using Microsoft.Extensions.Caching.Memory;

#pragma warning disable CA1001 // Not disposing is the point.

namespace Shop;

internal sealed record Order(int Id)
{
    public byte[] Data { get; } = new byte[1000];

    public void OnChanged(object? sender, EventArgs change) => Data[0]++;

    public void OnTick(object? state) => Data[0]++;

    public void OnStop() => Data[0]++;
}

/// <summary>Only its own timer keeps it alive.</summary>
internal sealed class Poller
{
    private readonly Order _order = new(0);
    private readonly Timer _timer;

    public Poller() => _timer = new Timer(Poll, null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));

    private void Poll(object? state) => _order.OnTick(_timer);
}

internal sealed record PinnedBuffer(byte[] Bytes, GCHandle Handle);

internal sealed class Connection
{
    private readonly Order _order = new(0);

    ~Connection()
    {
        Close();
        GC.KeepAlive(_order);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Close()
    {
        while (true)
        {
            Thread.Sleep(Timeout.Infinite);
        }
    }
}

internal sealed class Plugin
{
    private static readonly List<byte[]> s_tables = new();

    public Plugin() => s_tables.Add(new byte[1_000_000]);
}

/// <summary>A singleton with one leak of each kind. A call leaks a megabyte or two.</summary>
internal sealed class Store(IHttpClientFactory clients, IMemoryCache cache, IHostApplicationLifetime lifetime)
{
    private const int Items = 1000;

    private readonly ConcurrentDictionary<int, Order> _orders = new();
    private readonly List<Timer> _timers = new();
    private readonly List<PinnedBuffer> _pinned = new();
    private readonly List<object> _plugins = new();
    private readonly ArrayPool<byte> _pool = ArrayPool<byte>.Create(1 << 16, 1000);
    private readonly CancellationToken _stopping = lifetime.ApplicationStopping;
    private readonly CancellationTokenSource _closing = new();
    private int _calls, _rented;

    private event EventHandler? Changed;

    public static void AddTo(IServiceCollection services) => services.AddHttpClient().AddMemoryCache().AddSingleton<Store>();

    /// <summary>The work of a healthy service: it calls itself, with a timeout, and caches a few results for a moment.</summary>
    public async Task<int> Work(string address)
    {
        using var timeout = CancellationTokenSource.CreateLinkedTokenSource(_stopping);
        timeout.CancelAfter(TimeSpan.FromMinutes(1));
        string orders = await clients.CreateClient().GetStringAsync(address + "/orders", timeout.Token);
        Changed?.Invoke(this, EventArgs.Empty);
        return cache.Set(Random.Shared.Next(8), orders, TimeSpan.FromSeconds(1)).Length;
    }

    public int Leak(string kind)
    {
        int first = ++_calls * Items;
        if (kind == "load-context")
        {
            var context = new AssemblyLoadContext(kind, isCollectible: true);
            _plugins.Add(context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location).CreateInstance(typeof(Plugin).FullName!)!);
            context.Unload();
        }
        else if (kind == "pooled-buffers")
        {
            Enumerable.Range(0, _rented += 100).Select(_ => _pool.Rent(16_000)).ToList().ForEach(buffer => _pool.Return(buffer));
        }
        else
        {
            for (int id = first; id < first + Items; id++)
            {
                LeakOne(kind, new Order(id));
            }
        }
        return _calls;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static PinnedBuffer Pin(byte[] bytes) => new(bytes, GCHandle.Alloc(bytes, GCHandleType.Pinned));

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void LeakOne(string kind, Order order)
    {
        switch (kind)
        {
            case "event-subscribers": Changed += order.OnChanged; break;
            case "cancellation-registrations": _closing.Token.Register(order.OnStop); break;
            case "host-token": _stopping.Register(order.OnStop); break;
            case "timers": _timers.Add(new Timer(order.OnTick, null, TimeSpan.FromHours(1), Timeout.InfiniteTimeSpan)); break;
            case "pollers": GC.KeepAlive(new Poller()); break;
            case "growing-collection": _orders[order.Id] = order; break;
            case "memory-cache": cache.Set(order.Id, order); break;
            case "pinned": _pinned.Add(Pin(new byte[200])); GC.KeepAlive(new byte[3000]); break;
            case "finalizer-queue": GC.KeepAlive(new Connection()); break;
            case "none": break;
            default: throw new ArgumentException(kind);
        }
    }
}
