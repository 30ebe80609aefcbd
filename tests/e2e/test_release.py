# SPDX-License-Identifier: BSD-2-Clause
"""
What was written against version 0.1.0 keeps working, and its recordings open whole.

That version made fixtures/release-0.1/recording, and printed what is in expected/ beside it.
Never write those files again with a later build.
"""
import json
import re
import shlex
import shutil

import pytest

from harness import events
from harness.gpu import BLAS, DEBIAN
from harness.paths import FIXTURES
from harness.process import tool

RELEASE = FIXTURES / "release-0.1"
INTERFACE = json.loads((RELEASE / "interface.json").read_text())


def expected(name):
    return (RELEASE / "expected" / name).read_text()


def objects(lines):
    return [json.loads(line) for line in lines.splitlines()]


def narrowed(new, old):
    """`new` without the keys that later versions have added."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: narrowed(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(narrowed, new, old))
    return new


@pytest.fixture(autouse=True)
def recording(tmp_path):
    return shutil.copytree(RELEASE / "recording", tmp_path / "recording")


def test_its_events_fit_the_schema(recording):
    kinds = events.parse(events.read_folder(recording)).field("type")
    assert {"mpi.error", "hsa.kernel", "adump.register"} <= set(kinds)


def test_report(accelsnoop):
    run, old = accelsnoop("report", "--json", "recording"), json.loads(expected("report.json"))
    # That version's load times were wrong: they left out the freeze.
    hsa = old["hsa"]
    [freeze] = [row for row in hsa["functions"] if row["function"] == "hsa_executable_freeze"]
    hsa["load_ns"] += freeze["total_ns"]
    for row in hsa["largest_objects"] + hsa["slowest_objects"]:
        row["total_ns"] = row["max_ns"] = hsa["load_ns"]
    assert (narrowed(json.loads(run.stdout), old), run.stderr) == (old, "")
    text = accelsnoop("report", "recording").stdout
    assert all(fact in text for fact in ["solver.c:20", "gfx90a", "OUTPUT_TENSOR"])


def test_resolve(accelsnoop):
    old = objects(expected("resolve.jsonl"))
    run = accelsnoop("resolve", "recording", "--json", *(answer["address"] for answer in old))
    assert (narrowed(objects(run.stdout), old), run.stderr) == (old, "")


def test_export(accelsnoop, tmp_path):
    for form in ["folded", "trace", "perf"]:
        assert "warning" not in accelsnoop("export", "-f", form, "-o", form, "recording").stderr
    assert (tmp_path / "folded").read_text() == expected("export.folded")
    old = objects(expected("trace.jsonl"))
    assert narrowed(json.loads((tmp_path / "trace").read_text())["traceEvents"], old) == old
    assert tool("perf", "script", "-i", tmp_path / "perf", "--ns", "-G",
                "-F", "comm,pid,tid,time,period,event") == expected("perf.txt")
    tool("perf", "inject", "--jit", "-i", "perf", "-o", "jit", cwd=tmp_path, env={"HOME": tmp_path})
    assert " fill+0x0 " in tool("perf", "script", "-i", tmp_path / "jit")


def test_append(record, accelsnoop, recording):
    record("--append", "--", *DEBIAN.driver("file", BLAS, "freeze"), output=recording)
    for file in filter(lambda path: path.is_file(), (RELEASE / "recording").rglob("*")):
        now = recording / file.relative_to(RELEASE / "recording")
        assert now.read_bytes().startswith(file.read_bytes())
    report = json.loads(accelsnoop("report", "--json", recording).stdout)
    old = json.loads(expected("report.json"))
    assert narrowed(report["jobs"], old["jobs"]) == old["jobs"]
    assert (report["totals"]["end"], report["hsa"]["loads"], report["bad_lines"]) == (2, 2, 0)


@pytest.mark.parametrize("command", INTERFACE["options"])
def test_options(accelsnoop, command):
    for option in INTERFACE["options"][command]:
        assert "Usage:" in accelsnoop(command, *option.split(), "--help").stdout
    accelsnoop(command, "--no-such-option", "--help", status=2)


@pytest.mark.parametrize("status, line", INTERFACE["exit_codes"])
def test_exit_codes(accelsnoop, request, status, line):
    if line.startswith("record"):
        request.getfixturevalue("root")
    accelsnoop(*shlex.split(line), status=status)


def test_metrics(record):
    page = record("--listen", 9464, "--", "curl", "-s", "127.0.0.1:9464/metrics").stdout
    served = dict(re.findall(r"^# TYPE accelsnoop_(\w+) (\w+)", page, re.M))
    assert narrowed(served, INTERFACE["metrics"]) == INTERFACE["metrics"]
