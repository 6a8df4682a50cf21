using System.Runtime.InteropServices;

namespace Workloads;

internal static class Priority
{
    [DllImport("libc", EntryPoint = "setpriority")]
    private static extern int SetPriority(int kind, int thread, int niceness);

    /// <summary>Of this thread and those that it starts, if it has the right. Where the kernel groups tasks by
    /// session, only the group's own counts against other programs.</summary>
    public static void Set(int niceness)
    {
        const string Group = "/proc/self/autogroup";
        if (SetPriority(0, 0, niceness) == 0 && Environment.IsPrivilegedProcess && File.Exists(Group))
        {
            try
            {
                File.AppendAllText(Group, $"{niceness}");
            }
            catch (IOException)
            {
            }
        }
    }
}
