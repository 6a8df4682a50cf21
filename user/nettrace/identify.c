#include "nettrace/identify.h"

#include <ctype.h>
#include <string.h>

#include "base/util.h"
#include "nettrace/format.h"

#define KIND(offset, magic, words)              \
    {                                           \
        offset, magic, sizeof(magic) - 1, words \
    }
#define INSTEAD "; gctrace reads the .nettrace files of `gctrace run -o` and `dotnet-trace collect`"

static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    const char *words;
} kinds[] = {
    KIND(0, "PK", "a zip archive: unpack it, or run `unzip -p FILE '*.nettrace' | gctrace report -`"),
    KIND(0, "\x1f\x8b", "compressed with gzip: unpack it, or run `zcat FILE | gctrace report -`"),
    KIND(0, "\x28\xb5\x2f\xfd", "compressed with zstd: unpack it, or run `zstdcat FILE | gctrace report -`"),
    KIND(1, "7zXZ", "compressed with xz: unpack it, or run `xzcat FILE | gctrace report -`"),
    KIND(0, "BZh", "compressed with bzip2: unpack it, or run `bzcat FILE | gctrace report -`"),
    KIND(0, "7z\xbc\xaf", "a 7-Zip archive: unpack it first"),
    KIND(4, SERIALIZER_NAME,
         "a .gcdump, .etlx or old .netperf file: `gctrace heap FILE` reads a .gcdump, though not from a "
         "pipe" INSTEAD),
    KIND(0, "\177ELF", "a program or a core dump" INSTEAD),
    KIND(0, "MDMP", "a memory dump" INSTEAD),
    KIND(0, "MZ", "a program or an assembly" INSTEAD),
    KIND(0, "PERFILE", "a perf.data file" INSTEAD),
    KIND(0, "\xff\xfeN\0e\0t\0",
         "a trace that was turned into UTF-16 text, as by PowerShell's `>`: copy it again as bytes"),
    KIND(0, "{", "JSON, such as a converted trace or the output of --json" INSTEAD),
    KIND(0, "[", "JSON, such as a converted trace or the output of --json" INSTEAD),
};

const char *identify_foreign(const uint8_t *start, size_t size)
{
    size_t printable = 0;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (size >= kinds[i].offset + kinds[i].size &&
            !memcmp(start + kinds[i].offset, kinds[i].magic, kinds[i].size))
            return kinds[i].words;
    while (printable < size && (isprint(start[printable]) || isspace(start[printable])))
        printable++;
    return printable == size ? "text, not a trace" INSTEAD
                             : "not a nettrace file (if it is an .etl, open it in PerfView)" INSTEAD;
}
