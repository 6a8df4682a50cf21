// A NativeAOT program, which has no profiler interface. It keeps as many megabytes as its argument says.
byte[] kept = new byte[args.Length > 0 ? int.Parse(args[0], System.Globalization.CultureInfo.InvariantCulture) * 1_000_000 : 0];
kept.AsSpan().Fill(1);
Console.WriteLine("ready");
Console.ReadLine();
GC.KeepAlive(kept);
