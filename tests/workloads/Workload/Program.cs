using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>
/// Carries out its arguments in order, each a command such as "collect 2 10". The command "stdin" goes on with
/// the lines of standard input, and answers each with the runtime's counters.
/// </summary>
internal static class Program
{
    private static readonly List<PosixSignalRegistration> Handlers = new();

    private static void Main(string[] commands)
    {
        foreach (string command in commands)
        {
            Run(command.Split(' '));
        }
    }

    private static void Run(string[] words)
    {
        int Number(int index) => int.Parse(words[index], CultureInfo.InvariantCulture);

        Action action = words[0] switch
        {
            "stdin" => Converse,
            "counters" => () => Console.WriteLine(Counters.AsJson()),
            "nothing" => () => { }
            ,
            "demo" => Heap.Demo,
            "allocate" => () => Heap.Allocate(megabytes: Number(1)),
            "collect" => () => Repeat(Number(2), () => GC.Collect(Number(1))),
            "spaced" => () => Repeat(Number(1), () => { Thread.Sleep(Number(2)); GC.Collect(); }),
            "mixed" => () => Heap.Mixed(rounds: Number(1), threads: Number(2)),
            "large" => () => Repeat(Number(1), () => Heap.Sink = new byte[1_000_000]),
            "keep" => () => Heap.Keep(megabytes: Number(1)),
            "named" => () => Variety.AllocateTypeNamed(words[1]),
            "hold" => () => Holder.CollectWhileHeld(milliseconds: Number(1), generation: words.Length > 2 ? Number(2) : 0),
            "crowd" => () => Holder.CollectWhileCrowdIsHeld(count: Number(1), milliseconds: Number(2)),
            "holder" => () => Console.WriteLine(Holder.CallersAsJson()),
            "holds" => () => Console.WriteLine(Holder.HoldsAsJson()),
            "shapes" => () => Console.WriteLine(Shapes.Known.Build()),
            "fields" => () => Console.WriteLine(Fields.Filled.Build()),
            "grow" => () => Shapes.Known.Grow(entries: Number(1)),
            "objects" => () => Shapes.Known.Many(thousands: Number(1)),
            "pin" => () => Tenants.PinThroughGCs(count: Number(1), gcs: Number(2)),
            "finalize" => () => Tenants.FinalizeSome(Number(1)),
            "keephandles" => () => Tenants.KeepHandles(Number(1)),
            "syncblocks" => () => Tenants.KeepSyncBlocks(Number(1)),
            "collecting" => () => Tenants.CollectForever(sleepMs: Number(1)),
            "leak" => () => Tenants.LeakAmongOthers(rounds: Number(1), kind: words[2]),
            "heartbeat" => Heartbeat.Start,
            "stall" => () => Console.WriteLine(Heartbeat.TakeAsJson()),
            "array" => () => Heap.Sink = Enumerable.Repeat<object>(words, Number(1)).ToArray(),
            "arrays" => () => Heap.Sink = Enumerable.Range(0, Number(1)).Select(_ => Enumerable.Repeat<object>(words, 100_000).ToArray()).ToList(),
            "outermost" => Outermost.Run,
            "untouched" => () => Repeat(Number(1), () => Heap.Sink = GC.AllocateUninitializedArray<byte>(80_000)),
            "shares" => () => Sites.Shares(megabytes: Number(1)),
            "deep" => () => Sites.Timed(depth: Number(1), megabytes: Number(2)),
            "broken" => Sites.UnderBrokenChain,
            "generic" => Emitted.Generic,
            "many" => () => Emitted.Many(Number(1)),
            "passing" => () => Emitted.Passing(rounds: Number(1)),
            "churn" => () => Heap.StartChurn(sleepMs: Number(1)),
            "calm" => Heap.StopChurn,
            "handles" => () => Repeat(Number(1), () => GCHandle.Alloc(words).Free()),
            "pressure" => () => Repeat(Number(1), () => { GC.AddMemoryPressure(1); GC.RemoveMemoryPressure(1); }),
            "throw" => () => Throw(words[1]),
            "native" => () => CallNative(library: words[1], function: words[2], argument: words[3]),
            "hog" => Hog,
            "variety" => Variety.Run,
            "sleep" => () => Thread.Sleep(Number(1)),
            "trap" => () => Trap(Enum.Parse<PosixSignal>(words[1]), exitCode: Number(2)),
            "count" => () => CountSignals(Enum.Parse<PosixSignal>(words[1])),
            "region" => () => { GC.TryStartNoGCRegion(1_000_000); GC.EndNoGCRegion(); }
            ,
            "spawn" => () => Spawn(words[1..]),
            "error" => () => Console.Error.WriteLine(words[1]),
            "exit" => () => Environment.Exit(Number(1)),
            "crash" => () => Environment.FailFast(null),
            _ => () => Call(words),
        };
        action();
    }

    /// <summary>A command such as "Sites.Shares 10" calls that public static method, and prints what it returns.</summary>
    private static void Call(string[] words)
    {
        string[] names = words[0].Split('.');
        MethodInfo method = Type.GetType($"Workloads.{names[0]}")?.GetMethod(names[^1])
            ?? throw new ArgumentException($"unknown command {words[0]}");
        object[] arguments = method.GetParameters()
            .Select((parameter, i) => Convert.ChangeType(words[i + 1], parameter.ParameterType, CultureInfo.InvariantCulture))
            .ToArray();
        if (method.Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null) is object result)
        {
            Console.WriteLine(result);
        }
    }

    private static void Converse()
    {
        while (Console.ReadLine() is string line)
        {
            Turn.Take();
            Run(line.Split(' '));
            Console.WriteLine(Counters.AsJson());
            Turn.End();
        }
    }

    private static void Repeat(int count, Action action)
    {
        for (int i = 0; i < count; i++)
        {
            action();
        }
    }

    private static void Throw(string escapedMessage)
    {
        try
        {
            throw new InvalidOperationException(System.Text.RegularExpressions.Regex.Unescape(escapedMessage));
        }
        catch (InvalidOperationException)
        {
        }
    }

    private static unsafe void CallNative(string library, string function, string argument) =>
        ((delegate* unmanaged<IntPtr, void>)NativeLibrary.GetExport(NativeLibrary.Load(library), function))(
            Marshal.StringToCoTaskMemUTF8(argument));

    /// <summary>Takes native memory, of which the GC knows nothing, until the kernel kills the process.</summary>
    private static unsafe void Hog()
    {
        while (true)
        {
            NativeMemory.Fill(NativeMemory.Alloc(1 << 20), 1 << 20, 1);
        }
    }

    private static void Trap(PosixSignal signal, int exitCode) =>
        Handlers.Add(PosixSignalRegistration.Create(signal, _ => Environment.Exit(exitCode)));

    private static void CountSignals(PosixSignal signal) =>
        Handlers.Add(PosixSignalRegistration.Create(signal, context =>
        {
            context.Cancel = true;
            Console.WriteLine("{\"type\":\"signal\"}");
        }));

    /// <summary>Runs this program as a child, with commands in which underscores stand for spaces.</summary>
    private static void Spawn(string[] commands)
    {
        using Process child = Process.Start(
            Environment.ProcessPath!,
            commands.Select(command => command.Replace('_', ' ')).Prepend(Environment.GetCommandLineArgs()[0]));
        child.WaitForExit();
    }
}
