using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text.Json;
using System.Text.RegularExpressions;

namespace Workloads.Fields;

internal sealed class Mark<T>;

internal sealed class Zero;

internal sealed class Next<T>;

#pragma warning disable CS0169, CS0649 // Reflection uses the fields.
internal struct Inner<T>
{
    public byte Flag;
    public T Value;
    public object? Tag;
}

internal struct Outer
{
    public Inner<object> First;
    public long Number;
    public object? Middle;
    public DayOfWeek Day;
    public Inner<(int, object)> Last;
    public object? End;
}

internal class Base<T>
{
    private object? _hidden;
    protected T? Generic;
    public int Count;
}

internal class Middle : Base<Inner<object>>
{
    private object? _hidden;

    public object? Property { get; set; }
}

internal sealed class Derived : Middle
{
    public object? Left, Right;
    public long Between;
    public Outer Nested;
    public KeyValuePair<int, object> ByNumber;
    public KeyValuePair<object, int> ByKey;
    public (object, Inner<KeyValuePair<object, object>>, double) Tuple;
    public ValueTask<object> Pending;
}
#pragma warning restore

/// <summary>Fills fields by reflection, each with an object of a type of its own, and says which is where.</summary>
internal static class Filled
{
    private static readonly List<object> s_kept = new();
    private static readonly Dictionary<string, string> s_expected = new();
    private static readonly Random s_random = new(1);

    public static string Build()
    {
        var context = new AssemblyLoadContext("fields", isCollectible: true);
        Type unloadable = context.LoadFromAssemblyPath(typeof(Derived).Assembly.Location).GetType(typeof(Derived).FullName!)!;
        Type[] classes = [typeof(Derived), unloadable, typeof(Base<object>), typeof(Base<Outer>), typeof(Outer)];
        Type[] elements = [typeof(Outer), typeof(KeyValuePair<object, object>), typeof(Inner<long>)];
        s_kept.Add(context);
        foreach (double share in new[] { 1, 0.6, 0.3 })
        {
            s_kept.AddRange(classes.Select(type => Fill(RuntimeHelpers.GetUninitializedObject(type), "", share)));
            foreach (Array array in elements.Select(type => Array.CreateInstance(type, 3)))
            {
                for (int i = 0; i < array.Length; i++)
                {
                    array.SetValue(Fill(array.GetValue(i)!, "[].", share), i);
                }
                s_kept.Add(array);
            }
        }
        return "{\"type\":\"fields\",\"expected\":" + JsonSerializer.Serialize(s_expected) + "}";
    }

    private static object Fill(object holder, string prefix, double share)
    {
        for (Type? type = holder.GetType(); type != null; type = type.BaseType)
        {
            foreach (FieldInfo field in type.GetFields((BindingFlags)(-1) & ~BindingFlags.Static).Where(field => field.DeclaringType == type))
            {
                string name = prefix + Regex.Replace(field.Name, "<(.*)>.*", "$1");
                if (field.FieldType == typeof(object) && s_random.NextDouble() < share)
                {
                    field.SetValue(holder, NewMark(name));
                }
                else if (field.FieldType.IsValueType && !field.FieldType.IsPrimitive)
                {
                    field.SetValue(holder, Fill(field.GetValue(holder)!, name + ".", share));
                }
            }
        }
        return holder;
    }

    private static object NewMark(string field)
    {
        Type digits = typeof(Zero);
        for (int rest = s_expected.Count; rest != 0; rest /= 2)
        {
            digits = (rest % 2 == 0 ? typeof(Next<>) : typeof(Mark<>)).MakeGenericType(digits);
        }
        Type type = typeof(Mark<>).MakeGenericType(digits);
        s_expected.Add(type.ToString(), field);
        return Activator.CreateInstance(type)!;
    }
}
