// A Kestrel service on a free loopback port, whose address is its first line of output.
using System.Globalization;
using System.Security.Cryptography;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Xml.Linq;

WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
Shop.Store.AddTo(builder.Services);
WebApplication app = builder.Build();
app.Urls.Add($"{Environment.GetEnvironmentVariable("SCHEME") ?? "http"}://127.0.0.1:0");
app.MapGet("/orders", () => Enumerable.Range(0, 200).Select(id => new { Id = id, Name = $"order {id}", Lines = new int[8] }));
app.MapGet("/reports/{year:int}", async (int year, HttpContext context) =>
{
    await Task.Yield();
    string json = JsonSerializer.Serialize(Enumerable.Range(0, 50).ToDictionary(id => $"item-{id}", id => new[] { id, year }));
    var totals = JsonSerializer.Deserialize<Dictionary<string, int[]>>(json)!
        .GroupBy(item => item.Value[0] % 7, item => Regex.Replace(item.Key, @"\d+", match => $"<{match.Length}>"))
        .OrderByDescending(group => group.Count());
    context.Response.Headers.ETag = Convert.ToHexString(SHA256.HashData(Encoding.UTF8.GetBytes(json)));
    return Results.Text(new XElement("report", totals.Select(group => new XElement("group", string.Join(' ', group)))).ToString());
});
app.MapGet("/failures", () =>
{
    try
    {
        return Results.Ok(int.Parse("many", CultureInfo.InvariantCulture));
    }
    catch (FormatException failure)
    {
        return Results.Problem(failure.ToString());
    }
});
app.MapGet("/counters", () =>
{
    GC.Collect(); // waits for a background GC, and leaves room for what follows without another
    return Workloads.Counters.AsJson();
});
app.MapGet("/invoices", async () => $"{await Shop.Invoices.Total(10)}");
app.MapGet("/malloc", Workloads.MallocInfo.AsJson);
app.MapGet("/work", (Shop.Store store) => store.Work(app.Urls.First()));
app.MapGet("/leak/{kind}", (Shop.Store store, string kind) => store.Leak(kind));
await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();
