using System.Runtime.CompilerServices;

namespace Shop;

/// <summary>An async endpoint in which one method makes most of the bytes, and is reached in several ways.</summary>
internal static class Invoices
{
    private static object? s_sink;

    public static async Task<int> Total(int lines)
    {
        int sum = await Render(lines, waits: lines % 2 == 0);
        sum += await Render(lines, waits: false);
        sum += await Task.Run(async () => await Render(lines, waits: true));
        return sum + Count(Describe(sum));

        [MethodImpl(MethodImplOptions.NoInlining)]
        static char[] Describe(int sum) => new char[4000 + (sum & 1)];
    }

    // Each line that allocates says what share of the method's bytes it has.
    private static async Task<int> Render(int lines, bool waits)
    {
        if (waits)
        {
            await Task.Yield();
        }
        int sum = Count(new char[5000]); // 10%
        for (int i = 0; i < lines; i++)
        {
            s_sink = new byte[976]; // 10%
            s_sink = new byte[3976]; // 40%
            sum += Count(null);
            s_sink = new object[122]; // 10%
            sum += "a line".PadLeft(1489).Length; // 30%
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Count(char[]? text) => text?.Length ?? (s_sink == null ? 0 : 1);
}
