"""The agent's metrics, against the processes' own counters and under a real Prometheus."""

import fcntl
import json
import os
import re
import signal
import socket
import urllib.error
import urllib.parse

import pytest

from agents import PROMETHEUS, WITH_AND_WITHOUT_MARGINS, Agent, Metrics, fetch
from harness import DOTNET, GC_MODES, GCTRACE, ROOT, Child, eventually, run, workload


def by_generation(counters):
    counts = [*counters["counts"], 0]
    return [counts[index] - counts[index + 1] for index in range(3)]


@WITH_AND_WITHOUT_MARGINS
def test_the_metrics_are_the_processes_own(machine, image, margins):
    early = machine.target(runtime=8)
    before = early.do("collect 1 4")
    agent = Agent(machine)
    targets = [machine.target(9, GC_MODES["workstation"]), machine.pod_container(image, "shop", "orders-1", "app")]
    agent.until_traced(*(target.inner_pid for target in (early, *targets)))
    for work in ("allocate 500", "large 20", "keep 20", "collect 1 5", "collect 2 3"):
        after = [target.do(work) for target in (early, *targets)]

    for target, own, unseen in zip((early, *targets), after, (by_generation(before), [0] * 3, [0] * 3)):
        metrics = agent.until("gc_collections_total", own["counts"][0] - sum(unseen), pid=target.inner_pid)

        def value(name, **labels):
            return metrics.sum(name, pid=target.inner_pid, **labels)

        counted = [value("gc_collections_total", generation=f"gen{index}") for index in range(3)]
        assert [sum(pair) for pair in zip(counted, unseen)] == by_generation(own)
        assert value("gc_unseen_collections_total") == sum(unseen)
        assert value("gc_reason_collections_total") == value("gc_pause_seconds_bucket", le="+Inf") == sum(counted)
        assert value("gc_reason_collections_total", reason="Induced") == 8
        assert value("gc_pause_cause_seconds_total") == pytest.approx(value("gc_pause_seconds_sum"))
        assert value("gc_last_collection_heap_size_bytes") == own["heap"]
        assert value("gc_last_collection_heap_fragmentation_size_bytes") == own["free"]
        assert value("events_lost_total") == 0
        if margins and target is not early:
            margin = 0.02 * own["pause_ns"] + 100_000 * sum(counted)
            assert value("gc_pause_time_seconds_total") * 1e9 == pytest.approx(own["pause_ns"], abs=margin)
            assert value("gc_heap_allocated_bytes_total") == pytest.approx(own["allocated"], rel=0.1)
            assert value("gc_last_collection_memory_committed_size_bytes") == pytest.approx(own["committed"], rel=0.1)
    assert metrics.find("process_info", pod="orders-1")[0].labels == {
        "pid": str(targets[1].inner_pid),
        "process": "Workload",
        "container": "app",
        "pod": "orders-1",
        "namespace": "shop",
        "container_id": targets[1].id,
        "runtime": after[2]["runtime"],
        "gc_mode": "workstation",
    }
    documented = set(re.findall(r"^\| `gctrace_(\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M))
    assert documented == set(re.findall(r"# TYPE gctrace_(\w+)", metrics.text))


def test_prometheus_scrapes_it_and_answers_each_query_of_the_dashboard(machine, image, tmp_path):
    agent = Agent(machine, "--record-over", "1h")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = "127.0.0.1:%d" % free.getsockname()[1]
    job = {"job_name": "gctrace", "honor_labels": True, "static_configs": [{"targets": [agent.url[len("http://") :]]}]}
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "deploy/alerts.yaml")],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    prometheus = Child([PROMETHEUS / "prometheus", *options, f"--web.listen-address={address}"])
    target = machine.pod_container(
        image, "shop", "orders-1", "app", linux={"resources": {"memory": {"limit": 1 << 30}}}
    )
    odd = '/my app/a "b\\c\n{é}\x1b'
    machine.start(["bash", "-c", 'exec -a "$0" "$@"', odd, DOTNET / "single-file/Bundled", "collecting 50", "stdin"])
    target.do("Parts.Freed 100 6000 200 4")
    target.do("churn 1")
    text = agent.until("agent_processes", 2, state="traced").text
    eventually(lambda: "ready to receive" in "".join(prometheus.errors))

    def query(expression):
        answer = json.loads(fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"))
        return [(row["metric"], float(row["value"][1])) for row in answer["data"]["result"] if row["value"][1] != "NaN"]

    for check in (["metrics"], ["rules", "--lint=all", "--lint-fatal", ROOT / "deploy/alerts.yaml"]):
        result = run([PROMETHEUS / "promtool", "check", *check], input=text)
        assert result.returncode == 0, result.stdout + result.stderr
    dashboard = json.loads((ROOT / "deploy/dashboard.json").read_text())
    expressions = [each["expr"] for panel in dashboard["panels"] for each in panel["targets"]]
    expressions += re.findall(
        r"label_values\((.*?), \w+\)", " ".join(v["query"] for v in dashboard["templating"]["list"])
    )
    assert len(expressions) == 25
    for expression in expressions:
        eventually(lambda: query(re.sub(r"\$\w+", ".*", expression.replace("$__rate_interval", "1m"))))
    assert {labels["process"] for labels, _ in query("gctrace_process_info")} == {"Workload", 'a "b\\c\\x0a{é}\\x1b'}
    target.do("calm")
    own = target.do("hold 1800")
    eventually(lambda: query('sum(gctrace_gc_collections_total{pod="orders-1"})') == [({}, own["counts"][0])])
    assert eventually(lambda: query('ALERTS{alertname="DotnetLongPause"}'))[0][0]["pod"] == "orders-1"


def test_the_alerts_on_memory_fire_for_the_part_that_grows(tmp_path):
    def series(name, label, values):
        return {"series": f'gctrace_{name}{{pid="7"{label}}}', "values": values}

    def firing(minutes, alert, *parts):
        samples = [{"labels": f'{{part="{part}"}}' if part else "{}", "value": 1} for part in parts]
        expression = f'count by (part) (ALERTS{{alertname="{alert}", alertstate="firing"}})'
        return {"expr": expression, "eval_time": f"{minutes}m", "exp_samples": samples}

    case = {
        "interval": "1m",
        "input_series": [
            series("memory_limit_bytes", "", "1000+0x500"),
            series("memory_resident_bytes", ', part="malloc_used"', "0+2x500"),
            series("memory_resident_bytes", ', part="gc_objects"', "50+0x500"),
            series("container_memory_bytes", ', use="process"', "50+2x500"),
            series("container_memory_bytes", ', use="page_cache"', "950-2x500"),
        ],
        "promql_expr_test": [
            firing(200, "DotnetMemoryPartGrows"),
            firing(320, "DotnetMemoryPartGrows", "malloc_used"),
            firing(400, "DotnetNearMemoryLimit"),
            firing(440, "DotnetNearMemoryLimit", ""),
        ],
    }
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yaml")], "tests": [case]}))
    result = run([PROMETHEUS / "promtool", "test", "rules", tmp_path / "test.yaml"])

    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_is_about_a_metric_that_exists():
    documented = re.findall(r"^\| `(gctrace_\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M)
    used = re.findall(r"gctrace_\w+", (ROOT / "deploy/alerts.yaml").read_text())

    assert used and {re.sub("_(count|bucket)$", "", name) for name in used} <= set(documented)


def test_processes_that_end_are_forgotten(machine):
    agent = Agent(machine)

    def holdings():
        return len(agent.scrape().samples), agent.descriptors(), agent.map_entries(), agent.children()

    baseline = holdings()
    living = machine.target()
    agent.until_traced(living.inner_pid)
    living.do("collect 0 1")
    assert all(now > before for now, before in zip(holdings()[:3], baseline))
    for lifetime_ms in (0, 5, 10, 20, 30, 50, 80, 130):
        assert machine.run(workload(f"sleep {lifetime_ms}", "collect 0 2", "exit 7")).returncode == 7
    living.signal(signal.SIGKILL)

    eventually(lambda: holdings() == baseline)
    assert agent.scrape().sum("agent_recorder_bytes") == 0


def test_a_process_can_opt_out(machine):
    earlier = machine.target(env={"GCTRACE_OPT_OUT": "1"})
    agent = Agent(machine)
    later = machine.target(env={"GCTRACE_OPT_OUT": "yes"})
    deaf = machine.target(env={"DOTNET_EnableDiagnostics": "0"})
    agent.until("agent_processes", 1, state="untraceable")
    metrics = agent.until("agent_processes", 2, state="opted_out")

    assert not metrics.find("process_info")
    assert eventually(lambda: f"process {deaf.inner_pid} has diagnostics disabled" in agent.log)
    for target in (earlier, later):
        assert "libgctrace" not in open(f"/proc/{target.real_pid}/maps").read()
        assert target.wait() == 0
    eventually(lambda: agent.scrape().sum("agent_processes", state="opted_out") == 0)


def test_a_process_that_was_stopped_is_taken_when_it_runs_again(machine):
    target = machine.target()
    target.signal(signal.SIGSTOP)
    agent = Agent(machine)
    agent.until("agent_processes", 1, state="untraceable")
    target.signal(signal.SIGCONT)
    agent.until_traced(target.inner_pid)

    assert agent.scrape().sum("agent_processes", state="untraceable") == 0 and agent.log.count("is stopped") == 1


def test_neither_an_early_sigusr1_nor_a_sighup_stops_it(machine, tmp_path):
    """Its first line, before the trace has started, waits for room in a pipe that is full."""
    os.mkfifo(tmp_path / "log")
    log = os.open(tmp_path / "log", os.O_RDWR)
    os.write(log, bytes(fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)))
    words = [GCTRACE, "agent", "--listen", 0, "--no-record"]
    agent = machine.start(["sh", "-c", 'echo \'{"type":"up"}\'; exec "$@" 2> "$0"', tmp_path / "log", *words])
    agent.wait_for("up")
    agent.settle()
    eventually(lambda: "pipe_write" in open(f"/proc/{agent.real_pid}/wchan").read())
    agent.signal(signal.SIGUSR1)
    os.read(log, 4096)
    os.set_blocking(log, False)
    with open(log, "rb", buffering=0) as pipe:
        said = []

        def says(words):
            said.append(pipe.read() or b"")
            assert agent.process.poll() is None
            return words in b"".join(said)

        eventually(lambda: says(b"present and future"))
        agent.signal(signal.SIGHUP)
        eventually(lambda: says(b"SIGHUP changes nothing"))
        assert fetch(re.findall(r"serving (\S+)/metrics", b"".join(said).decode())[0] + "/healthz") == "ok\n"


def test_it_says_when_a_processs_gc_events_are_turned_off(machine):
    agent, target = Agent(machine), machine.target()
    agent.until_traced(target.inner_pid)
    machine.must(GCTRACE, "disable", "runtime", "-p", target.inner_pid)
    assert agent.until("agent_processes", 1, state="disabled").sum("agent_processes", state="traced") == 0
    eventually(lambda: f"GC events of process {target.inner_pid} have been turned off" in agent.log)
    machine.must(GCTRACE, "enable", "runtime:gc", "-p", target.inner_pid)

    assert agent.until("agent_processes", 1, state="traced").sum("agent_processes", state="disabled") == 0


def test_a_log_that_nobody_reads_does_not_stall_it(machine, tmp_path):
    os.mkfifo(tmp_path / "log")
    log = os.open(tmp_path / "log", os.O_RDWR)
    fcntl.fcntl(log, fcntl.F_SETPIPE_SZ, 4096)
    words = [GCTRACE, "agent", "--listen", 0, "--record-dir", tmp_path, "--record-over", 0, "--record-interval", 0]
    machine.start(["sh", "-c", 'exec "$@" 2> "$0"', tmp_path / "log", *words])
    url = re.findall(r"serving (\S+)", os.read(log, 200).decode())[0]
    machine.target().do("collecting 50")

    assert eventually(lambda: Metrics(fetch(url)).sum("agent_log_lines_dropped_total") > 3)
    os.close(log)


def test_it_listens_on_loopback_unless_told_otherwise(machine):
    """In a network namespace of its own, so that every address is loopback's."""
    for options, expected in (
        ([], "127.0.0.1:9477"),
        (["--listen", " HTTP://localhost:81/metrics"], "127.0.0.1:81"),
        (["--listen", "82"], "127.0.0.1:82"),
        (["--listen", "0.0.0.0:83"], "0.0.0.0:83"),
        (["--listen", ":84"], r"(\[::\]|0.0.0.0):84"),
    ):
        script = 'ip link set lo up; exec "$@"'
        result = machine.run(
            ["unshare", "-n", "sh", "-c", script, "-", GCTRACE, "agent", "--no-record", "-d", "1ms", *options]
        )
        assert result.returncode == 0 and re.search(f"serving http://{expected}/metrics", result.stderr), result.stderr


def test_the_health_check_and_wrong_calls(machine):
    agent = Agent(machine)
    port = int(agent.url.rpartition(":")[2])
    idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(50)]

    assert fetch(f"{agent.url}/healthz") == "ok\n" and len(idle) == 50
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"{agent.url}/other")
    for options, status, words in (
        (["--listen", port], 1, "Address already in use; choose another"),
        (["--listen", "localhost"], 2, "no port"),
        (["--listen", "70000"], 2, "no port"),
        (["--record-disk", "10"], 2, "1M or more"),
        (["--no-record", "--record-disk", "1Gi"], 2, "one or the other"),
        (["--record-over", "soon"], 2, "--record-over"),
        (["--listen", 0, "--record-dir", "/proc/none"], 1, "cannot write captures in /proc/none"),
    ):
        result = machine.gctrace("agent", *options)
        assert result.returncode == status and words in result.stderr
    agent.child.signal(signal.SIGTERM)
    assert agent.child.wait() == 0
