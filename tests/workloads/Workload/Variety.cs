using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Workloads;

/// <summary>A little of everything that the runtime has events for.</summary>
internal static class Variety
{
    private sealed class Finalizable
    {
        ~Finalizable() => Heap.Sink = null;
    }

    public static void Run()
    {
        GCHandle pin = GCHandle.Alloc(new byte[4321], GCHandleType.Pinned);
        Heap.Sink = new Finalizable();
        Heap.Sink = GC.AllocateArray<long>(30_000, pinned: true);
        LoadAndUnload();
        System.Runtime.GCSettings.LargeObjectHeapCompactionMode = System.Runtime.GCLargeObjectHeapCompactionMode.CompactOnce;
        for (int i = 0; i < 4; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        pin.Free();
        Task.Run(() => Heap.Allocate(megabytes: 1)).Wait();
    }

    public static void AllocateTypeNamed(string name)
    {
        Type type = AssemblyBuilder.DefineDynamicAssembly(new("Named"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Named").DefineType(name).CreateType();
        for (int i = 0; i < 200_000; i++)
        {
            Heap.Sink = Activator.CreateInstance(type);
        }
    }

    private static void LoadAndUnload()
    {
        var context = new AssemblyLoadContext("passing", isCollectible: true);
        context.LoadFromAssemblyPath(typeof(Variety).Assembly.Location);
        context.Unload();

        var method = new DynamicMethod("Passing", typeof(void), null);
        method.GetILGenerator().Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()();
    }
}
