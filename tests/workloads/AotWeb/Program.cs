// A NativeAOT web service, which has the web SDK's EventSourceSupport. It prints its address, and ends with its input.
var builder = WebApplication.CreateEmptyBuilder(new());
builder.WebHost.UseKestrelCore().UseUrls("http://127.0.0.1:0");
var app = builder.Build();
app.Run(context => context.Response.WriteAsync(context.Request.Path == "/counters"
    ? $$"""{"type":"counters","counts":[{{GC.CollectionCount(0)}},{{GC.CollectionCount(1)}},{{GC.CollectionCount(2)}}]}"""
    : new string('x', 20_000)));
await app.StartAsync();
Console.WriteLine(app.Urls.First());
Console.ReadLine();
