# SPDX-License-Identifier: BSD-2-Clause
"""The metrics, and the shipped rules and dashboard in a real Prometheus."""
import contextlib
import json
import shutil
import socket
import urllib.parse
import urllib.request

import pytest
import yaml

from harness.gpu import BLAS, BUILT, DEBIAN, answers_in
from harness.mpi import OPENMPI
from harness.namespaces import PidNamespace
from harness.paths import FIXTURES, ROOT
from harness.process import tool

PORT = 9464
A, B = "127.0.0.2", "127.0.0.3"
PROMETHEUS = "127.0.0.1:9090"
PLUGIN = [BUILT / "adump-host", BUILT / "adump_plugin.so"]


def get(url):
    with urllib.request.urlopen(url, timeout=60) as response:
        return response.read().decode()


def query(expression):
    """The values by their labels, or None while Prometheus starts."""
    try:
        answer = get(f"http://{PROMETHEUS}/api/v1/query?query={urllib.parse.quote(expression)}")
    except OSError:
        return None
    return {" ".join(row["metric"].values()): float(row["value"][1])
            for row in json.loads(answer)["data"]["result"]}


def dashboard_queries(node=".+"):
    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    return {panel["title"]: target["expr"].replace("$node", node).replace("$__range", "10m")
            .replace("$__rate_interval", "10m")
            for panel in panels for target in panel.get("targets", [])
            if panel["datasource"]["type"] == "prometheus"}


def test_alert_rules():
    tool("promtool", "test", "rules", FIXTURES / "prometheus/alerts.yml")


def test_panels_count_what_happened_and_nothing_else(tmp_path):
    # The window holds samples 41 to 80.
    nodes = {
        "old": ("500x70 503x20", "1x91", 3),
        "calm": ("500x91", "1x91", 0),
        "newborn": ("_x70 1x20", "1x91", 1),
        "missed-scrape": ("500x39 stale 500x50", "1x39 stale 1x50", 0),
        "error-after-missed-scrape": ("500x39 stale 500x20 502x30", "1x39 stale 1x50", 2),
        "restarted": ("500x50 stale 0x40", "1x50 stale 1x40", 0),
        "reborn": ("1x20 stale _x40 1x30", "1x20 stale 1x70", 1),
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [{
        "interval": "15s",
        "input_series": [{"series": f'accelsnoop_{metric}{{instance="{node}"}}', "values": values}
                         for node, row in nodes.items()
                         for metric, values in zip(["mpi_errors_total", "build_info"], row)],
        "promql_expr_test": [{
            "expr": dashboard_queries()["Errors by node"], "eval_time": "20m",
            "exp_samples": [{"labels": f'{{instance="{node}"}}', "value": row[2]}
                            for node, row in nodes.items()]}]}]}))
    tool("promtool", "test", "rules", tmp_path / "test.yml")


