// A Kestrel service on a free loopback port, whose address is its first line of output.
WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
WebApplication app = builder.Build();
app.Urls.Add("http://127.0.0.1:0");
app.MapGet("/orders", () => Enumerable.Range(0, 200).Select(id => new { Id = id, Name = $"order {id}", Lines = new int[8] }));
app.MapGet("/counters", () =>
{
    GC.Collect(); // waits for a background GC, and leaves room for what follows without another
    return Workloads.Counters.AsJson();
});
await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();
