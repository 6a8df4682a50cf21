"""Programs that were not written for gctrace, against their own counters."""


from harness import (
    DOTNET,
    GC_MODES,
    SDK,
    WORKLOAD,
    collection_counts,
    compiler,
    counted_between,
    dotnet,
    gctrace,
    load_until,
    of_type,
    only,
    parse,
    start_trace,
    start_web,
    web_counters,
)


def assert_traced_whole(command):
    # The runtime counts a background GC from its start, and the program may exit before its end.
    result = gctrace(
        "run", "--json", "--", *command, env={"DOTNET_STARTUP_HOOKS": str(WORKLOAD), "DOTNET_gcConcurrent": "0"}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    lines, counters = parse(result.stdout), only(parse(result.stderr), "counters")

    assert counters["counts"][0] > 2 and collection_counts(of_type(lines, "gc")) == counters["counts"]
    assert only(lines, "summary", pid=counters["pid"])["complete"]
    return result


def test_the_csharp_compiler(tmp_path):
    assert_traced_whole(compiler(tmp_path))
    assert (tmp_path / "big.dll").exists()


def test_powershell():
    script = "(1..100000 | ForEach-Object { 'x' * ($_ % 50) } | Measure-Object).Count"
    result = assert_traced_whole(
        [
            "env",
            "POWERSHELL_TELEMETRY_OPTOUT=1",
            "POWERSHELL_UPDATECHECK=Off",
            dotnet(),
            DOTNET / "tools/powershell/pwsh.dll",
            "-NoProfile",
            "-Command",
            script,
        ]
    )
    assert "100000" in result.stdout.splitlines()


def test_kestrel_under_load():
    service, address = start_web(env=GC_MODES["datas"])
    before = web_counters(address)
    trace = start_trace(service)
    load_until(address + "/orders", lambda: len(of_type(trace.lines, "gc")) > 5)
    after = web_counters(address)
    lines = trace.interrupt()

    assert collection_counts(of_type(lines, "gc")) == counted_between(before, after)


def test_dotnet_run_is_followed_into_the_application(tmp_path):
    (tmp_path / "app.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType><UseAppHost>false</UseAppHost>'
        "<TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>"
        "<NuGetAudit>false</NuGetAudit></PropertyGroup></Project>"
    )
    (tmp_path / "app.cs").write_text(
        "for (int i = 0; i < 7; i++) System.GC.Collect(); System.Console.WriteLine(System.Environment.ProcessId);"
    )
    result = gctrace(
        "run", "--json", "--log", tmp_path / "log", "--", SDK, "run", "--disable-build-servers", cwd=tmp_path
    )
    lines = parse((tmp_path / "log").read_text())

    assert result.returncode == 0, result.stdout + result.stderr
    assert only(lines, "summary", pid=int(result.stdout.split()[-1]))["gen2"] == 7
    assert len(of_type(lines, "summary")) == len(of_type(lines, "process")) > 1
