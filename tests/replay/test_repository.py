"""The manual against the code that it describes, and the check of the folders. UPDATE=1 writes the tables anew."""

import os
import re
import shutil
import subprocess

import pytest

from commands import BUILD, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLE = re.compile(r"(<!-- Made from (\S+) by `make test-replay UPDATE=1`. -->\n)(?:\|.*\n)*")


@pytest.mark.parametrize("page, count", [("json.md", 5), ("findings.md", 1)])
def test_the_manuals_tables_are_as_declared(page, count):
    def made(table):
        return table[1] + subprocess.check_output([BUILD / "tests/manual-tables", table[2]], text=True)

    path = ROOT / "docs" / page
    text, tables = TABLE.subn(made, path.read_text())
    if os.environ.get("UPDATE"):
        path.write_text(text)

    assert tables == count and text == path.read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_and_headings_that_a_page_refers_to_exist(page):
    text = page.read_text()
    paths = re.findall(r"`((?:bpf|deploy|docs|examples|include|scripts|tests|user)/[a-z0-9_./-]*)`", text)

    assert [path for path in paths if not (ROOT / path).exists()] == []
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert target.exists(), file
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings]


@pytest.mark.parametrize(
    "file, text, complaint",
    [
        ("user/clr/new.c", '#include "base/util.h"\n', ""),
        ("user/clr/new.c", '#include "view/fields.h"\n', "user/clr may not use user/view"),
        ("user/run/new.c", '#include "gctrace/control.h"\n', "may see the control protocol"),
        ("user/probe/new.c", '#include "target/proc.h"\n', "may not use user/target"),
        ("user/new/new.c", "\n", "user/new is not in the table"),
        ("user/cli/new.c", "\n" * 1500, "may have 1499"),
        ("tests/unit/new.c", "\n" * 3001, "may have 3000"),
    ],
    ids=["allowed", "upward", "protocol", "probe", "unlisted", "cli", "long"],
)
def test_the_check_of_the_folders_finds_a_planted_fault(tmp_path, file, text, complaint):
    for folder in ("bpf", "docs", "include", "tests", "user", os.path.dirname(file)):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "docs/architecture.md", tmp_path / "docs")
    (tmp_path / file).write_text(text)
    result = subprocess.run([ROOT / "scripts/check-folders", tmp_path], capture_output=True, text=True)

    assert (result.returncode != 0, bool(result.stdout)) == (bool(complaint),) * 2 and complaint in result.stdout
