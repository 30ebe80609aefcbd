# SPDX-License-Identifier: BSD-2-Clause
"""Runs the commands of the how-to pages as they stand."""
import json
import os
import re
import shlex
import textwrap

import pytest

from harness.builder import line_of
from harness.gpu import BLAS, DEBIAN, code_object
from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP, ROOT
from harness.process import tool


def script(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


@pytest.fixture
def follow(tmp_path, spawn, pid_namespace):
    """follow(PAGE, ARG...) runs the page's commands, with ARG... as ./solver."""
    def run(page, *solver):
        (tmp_path / "bin").mkdir()
        (tmp_path / "deploy").symlink_to(ROOT / "deploy")
        script(tmp_path / "bin/sudo")
        script(tmp_path / "bin/mpirun", *OPENMPI.launch(1)[:-2])
        script(tmp_path / "solver", *solver)
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
        path = f"{tmp_path}/bin:{ACCELSNOOP.parent}:/usr/bin:/bin"
        return spawn("bash", "-ec", "".join(blocks), env=OPENMPI.env | {"PATH": path},
                     namespace=pid_namespace).wait().stdout
    return run


@pytest.mark.parametrize("page", ["report.md", "clusters.md"])
def test_a_failing_job(follow, build, page):
    output = follow(page, OPENMPI.compile(build, "mpi/lifecycle.c"), "bad_send")
    assert "First failure: rank 3 " in output
    assert f"lifecycle.c:{line_of('mpi/lifecycle.c', '/* bad_send */')}" in output


def test_perf(follow, tmp_path):
    output = follow("perf.md", *DEBIAN.driver("file", BLAS, "freeze"))
    assert re.search(r"blas\.cl:\d+ +\[\.\] saxpy", output)
    assert output.count("s_endpgm") == len(code_object(BLAS).kernels)
    assert ";main;" in (tmp_path / "run.folded").read_text()


def test_grafana(follow):
    output = follow("grafana.md", "true")
    page = (ROOT / "docs/grafana.md").read_text()
    names = re.findall(r"^# TYPE accelsnoop_(\w+)", output, re.M)
    assert names and [name for name in names if f"`{name}`" not in page] == []
    assert "SUCCESS" in output


@pytest.mark.slow
def test_adding_a_runtime(root, spawn, tmp_path):
    page = (ROOT / "docs/architecture.md").read_text()
    tool("cp", "-r", *(ROOT / name for name in ["Makefile", "bpf", "include", "user", "vmlinux"]),
         tmp_path)
    for name, code in re.findall(r"^\d\. `(\S+)` [^`]*```c\n(.*?)^ *```", page, re.S | re.M):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with (tmp_path / name).open("x") as file:
            file.write(textwrap.dedent(code))
    tool("sed", "-i", "/define ALL_RUNTIMES/s/$/ RUNTIME(foo)/",
         tmp_path / "user/runtime/runtimes.c")
    tool("make", "-C", tmp_path, f"-j{os.cpu_count()}", "CFLAGS=-O0")

    tool("gcc", "-g", "-xc", "-", "-o", tmp_path / "app",
         input="void foo_fail(int code) {}\nint main(void) { foo_fail(-7); }\n")
    scrape = ("./app; until curl -s 127.0.0.1:9464/metrics | grep ^accelsnoop_foo_failures_total.1"
              " >&2; do sleep 0.1; done")
    run = spawn("build/accelsnoop", "record", "-o", "run", "-e", "foo", "--json", "--lib", "app",
                "--listen", "127.0.0.1:9464", "sh", "-c", scrape).wait()
    [event] = [e for e in map(json.loads, run.stdout.splitlines()) if e["type"] == "foo.failure"]
    assert (event["code"], event["caller"]) == (-7, "<stdin>:2")
    assert "foo.failure: failed with code -7 at <stdin>:2" in run.stderr
    assert "accelsnoop_foo_failures_total 1\n" in run.stderr
    assert "1 x foo.failure: failed with code -7 at <stdin>:2" in \
        spawn("build/accelsnoop", "report", "run").wait().stdout
    for form in ["folded", "trace", "perf"]:
        spawn("build/accelsnoop", "export", "-f", form, "-o", form, "run").wait()
    assert ";main;foo_fail;foo.failure 1" in (tmp_path / "folded").read_text()
    assert "foo.failure" in [e["name"] for e in
                             json.loads((tmp_path / "trace").read_text())["traceEvents"]]
    assert "foo.failure" in spawn("perf", "script", "-i", "perf").wait().stdout
    assert "runtime foo" in spawn("build/accelsnoop", "check", "app").wait().stdout
