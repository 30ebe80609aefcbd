# SPDX-License-Identifier: BSD-2-Clause
"""`report`, and stock perf on what `export` writes, for recordings of real programs."""
import collections
import json
import re
import shutil

import pytest

from harness.builder import build_id, line_of
from harness.gpu import BLAS, BUILT, DEBIAN, code_object
from harness.mpi import OPENMPI
from harness.process import tool


@pytest.fixture
def perf(tmp_path):
    return lambda *args: tool("perf", *args, cwd=tmp_path, env={"HOME": str(tmp_path)})


@pytest.mark.parametrize("way, expected", [
    ("bad_send", {"type": "mpi.error", "function": "MPI_Send", "class": "MPI_ERR_RANK"}),
    ("abort", {"type": "mpi.abort", "exit_code": 42}),
    ("no_finalize", {"type": "process.exit", "exit_code": 7}),
], ids=lambda value: value if isinstance(value, str) else "")
def test_report_names_the_rank_that_failed(record, accelsnoop, build, mpi, way, expected):
    app = mpi.compile(build, "mpi/lifecycle.c")
    run = record("-e", "mpi", "--", *mpi.launch(3, app, way), env=mpi.env, status=None)
    [job] = json.loads(accelsnoop("report", "--json", run.dir).stdout)["jobs"]
    assert job["first_failure"].items() >= (expected | {"rank": 2}).items()
    assert (job["ranks"], job["without_finalize"]) == ("0-2", "0-2")


def test_a_storm_in_report_and_perf(record, accelsnoop, build, perf):
    app = OPENMPI.compile(build, "mpi/storm.c")
    run = record("--", *OPENMPI.launch(3, app, 4000, "return"), env=OPENMPI.env)
    line = f"storm.c:{line_of('mpi/storm.c', 'MPI_Send(')}"
    [job] = json.loads(accelsnoop("report", "--json", run.dir).stdout)["jobs"]
    assert [(s["class"], s.get("caller"), s["count"], s["ranks"]) for s in job["sites"]] == \
        [("MPI_ERR_RANK", line, 3002, "0-2"), ("MPI_ERR_TAG", line, 1000, "0")]

    accelsnoop("export", "--format", "perf", "-o", "perf.data", run.dir)
    assert set(perf("evlist").split()) == {
        "process.start", "mpi.init", "mpi.error", "mpi.finalize", "process.exit"}
    errors = collections.Counter()
    script = perf("script", "-F", "comm,pid,period,event,ip,sym,srcline")
    for pid, period, frames in re.findall(r"^storm +(\d+) +(\d+) +mpi\.error:(.*?)\n\n", script,
                                          re.M | re.S):
        assert re.search(rf" fail\S*\n +{line}\n.* main\n", frames, re.S), frames
        errors[int(pid)] += int(period)
    assert errors == {e["pid"]: 1 if e["rank"] else 4000 for e in run.events.of("mpi.init")}
    assert re.search(r"100\.00% +0\.00% +\[\.\] main",
                     perf("report", "--stdio", "--sort", "symbol", "-g", "none"))
    assert f"{build_id(app)} {app}" in perf("buildid-list")
    perf("data", "convert", "--to-json", "converted.json")


def test_kernels_of_several_processes_in_a_moved_recording(record, accelsnoop, perf, spawn,
                                                           tmp_path):
    steps = DEBIAN.driver("file", BLAS, "freeze", "query")
    run = record("--stacks", "all", "--", "sh", "-c", '"$@" & "$@"; wait', "-", *steps)
    pids = set(run.events.of("hsa.load").field("pid"))
    moved = shutil.move(run.dir, tmp_path / "moved here")
    advice = accelsnoop("export", "--format", "perf", "-o", "it's.data", moved).stderr
    *_, report, annotate = [spawn("sh", "-c", command).wait().stdout
                            for command in re.findall(r"^  (.*perf .*)", advice, re.M)]

    code = code_object(BLAS)
    script = perf("script", "-i", "it's.data.jit", "-F", "pid,event,ip,sym")
    named = re.findall(r"(\d+) +hsa\.kernel: *\n\s+\w+ (.*)", script)
    assert len(pids) == 2 and sorted(named) == \
        sorted((str(pid), code.functions[k].name) for pid in pids for k in code.kernels)
    assert re.search(r"hsa\.call: *\n(\s+\w+ .*\n)*?\s+\w+ main\n", script)
    listing = tool("llvm-objdump", "-d", "--disassemble-symbols=reverse", BLAS)
    assert re.findall(r"^\t(\w+)", listing.partition("s_endpgm")[0], re.M) == re.findall(
        r"^ +\d+\.\d+ : +\w+: +(\w+)", annotate.split("<reverse>:")[1].split("s_endpgm")[0], re.M)
    assert annotate.count("s_endpgm") == len(named)
    assert re.search(r"blas\.cl:\d+ +\[\.\] reverse", report)


def test_report_on_a_gpu_and_an_npu(record, accelsnoop):
    steps = ["file", BLAS, "freeze", "destroy"] * 2 + ["file", BUILT / "blas-gfx90a.co"]
    gpu = record("--", *DEBIAN.driver(*steps))
    npu = record("--", BUILT / "adump-host", BUILT / "adump_plugin.so", "AdumpPluginInit",
                 "replace", "register_half", "fault")
    text = accelsnoop("report", gpu.dir, npu.dir).stdout
    for expected in [f"2 loads in 1 process: file://{BLAS}", "1 failed load,", "gfx90a",
                     r"scratch: spill\n", r"MC2_CTX.*\n +head +plugin::keep_header",
                     r"OUTPUT_TENSOR.*INCOMPLETE", "code 507015 on device 3"]:
        assert re.search(expected, text), text
