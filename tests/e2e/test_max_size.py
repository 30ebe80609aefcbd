# SPDX-License-Identifier: BSD-2-Clause
"""What `--max-size` gives up, in which order, and that it says so."""
import collections
import contextlib
import json

import pytest

from harness.gpu import BLAS, DEBIAN, answers_in
from harness.paths import FIXTURES
from harness.process import tool, wait_until
from harness.written import Node

MIB = 1 << 20


def bytes_in(folder):
    total = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def removed(events):
    counts = collections.Counter()
    for loss in events.of("lost", where="rotation"):
        counts[loss["removed"]] += loss["count"]
    return counts


@pytest.fixture(scope="module")
def code(scratch):
    """code(KIB, NUMBER) is a code object of that size, whose bytes no other has."""
    def make(kib, number=0):
        plain, path = scratch / f"sized{kib}.co", scratch / f"sized{kib}-{number}.co"
        if not plain.exists():
            tool(FIXTURES / "kernels/many.sh", plain, 8, kib * 1024 // 8)
        path.write_bytes(plain.read_bytes() + number.to_bytes(8, "little"))
        return path
    return make


def test_a_failure_outlasts_successful_calls(record, emitter, accelsnoop, tmp_path):
    node = Node(tmp_path)
    node.process(10, 0, "j").init(1, 1).error(2, fatal=True).exit(3, 6)
    run = record("--append", "--max-size", "1M", "--stacks", "none", "-q", "--",
                 *emitter("burst=20000"), output=node.save())
    assert bytes_in(run.dir) <= MIB and run.events.of("mpi.error")
    assert removed(run.events) == {"routine": 20000 - len(run.events.of("adump.register"))}

    # Other events go next, and a flood of failures counts among them.
    node.lines.clear()
    for _ in range(5000):
        node.process(11).add("hsa.call", 4, function="f", status="HSA_STATUS_ERROR")
    (run.dir / "events.9000.jsonl").write_text(node.text())
    run = record("--append", "--max-size", "1M", "--", "true", output=run.dir)
    assert bytes_in(run.dir) <= MIB and removed(run.events)["failures"] > 3000
    report = json.loads(accelsnoop("report", "--json", run.dir).stdout)
    assert report["jobs"][0]["verdict"]["caller"] == "solver.c:80" and not report["complete"]
    assert "--max-size removed successful calls" in accelsnoop("report", run.dir).stdout


def test_thinned_parts_do_not_pile_up(record, tmp_path):
    node = Node(tmp_path)
    node.save()
    for number in range(1, 201):
        error = Node(tmp_path)
        error.process(number).error(number)
        (node.dir / f"events.{number}.jsonl").write_text(json.dumps(error.lines[1]) + "\n")
    run = record("--append", "--max-size", "1M", "--", "true", output=node.dir)
    assert run.events.of("mpi.error").field("pid") == list(range(1, 201))
    assert len(list(run.dir.iterdir())) < 10


def test_loads_that_are_never_frozen_count(spawn_record, code):
    steps = [word for number in range(12) for word in ("memory", code(1024, number), "keep")]
    run = spawn_record("--max-size", "8M", "--", *DEBIAN.driver(*steps, "pause"))
    run.wait_event("hsa.call", 12, function="hsa_executable_load_agent_code_object")
    assert MIB < bytes_in(run.dir) <= 8 * MIB
    run.wait()


def test_an_object_that_cannot_fit_pushes_nothing_out(record, code):
    run = record("--max-size", "2M", "--",
                 *DEBIAN.driver("file", BLAS, "freeze", "keep", "file", code(3072), "freeze"))
    assert "--max-size" in run.events.one("lost")["message"]
    assert [path.read_bytes() for path in (run.dir / "objects").iterdir()] == [BLAS.read_bytes()]


def test_objects_in_use_outlast_jitdumps_and_those_of_the_dead(start_record, paused, spawn, code,
                                                               pid_namespace, accelsnoop):
    run = start_record("-a", "--max-size", "8M", namespace=pid_namespace)
    living = paused(*DEBIAN.driver("file", BLAS, "freeze", "pause"), namespace=pid_namespace)
    for number in range(1, 9):
        spawn(*DEBIAN.driver("file", code(1024, number), "freeze"), namespace=pid_namespace).wait()
        run.wait_event("process.exit", number)
        wait_until(lambda: bytes_in(run.dir) <= 8 * MIB, "the folder to fit")
    events = run.stop().events
    assert removed(events)["jitdumps"] >= 8 and 0 < removed(events)["objects"] < 4
    kernel = events.one("hsa.kernel", name="saxpy", pid=answers_in(living.stdout)[0]["pid"])
    assert "blas.cl:" in accelsnoop("resolve", run.dir, kernel["address"]).stdout
