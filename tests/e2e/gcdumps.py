"""What dotnet-gcdump finds in a file, beside what gctrace does."""

import re
from collections import Counter
from pathlib import Path

from harness import Line, dotnet_gcdump, of_type, parse, run, succeed
from oracle import oracle_command


def plain(name: str) -> str:
    """The tools split a type by the size of its objects, and dotnet-gcdump swaps brackets."""
    return re.sub(r" \((Bytes > |Ptrs,|NoPtrs,)[^()]*\)$", "", name).translate(str.maketrans("[]", "<>"))


def by_type(lines: list[Line], figure: str) -> Counter[str]:
    """Without the nodes that have no size, as those that stand for roots have not."""
    sums: Counter[str] = Counter()
    for line in of_type(lines, "heap_type"):
        if line["bytes"] or line.get("tracing_bytes"):
            sums[plain(line["type_name"])] += line[figure] + line.get(f"tracing_{figure}", 0)
    return sums


def assert_agrees_with_report(ours: Path, theirs: Path | None = None) -> None:
    """The report prints no sums of sizes, and leaves out some types. So the table behind it is compared too."""
    text = run(dotnet_gcdump("report", theirs or ours)).stdout
    table = parse(run([*oracle_command("gcdump", theirs or ours), dotnet_gcdump()[1]]).stdout)
    lines = parse(succeed("heap", "--json", ours))
    counts = by_type(lines, "count")
    printed: Counter[str] = Counter()
    for count, name in re.findall(r"^ +[\d,]+ +([\d,]+)  (.*?)(?:  \[.*\])?$", text, re.M):
        printed[plain(name)] += int(count.replace(",", ""))

    assert f"{by_type(lines, 'bytes').total():,}  GC Heap bytes" in text
    assert printed and printed == {name: counts[name] for name in printed}
    assert counts == by_type(table, "count") and by_type(lines, "bytes") == by_type(table, "bytes")
