# SPDX-License-Identifier: BSD-2-Clause
"""Stock perf reads our jitdump."""
import os
import re

import pytest

from harness import jitdump, perfdata
from harness.gpu import BLAS, BUILT, FILL, code_object
from harness.process import tool


def inject(run, samples):
    """Returns the options with which perf reads these samples."""
    raw, injected = run.dir / "raw.data", run.dir / "perf.data"
    perfdata.write(raw, run.dir / f"jit-{run.pid}.dump", run.pid, samples)
    tool("perf", "inject", "--jit", "-i", raw, "-o", injected, env={"HOME": run.dir})
    return ["-i", injected]


def symbols_of(run, samples):
    output = tool("perf", "script", *inject(run, samples), "-F", "ip,sym", env={"HOME": run.dir})
    return [line.split(maxsplit=1)[1] for line in output.splitlines()]


def test_report_gives_each_instruction_its_function_and_line(trace):
    run = trace("file", BLAS, "freeze", "describe", "clock")
    delta, now = run.answers.one("object")["delta"], run.answers.one("clock")["ns"]
    code = code_object(BLAS)
    places = [(address, function.name) for function in code.functions.values()
              for address in function.instructions if address in code.lines]

    source = inject(run, [(now, delta + address) for address, _ in places])
    report = tool("perf", "report", *source, "--stdio", "-q", "-F", "sample,sym,srcline", "-t", "|",
                  env={"HOME": run.dir})
    found = {(name, line): int(count) for count, name, line in
             re.findall(r"^ *(\d+) *\|\[\.\] (.*?) *\|(\S+)", report, re.M)}
    expected = [(name, "%s:%d" % code.lines[address]) for address, name in places]
    assert found == {place: expected.count(place) for place in expected}


def test_reused_address_resolves_by_time(trace_once, tmp_path):
    renamed = tmp_path / "renamed.co"
    renamed.write_bytes(BLAS.read_bytes().replace(b"saxpy", b"daxpy"))
    steps = [step for path in (BLAS, BLAS, renamed)
             for step in ("file", path, "freeze", "describe", "clock", "destroy")]
    run = trace_once(*steps)
    _, first, second = run.answers.of("object").field("delta")
    assert first == second

    address = first + code_object(BLAS).functions["saxpy"].address
    _, *times = run.answers.of("clock").field("ns")
    assert symbols_of(run, [(time, address) for time in times]) == ["saxpy", "daxpy"]


def test_sample_before_the_load_stays_unknown(trace_once):
    run = trace_once("file", BUILT / "blas-stripped.co", "freeze", "keep",
                     "clock", "file", FILL, "freeze", "describe", "clock")
    address = run.answers.of("object")[1]["delta"] + code_object(FILL).functions["fill"].address
    samples = [(time, address) for time in run.answers.of("clock").field("ns")]
    assert symbols_of(run, samples) == ["[unknown]", "fill"]


def test_no_jitdump_for_a_process_that_loads_nothing(trace_once):
    assert not list(trace_once("describe").dir.glob("jit-*"))


def kernels_in_perf(accelsnoop, run, tmp_path, *options):
    """The line of each kernel, by the commands that `export` prints."""
    advice = accelsnoop("export", "--format", "perf", "-o", "out", *options, run.dir).stderr
    inject, report = re.findall(r"^  (perf inject .*|perf report .*srcline.*)$", advice, re.M)
    output = tool("sh", "-ec", f"{inject}; {report}", cwd=tmp_path, env={"HOME": tmp_path})
    rows = re.findall(r"(\w+\.cl:\d+) +\[\.\] (.*?)(?:  |$)", output, re.M)
    return {name: line for line, name in rows}


def first_lines(*paths):
    return {function.name: "%s:%d" % code.lines[function.address]
            for code in map(code_object, paths)
            for function in map(code.functions.get, code.kernels) if function.address in code.lines}


TWO_LOADS = ["file", BLAS, "freeze", "keep", "memory", FILL, "freeze"]


@pytest.mark.parametrize("damage", ["none", "not written", "cut", "begun again"])
def test_export_rebuilds_a_jitdump(trace_once, accelsnoop, tmp_path, damage):
    run = trace_once(*TWO_LOADS, options=["--no-jitdump"] * (damage == "not written"))
    dump = run.dir / f"jit-{run.pid}.dump"
    if damage == "not written":
        assert not dump.exists() and "jitdump" not in run.events.of("hsa.load")[0]
    elif damage == "cut":
        os.truncate(dump, dump.stat().st_size - 30)
    elif damage == "begun again":
        data, first = dump.read_bytes(), run.events.of("hsa.load")[0]["mono_ns"]
        start = jitdump.HEADER.size
        while (record := jitdump.RECORD.unpack_from(data, start))[2] == first:
            start += record[1]
        dump.write_bytes(data[:jitdump.HEADER.size] + data[start:])

    found = kernels_in_perf(accelsnoop, run, tmp_path)
    assert len(found) == 5 and first_lines(BLAS, FILL).items() <= found.items()
    assert (tmp_path / "out.dumps").exists() == (damage != "none")


def test_export_of_some_kernels(trace_once, accelsnoop, tmp_path):
    run = trace_once(*TWO_LOADS)
    assert set(kernels_in_perf(accelsnoop, run, tmp_path, "--kernels", "ill")) == {"spill", "fill"}
    assert len(list(tmp_path.glob("out.dumps/*/jitted-*.so"))) == 2
