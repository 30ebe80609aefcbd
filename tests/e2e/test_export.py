# SPDX-License-Identifier: BSD-2-Clause
"""`export` of events that the tests write out. Needs no root."""
import json
import re

import pytest

from harness.process import tool
from harness.written import Node, stack


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def export(accelsnoop, node):
    return lambda form: accelsnoop("export", "--format", form, "-o", "-", node.save()).stdout


def test_folded_stacks_weigh_as_their_counts(node, export):
    node.process(10, 0).error(1).count(2, 999)
    node.process(11, 1).error(1).init(1, 2).exit(3)
    node.process(12, comm="a;b\n").add("hsa.call", 1, function="f", status="HSA_STATUS_ERROR",
                                       stack=[{"address": "0x1", "module": "/lib/libx.so"},
                                              *stack("evil;name\n")])
    assert export("folded").splitlines() == [
        r"a:b\n;evil:name\n;[libx.so];hsa.call:f:HSA_STATUS_ERROR 1",
        "solver;main;exchange;mpi.error:MPI_Send:MPI_ERR_RANK 1001"]


def test_a_count_that_names_its_caller_finds_its_stack(node, export):
    node.process(10).error(1).error(2, 90, stack=stack("other")).count(3, 9, caller="solver.c:90")
    node.process(10).count(4, 5)
    assert export("folded").replace(";mpi.error:MPI_Send:MPI_ERR_RANK", "").splitlines() == \
        ["solver;main;exchange 1", "solver 5", "solver;other 10"]


def test_trace_has_a_track_for_each_rank(node, export):
    node.process(10, 0).add("hsa.call", 2, function="freeze", status="HSA_STATUS_SUCCESS",
                            duration_ns=1500).exit(3)
    node.process(11, 1).error(4)
    node.process(10, 2).error(5)
    events = json.loads(export("trace"))["traceEvents"]
    tracks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    [span] = [e for e in events if e["ph"] == "X"]
    assert (tracks[span["pid"]], span["name"], span["ts"], span["dur"]) == \
        ("rank 0 (solver)", "freeze", 1002e6 - 1.5, 1.5)
    assert [(tracks[e["pid"]], e["ph"], e["ts"], e["args"]["caller"])
            for e in events if e["name"] == "MPI_Send: MPI_ERR_RANK"] == \
        [("rank 1 (solver)", "i", 1004e6, "solver.c:80"),
         ("rank 2 (solver)", "i", 1005e6, "solver.c:80")]


def test_perf_follows_mappings_out_of_order_and_across_pid_reuse(node, accelsnoop, tmp_path):
    def error(at, module):
        node.process(10).error(at, stack=[{"address": "0x7000123", "module": module,
                                           "file_offset": 0x1123}])
    error(2, "/first.so")
    error(1, "/first.so")
    error(3, "/second.so")
    node.process(10).add("hsa.load", 4, jitdump="jit-10.dump")
    run = accelsnoop("export", "--format", "perf", "-o", "out", node.save())
    assert "jit-10.dump is missing or empty" in run.stderr
    script = tool("perf", "script", "-i", tmp_path / "out")
    assert re.findall(r"1123 .*\((.*)\)", script) == ["/first.so", "/first.so", "/second.so"]


@pytest.mark.parametrize("args, status, cause", [
    (["-o", "out"], 2, "needs --format"),
    (["--format", "perf"], 2, "needs -o FILE"),
    (["--format", "svg", "-o", "out"], 2, "use perf, folded or trace"),
    (["--format", "perf", "-o", "-"], 1, "cannot go to a pipe"),
    (["--format", "perf", "-o", "out"], 1, "no event of a process"),
    (["--format", "trace", "-o", "/dev/full"], 1, "No space left"),
    (["--format", "trace", "-o", "no/such/folder"], 1, "cannot write no/such/folder"),
    (["--format", "trace", "-o", "node1/events.jsonl"], 1, "is the recording itself"),
])
def test_a_failure_leaves_files_as_they_were(node, accelsnoop, tmp_path, args, status, cause):
    (tmp_path / "out").write_text("precious")
    [message] = accelsnoop("export", *args, node.save(), status=status).stderr.splitlines()
    assert cause in message
    assert [path.read_text() for path in tmp_path.glob("out*")] == ["precious"]
    assert (node.dir / "events.jsonl").read_text() == node.text()


def test_hosts_share_one_timeline_and_no_pid(accelsnoop, tmp_path):
    nodes = [Node(tmp_path, "young", booted=-5), Node(tmp_path, "old", booted=-90000)]
    nodes[0].process(10, 0).error(2)
    nodes[1].process(10, 1).error(-60).error(2).error(2.5)
    for form in ["trace", "perf"]:
        accelsnoop("export", "--format", form, "-o", form, *(node.save() for node in nodes))
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    tracks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    errors = [(tracks[e["pid"]], e["ts"] / 1e6 - 90000, e["args"].get("pid", e["pid"]))
              for e in events if e.get("cat") == "mpi.error"]
    assert errors == [("rank 0 (solver) on young", 2, 10),
                      *(("rank 1 (solver) on old", at, 10) for at in (-60, 2, 2.5))]
    samples = [line.split() for line in
               tool("perf", "script", "-i", tmp_path / "perf", "-G", "-F", "pid,time").splitlines()]
    assert [float(time[:-1]) - 90000 for _, time in samples] == [-60, 2, 2, 2.5]
    assert len({pid for pid, _ in samples}) == 2
