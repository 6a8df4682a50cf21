"""The account over time, and in each output."""

import pytest
from selenium.webdriver import ActionChains

from accounts import MALLOC, MB, PARTS, assert_adds_up
from agents import Agent
from cgroups import Cgroup
from harness import BUILD, GCTRACE, Child, gctrace, of_type, only, parse, start_target, succeed, workload
from oracle import assert_agrees_with_traceevent


def watch(target, *options):
    trace = Child([GCTRACE, "memory", "--json", "--duration", "1h", "-p", target.pid, *options])
    trace.wait_for("memory")
    return trace


def test_growth_and_the_time_until_the_limit(tmp_path):
    cgroup = Cgroup("memory")
    cgroup.set_memory_limit(1000 << 20)
    target = start_target(prefix=cgroup.prefix())
    trace = watch(target, "-o", tmp_path / "capture")
    target.do("Parts.Malloc 20 8000")
    trace.wait_for("memory", 2)
    target.do("collect 0 2")
    target.do("Parts.Malloc 80 8000")
    target.do("sleep 150")
    lines = trace.interrupt()
    growth, samples = only(lines, "memory_growth"), of_type(lines, "memory")
    held = [sum(sample["container"].values()) - sample["container"]["page_cache"] for sample in samples]

    assert growth["parts"][MALLOC] == pytest.approx(100 * MB, rel=0.03)
    expected_ns = ((1000 << 20) - held[-1]) / (held[-1] - held[0]) * growth["span_ns"]
    assert growth["until_limit_ns"] == pytest.approx(expected_ns, rel=0.001)
    assert only(lines, "finding")["name"] == "native-growth"
    assert parse(succeed("memory", "--json", tmp_path / "capture")) == lines
    assert_agrees_with_traceevent(tmp_path / "capture")
    assert "At this rate the container meets its limit in " in succeed("report", tmp_path / "capture")


def test_the_page_stacks_the_parts_under_the_limit(tmp_path, browser):
    cgroup = Cgroup("memory")
    cgroup.set_memory_limit(400 << 20)
    target = start_target(prefix=cgroup.prefix())
    trace = watch(target, "--html", tmp_path / "page.html")
    for step in ("allocate 30", "collect 2 1", "Parts.Map 150"):
        target.do(step)
    trace.wait_for("memory", len(of_type(trace.lines, "memory")) + 2)
    last = of_type(trace.interrupt(), "memory")[-1]
    browser.get(f"file://{tmp_path}/page.html")
    canvas = browser.find_element("css selector", "[aria-label^=Memory] canvas")
    legends = [legend.text for legend in browser.find_elements("css selector", ".legend")]
    column = """const [canvas, names] = arguments, style = getComputedStyle(canvas), pen = canvas.getContext("2d");
        const pixels = pen.getImageData(canvas.width - 40, 0, 1, canvas.height).data;
        const colors = Array.from({length: canvas.height}, (_, y) =>
            "#" + [0, 1, 2].map(i => pixels[4 * y + i].toString(16).padStart(2, "0")).join(""));
        return names.map(name => style.getPropertyValue("--" + name).trim()).map(
            color => [colors.indexOf(color), colors.filter(other => other === color).length]);"""
    (top, height), (limit, _) = browser.execute_script(column, canvas, ["anonymous", "limit"])
    base = canvas.size["height"] - 20
    browser.execute_script("arguments[0].scrollIntoView()", canvas)
    ActionChains(browser).move_to_element_with_offset(canvas, canvas.size["width"] // 2 - 15, 0).perform()

    assert {"gc_free", MALLOC, "anonymous", "limit"} <= set(legends) and any(name.startswith("gen") for name in legends)
    assert limit < top and height / (base - limit) == pytest.approx(150 * MB / (400 << 20), abs=0.04)
    assert f"anonymous {last['parts']['anonymous'] / MB:.1f} MB" in browser.find_element("css selector", ".tip").text
    assert "The container" in [heading.text for heading in browser.find_elements("tag name", "h2")]


def test_a_command_is_watched_until_it_ends_and_keeps_its_status():
    result = gctrace("memory", "--json", "--", *workload("Parts.Map 60", "sleep 1200", "exit 3"))

    assert result.returncode == 3
    assert of_type(parse(result.stdout), "memory")[-1]["parts"]["anonymous"] > 55 * MB


def test_with_no_target_it_takes_those_that_are_running(machine):
    assert "no .NET process" in machine.gctrace("memory").stderr
    targets = [machine.target(8), machine.target(env={"DOTNET_EnableDiagnostics": "0"})]
    lines = parse(machine.must(GCTRACE, "memory", "--json"))

    assert sorted(line["pid"] for line in of_type(lines, "memory")) == [target.inner_pid for target in targets]


def test_what_is_not_dotnet_is_refused():
    result = gctrace("memory", "-p", Child(["cat"]).pid)

    assert (result.returncode, result.stdout) == (1, "") and "is not a .NET process" in result.stderr


def test_a_files_name_stays_text(tmp_path):
    path = tmp_path / "<b>\x1b[31m"
    path.write_bytes(bytes(2 * MB))
    target = start_target()
    target.do(f"Parts.File {path} 2")
    text = succeed("memory", "-p", target.pid, "--html", tmp_path / "page.html")
    mapping = only(parse(succeed("memory", "--json", "-p", target.pid)), "memory_mapping", kind="files")

    assert mapping["name"] == str(path) and mapping["resident_bytes"] == pytest.approx(2 * MB, abs=8192)
    assert "<b>\\x1b[31m" in text and "/<b>" not in (tmp_path / "page.html").read_text()


def test_the_agent_serves_each_part(machine):
    target = machine.target()
    target.do("Parts.Objects 40")
    agent = Agent(machine)
    metrics = agent.until("memory_resident_bytes", 39 * MB, part="gc_objects", pid=target.inner_pid)

    assert [sample.labels["part"] for sample in metrics.find("memory_resident_bytes")] == PARTS
    assert metrics.sum("container_memory_bytes", use="process") > 40 * MB


def test_libgctrace_offers_it():
    target, embedder = start_target(), Child([BUILD / "tests/embedder"])
    target.do("Parts.Malloc 40 8000")
    for call in (f"pid {target.pid}", "start"):
        embedder.send(call)
    embedder.wait_for("memory")
    target.do("sleep 150")
    embedder.send("finish")
    embedder.wait_for("end")
    memory = of_type(embedder.lines, "memory")[-1]

    assert list(memory["parts"]) == PARTS and 40 * MB < memory["parts"][MALLOC] < 46 * MB
    assert_adds_up(memory, target.pid)
