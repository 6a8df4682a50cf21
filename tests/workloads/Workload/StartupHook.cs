using System.Reflection;

/// <summary>
/// With DOTNET_STARTUP_HOOKS, makes anyone's program print its counters on standard error as it exits. With
/// WORKLOAD_HOLD it waits for a line of input before Main, and after Main it prints them and waits for another.
/// </summary>
internal static class StartupHook
{
    public static void Initialize()
    {
        if (Environment.GetEnvironmentVariable("WORKLOAD_HOLD") != null)
        {
            RunHeld();
        }
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.Error.WriteLine(Workloads.Counters.AsJson());
    }

    /// <summary>Calls Main itself, because by ProcessExit the runtime has closed its diagnostics socket.</summary>
    private static void RunHeld()
    {
        Console.WriteLine("held");
        Console.ReadLine();
        object? status = Assembly.GetEntryAssembly()!.EntryPoint!.Invoke(null, [Environment.GetCommandLineArgs()[1..]]);
        Console.Error.WriteLine(Workloads.Counters.AsJson());
        Console.ReadLine();
        Environment.Exit(status as int? ?? 0);
    }
}
