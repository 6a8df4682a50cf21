namespace Workloads;

/// <summary>Keeps a thread that fills the heap from starving the one that answers commands. A lock could allocate.</summary>
internal static class Turn
{
    private static int s_taken;

    public static void Take()
    {
        while (Interlocked.Exchange(ref s_taken, 1) == 1)
        {
            Thread.Sleep(1);
        }
    }

    public static void End() => Volatile.Write(ref s_taken, 0);
}
