using System.Globalization;
using System.Runtime.InteropServices;
using System.Xml.Linq;

namespace Workloads;

/// <summary>What glibc says that malloc holds, which tests compare gctrace's account with.</summary>
public static unsafe class MallocInfo
{
    public static string AsJson()
    {
        byte* text = null;
        nuint size = 0;
        void* stream = open_memstream(&text, &size);
        _ = malloc_info(0, stream);
        _ = fclose(stream);
        XElement info = XElement.Parse(Marshal.PtrToStringUTF8((nint)text)!);
        NativeMemory.Free(text);
        long Size(string element, string type) => long.Parse(
            info.Elements(element).First(line => line.Attribute("type")!.Value == type).Attribute("size")!.Value, CultureInfo.InvariantCulture);
        return $"{{\"type\":\"malloc\",\"free\":{Size("total", "fast") + Size("total", "rest")},\"arenas\":{info.Elements("heap").Count()}," +
            $"\"heaps\":{Size("system", "current")},\"large\":{Size("total", "mmap")}}}";
    }

    [DllImport("libc")]
    private static extern void* open_memstream(byte** text, nuint* size);

    [DllImport("libc")]
    private static extern int malloc_info(int options, void* stream);

    [DllImport("libc")]
    private static extern int fclose(void* stream);
}
