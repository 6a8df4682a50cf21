// A NativeAOT program, which gctrace must recognise and refuse.
Console.WriteLine("ready");
Console.ReadLine();
