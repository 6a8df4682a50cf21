using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Workloads;

/// <summary>Calls that the chain of frame pointers does not show, down to an allocation or to a thread that is late.</summary>
public static class Callers
{
    private const MethodImplOptions Optimised = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    private const int HoldMs = 300;

    private static volatile bool s_holds;
    private static volatile bool s_isHeld;
    private static int s_calls;

    [DllImport("libc", EntryPoint = "pthread_mutex_timedlock"), SuppressGCTransition]
    private static extern unsafe int TimedLock(long* mutex, long* deadline);

    /// <summary>Allocates arrays of UInt16 below Small, Smaller, Loop and Outer.</summary>
    public static void Allocate() => Outer();

    /// <summary>
    /// Collects while a thread is held below those, and below a method of that kind: "plain", "dynamic", "emitted",
    /// or "loaded" from bytes into a context that can be unloaded.
    /// </summary>
    public static void Late(string kind)
    {
        Action<Action> through = kind switch
        {
            "plain" => Through,
            "loaded" => new AssemblyLoadContext(kind, isCollectible: true)
                .LoadFromStream(File.OpenRead(Environment.GetCommandLineArgs()[0]))
                .GetType(typeof(Callers).FullName!)!.GetMethod(nameof(Through))!.CreateDelegate<Action<Action>>(),
            _ => Emit(kind).CreateDelegate<Action<Action>>(),
        };
        s_holds = true;
        s_isHeld = false;
        var thread = new Thread(() => through(Outer));
        thread.Start();
        SpinWait.SpinUntil(() => s_isHeld);
        GC.Collect(0);
        thread.Join();
        s_holds = false;
    }

    /// <summary>The same, and then the method is unloaded.</summary>
    public static void LateAndGone(string kind)
    {
        Late(kind);
        for (int i = 0; i < 5; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    /// <summary>Catches what the runtime throws for a null reference in methods that have no frame, and what a parser throws.</summary>
    public static void Catch()
    {
        for (int i = 0; i < 20_000; i++)
        {
            try
            {
                s_calls += i < 10_000 ? int.Parse("many", CultureInfo.InvariantCulture) : Reads(null, i < 15_000);
            }
            catch (SystemException failure)
            {
                Heap.Sink = failure;
            }
        }
    }

    [MethodImpl(Optimised)]
    private static int Reads(int[]? nothing, bool further) => (further ? ReadsAtOnce(nothing) : nothing![0]) + 1;

    [MethodImpl(Optimised)]
    private static int ReadsAtOnce(int[]? nothing) => nothing!.Length;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Through(Action action) => action();

    private static MethodInfo Emit(string name)
    {
        Type[] parameters = [typeof(Action)];
        if (name.StartsWith("dynamic", StringComparison.Ordinal))
        {
            var method = new DynamicMethod(name, typeof(void), parameters);
            EmitCall(method.GetILGenerator());
            return method;
        }
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new(name), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule(name).DefineType("Made.Maker", TypeAttributes.Public);
        EmitCall(type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static, typeof(void), parameters).GetILGenerator());
        return type.CreateType().GetMethod(name)!;
    }

    // The second use of the argument keeps the call from being a tail call.
    private static void EmitCall(ILGenerator code)
    {
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke")!);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Call, typeof(GC).GetMethod("KeepAlive")!);
        code.Emit(OpCodes.Ret);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Outer() => Loop(200_000);

    // It runs long enough to move on to optimised code.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Loop(int rounds)
    {
        for (int left = rounds; left > 0; left--)
        {
            Smaller(left);
        }
    }

    // These two are optimised, and too small to get a frame pointer.
    [MethodImpl(Optimised)]
    private static void Smaller(int left)
    {
        Small(left);
        s_calls += left;
    }

    [MethodImpl(Optimised)]
    private static void Small(int left)
    {
        Bottom(left);
        s_calls++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Bottom(int left)
    {
        if (!s_holds)
        {
            Heap.Sink = new ushort[100];
        }
        else if (left == 1)
        {
            Hold();
        }
    }

    // The runtime cannot stop a thread in such a call, and its signal does not cut the wait short.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static unsafe void Hold()
    {
        long* deadline = stackalloc long[] { 0, 0 };
        long* mutex = stackalloc long[8];
        _ = TimedLock(mutex, deadline);
        long until = DateTimeOffset.UtcNow.ToUnixTimeMilliseconds() + HoldMs;
        (deadline[0], deadline[1]) = (until / 1000, until % 1000 * 1_000_000);
        s_isHeld = true;
        _ = TimedLock(mutex, deadline);
    }
}
