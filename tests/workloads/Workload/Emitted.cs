using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Workloads;

/// <summary>Code whose identity is known, made in quantity or over and over.</summary>
internal static class Emitted
{
    private static readonly List<Delegate> Kept = new();

    private static class Outer<TOuter>
    {
        public static class Inner
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public static int Pair<TFirst, TSecond>() => Unsafe.SizeOf<TOuter>() + Unsafe.SizeOf<TFirst>() + Unsafe.SizeOf<TSecond>();
        }
    }

    /// <summary>Runs a nested generic method, and prints what reflection says of it.</summary>
    public static void Generic()
    {
        Func<int> call = Outer<double>.Inner.Pair<KeyValuePair<int, ValueTuple<Guid>>, DayOfWeek>;
        call();
        Console.WriteLine(JsonSerializer.Serialize(new
        {
            type = "reflection",
            module = call.Method.Module.FullyQualifiedName,
            token = call.Method.MetadataToken,
            owner = Describe(call.Method.DeclaringType!),
            arguments = call.Method.GetGenericArguments().Select(Describe),
        }));
    }

    private static object Describe(Type type) =>
        new { module = type.Module.FullyQualifiedName, token = type.MetadataToken, arguments = type.GetGenericArguments().Select(Describe) };

    public static void Many(int count) => Keep(count, "Many");

    /// <summary>Methods that take much room in a rundown.</summary>
    public static void LongNames(int count) => Keep(count, new string('x', 4000));

    private static void Keep(int count, string prefix)
    {
        for (int i = 0; i < count; i++)
        {
            var method = new DynamicMethod($"{prefix}{i}", typeof(void), null);
            method.GetILGenerator().Emit(OpCodes.Ret);
            Action call = method.CreateDelegate<Action>();
            call();
            Kept.Add(call);
        }
    }

    /// <summary>In each round a method Make{round} allocates only arrays of Made{round}, and is then unloaded.</summary>
    public static void Passing(int rounds)
    {
        Many(1); // keeps the heap of dynamic code alive, so that its freed blocks are used again
        for (int round = 0; round < rounds; round++)
        {
            RunRound(round);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void RunRound(int round)
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new($"Round{round}"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Round");
        Type made = module.DefineType($"Made{round}", TypeAttributes.Public).CreateType();
        MethodInfo make;
        if (round % 2 == 0)
        {
            var method = new DynamicMethod($"Make{round}", typeof(object), null);
            EmitNewArray(method.GetILGenerator(), made);
            make = method;
        }
        else
        {
            TypeBuilder maker = module.DefineType("Maker", TypeAttributes.Public);
            EmitNewArray(maker.DefineMethod($"Make{round}", MethodAttributes.Public | MethodAttributes.Static, typeof(object), null).GetILGenerator(), made);
            make = maker.CreateType().GetMethod($"Make{round}")!;
        }
        Func<object> call = make.CreateDelegate<Func<object>>();
        for (int i = 0; i < 100; i++)
        {
            GC.KeepAlive(call());
        }
    }

    private static void EmitNewArray(ILGenerator code, Type element)
    {
        code.Emit(OpCodes.Ldc_I4, 1000);
        code.Emit(OpCodes.Newarr, element);
        code.Emit(OpCodes.Ret);
    }
}
