# SPDX-License-Identifier: BSD-2-Clause
"""The warnings of the real NCCL, which needs no GPU to give them, and of RCCL."""
import json
import re

import pytest

from harness.gpu import Rocr, folders_with, report_of, symbols_in

pytestmark = pytest.mark.matrix
LIBRARIES = [pytest.param(libs / library, id=name) for library in ("libnccl.so.2", "librccl.so.1")
             for name, libs in folders_with(library)]
ABSENT = pytest.mark.skip(reason="Debian 12 has no NCCL or RCCL (make test-matrix has both)")


@pytest.fixture(scope="module", params=LIBRARIES or [pytest.param(None, marks=ABSENT)])
def library(request):
    return request.param


@pytest.fixture
def run(library, build, record):
    program = build("nccl-driver", "nccl/driver.c", library, "-rdynamic",
                    "-Wl,--allow-shlib-undefined,-z,execstack")

    def start(healthy, repeats, *options, status):
        command = Rocr(library, library.parent).command(
            program, healthy, repeats, env=["NCCL_SOCKET_IFNAME=lo", "HSA_FORCE_FINE_GRAIN_PCIE=1"])
        return record("--lib", library, *options, "--", *command, status=status)
    return start


def failures(run):
    return [(int(line), text) for line, text in re.findall(r"^failure (\d+) [1-9]\d* (.*)$",
                                                           run.stdout, re.M)]


def test_each_warning_has_its_text_and_caller(run, library):
    done = run(0, 1, status=1)
    code = int(re.search(r"version (\d+)", done.stdout)[1])
    name = "RCCL" if "rccl" in library.name else "NCCL"
    attach = done.events.one("attach", runtime="nccl", library=str(library.resolve()))
    assert attach["product"] == f"{name} {code // 10000}.{code // 100 % 100}.{code % 100}"

    assert len(failures(done)) == 3
    for line, text in failures(done):
        warning = done.events.of("nccl.warning", caller=f"driver.c:{line}")[-1]
        assert warning["message"] == text and "main" in symbols_in(warning["stack"])
        assert text in done.stderr


def test_warnings_stand_beside_the_verdict(run):
    done = run(0, 1, status=1)
    [job] = report_of(done.dir)["jobs"]
    assert job["verdict"]["kind"] == "exit"
    assert failures(done)[0][1] in json.dumps(job["warning"])


def test_healthy_calls_give_nothing(run):
    before = run(0, 0, status=0).events.of("nccl.warning")
    done = run(1000, 0, status=0)
    assert len(done.events.of("nccl.warning")) == len(before)
    assert not any("verdict" in job for job in report_of(done.dir)["jobs"])


def test_storm_is_counted(run):
    done = run(0, 5000, "-q", status=1)
    repeated = done.events.of("nccl.warning", message=failures(done)[-1][1])
    assert repeated.total() == 5000 and len(repeated) < 100


def test_events_option(run):
    assert not run(0, 1, "-e", "mpi,hsa", status=1).events.of("nccl.warning")
