/// <summary>With DOTNET_STARTUP_HOOKS, makes anyone's program print its counters on standard error as it exits.</summary>
internal static class StartupHook
{
    public static void Initialize() => AppDomain.CurrentDomain.ProcessExit += (_, _) =>
        Console.Error.WriteLine(Workloads.Counters.AsJson());
}