def start_prometheus(spawn, folder):
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"{A}:{PORT}", f"{B}:{PORT}"]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(ROOT / "deploy/prometheus/alerts.yml", folder)
    return spawn("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                 f"--web.listen-address={PROMETHEUS}")


def bucket_of(events):
    """The 95th percentile of a few durations lies in the decade of the longest."""
    longest = max(events.field("duration_ns")) / 1e9
    bounds = [0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 60]
    low, high = next(pair for pair in zip(bounds, bounds[1:]) if longest <= pair[1])
    return pytest.approx((low + high) / 2, abs=(high - low) / 2)


def test_every_panel_over_two_nodes(start_record, spawn, build, cleanup, root, tmp_path,
                                    accelsnoop):
    prometheus = start_prometheus(spawn, tmp_path)
    a, b = (cleanup.enter_context(contextlib.closing(PidNamespace())) for _ in range(2))
    runs = [start_record("-a", "--listen", f"{address}:{PORT}", "--lib",
                         BUILT / "libascend_dump.so", namespace=namespace)
            for address, namespace in [(A, a), (B, b)]]
    storm, lifecycle = (OPENMPI.compile(build, f"mpi/{name}.c") for name in ["storm", "lifecycle"])
    for namespace, job in [(a, [storm, 4000, "return"]), (b, [lifecycle, "bad_send"]),
                           (b, [lifecycle, "abort"])]:
        spawn(*OPENMPI.launch(2, *job), env=OPENMPI.env, namespace=namespace).wait(None)
    gpu = spawn(*DEBIAN.driver("file", BLAS, "freeze", "describe", "keep", "file",
                               BUILT / "blas-gfx90a.co"), namespace=a).wait()
    spawn(*PLUGIN, "AdumpPluginInit", "fault", namespace=b).wait()
    spawn(OPENMPI.compile(build, "mpi/endings.c"), "segv", env=OPENMPI.env, namespace=b).wait(None)

    runs[0].wait_event("process.exit", pid=answers_in(gpu.stdout)[0]["pid"])
    runs[1].wait_event("adump.exception")
    runs[1].wait_event("mpi.error")
    runs[0].wait_while_running(lambda: runs[0].so_far().of("mpi.error").total() == 4001, "errors")
    on_a, on_b = (run.so_far() for run in runs)

    [loaded] = answers_in(gpu.stdout).of("object")
    calls = on_a.of("hsa.call")
    functions = {name: calls.of("hsa.call", function=name) for name in calls.field("function")}
    attached = [e for events in (on_a, on_b) for e in events.of("attach")]
    shown = {}

    def read_panels():
        shown.update({title: query(text) for title, text in dashboard_queries().items()})
        return shown

    def latest(events, name):
        time = events.of("mpi.error", class_=name)[-1]["time"]
        return pytest.approx(float(tool("date", "-d", time, "+%s.%N")) * 1000, abs=1)
    expected = {
        "Collectors up": {"": 2},
        "MPI errors": {"": 4002},
        "Fatal MPI errors": {"": 1},
        "MPI aborts": {"": 1},
        "Failed GPU loads": {"": 1},
        "Device exceptions": {"": 1},
        "Crashes": {"": 1},
        "Out of memory": {"": 0},
        "Python exceptions": {"": 0},
        "GPU faults": {},
        "NCCL warnings": {"": 0},
        "Stalled jobs": {"": 0},
        "Errors by node": {A: 4001, B: 1},
        "Errors by function and class": {"MPI_ERR_RANK MPI_Send": 3002,
                                         "MPI_ERR_TAG MPI_Send": 1000},
        "Latest error of each kind": {f"MPI_ERR_RANK MPI_Send {A}": latest(on_a, "MPI_ERR_RANK"),
                                      f"MPI_ERR_TAG MPI_Send {A}": latest(on_a, "MPI_ERR_TAG"),
                                      f"MPI_ERR_RANK MPI_Send {B}": latest(on_b, "MPI_ERR_RANK")},
        "Code objects loaded": {"": 1},
        "Bytes loaded": {"": loaded["size"]},
        "adump registrations": {"": 2},
        "Load time, 95th percentile": {A: bucket_of(on_a.of("hsa.load")),
                                       B: pytest.approx(float("nan"), nan_ok=True)},
        "Loader calls": {name: len(found) for name, found in functions.items()},
        "Loader latency, 95th percentile": {n: bucket_of(found) for n, found in functions.items()},
        "Lost events": {f"{A} ring": 0, f"{B} ring": 0},
        "Attached libraries": {name: sum(e["runtime"] == name for e in attached)
                               for name in {e["runtime"] for e in attached}},
        "Missing probes": {name: sum(len(e["missing"]) for e in attached if e["runtime"] == name)
                           for name in {e["runtime"] for e in attached}},
        "Versions": {accelsnoop("--version").stdout.split()[1]: 2},
    }
    # Once the values have arrived, or the time is up, the comparison says what differs.
    with contextlib.suppress(AssertionError):
        prometheus.wait_while_running(lambda: read_panels() == expected, "the panels")
    assert shown == expected
    assert query(dashboard_queries(node=B)["MPI errors"]) == {"": 1}
    alerts = {f"MpiFatalError {B}": 1, f"MpiAbort {B}": 1, f"ProcessCrashed {B}": 1,
              f"GpuCodeLoadFailed {A}": 1, f"NpuException {B}": 1}
    prometheus.wait_while_running(lambda: alerts == query(
        'count by (alertname, instance) (ALERTS{alertstate="firing",severity!="info"})'), "alerts")
    tool("promtool", "check", "metrics", input=get(f"http://{A}:{PORT}/metrics"))
    for run in runs:
        run.stop()


def test_slow_and_malformed_clients_delay_nothing(start_record, spawn, cleanup):
    target = spawn(*PLUGIN, "pause", "AdumpPluginInit", "pause")
    target.wait_output("paused")
    run = start_record("-p", target.pid, "--listen", f":{PORT}")
    for request in [b"", b"GET /metr", b"\x00\xff\r\n\r\n", b"GET /" + b"a" * 50000,
                    b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 500] * 4:
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", PORT)))
        client.send(request, socket.MSG_DONTWAIT)
    target.send()
    run.wait_event("adump.register", 2)
    run.wait_while_running(lambda: 'accelsnoop_events_total{type="adump.register"} 2\n' in
                           get(f"http://127.0.0.1:{PORT}/metrics"), "the count")
    with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/metrics") as response:
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    with pytest.raises(OSError, match="404"):
        get(f"http://127.0.0.1:{PORT}/")
    run.stop()


def test_clients_that_never_finish_keep_no_scrape_out(start_record, spawn, cleanup):
    run = start_record("-p", spawn("cat").pid, "--listen", f"0.0.0.0:{PORT}")
    clients = [cleanup.enter_context(socket.create_connection(("127.0.0.2", PORT)))
               for _ in range(200)]
    scrape = spawn("curl", "-s", f"127.0.0.1:{PORT}/metrics")

    def has_ended():
        for client in clients:
            with contextlib.suppress(OSError):
                client.send(b"G")
        return scrape.status is not None
    run.wait_while_running(has_ended, "the scrape")
    assert "accelsnoop_build_info" in scrape.stdout


def test_a_port_in_use(record, cleanup):
    cleanup.enter_context(socket.create_server(("127.0.0.1", PORT)))
    run = record("--listen", PORT, "--", "true", status=125)
    assert "Address already in use" in run.stderr and not run.dir.exists()
