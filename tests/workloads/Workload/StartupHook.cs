/// <summary>
/// With DOTNET_STARTUP_HOOKS, makes anyone's program print its counters on standard error as it exits. Variables can
/// make it wait for a line of input before Main, or after those counters.
/// </summary>
internal static class StartupHook
{
    public static void Initialize()
    {
        AppDomain.CurrentDomain.ProcessExit += (_, _) =>
        {
            Console.Error.WriteLine(Workloads.Counters.AsJson());
            Hold("WORKLOAD_HOLD_AT_EXIT");
        };
        Hold("WORKLOAD_HOLD_AT_START");
    }

    private static void Hold(string variable)
    {
        if (Environment.GetEnvironmentVariable(variable) != null)
        {
            Console.WriteLine("held");
            Console.ReadLine();
        }
    }
}
