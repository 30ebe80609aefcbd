# SPDX-License-Identifier: BSD-2-Clause
"""Debian's PyTorch under its own torchrun, with Gloo. Run by `make soak`."""
import pytest

from harness.builder import line_of
from harness.endings import jobs_in
from harness.paths import FIXTURES

SOURCE = "python/train.py"


def place(mark):
    return f"train.py:{line_of(SOURCE, f'# {mark}')}"


@pytest.fixture
def train(record, emitter, tmp_path):
    """The workers map adump, where those of a GPU would map NCCL."""
    def run(way, with_runtime=True):
        library = [emitter.copy_library(tmp_path / "lib")] if with_runtime else []
        return record("--", "torchrun", "--nproc_per_node=3", "--master_addr=127.0.0.1", "-r1",
                      "-t2", FIXTURES / SOURCE, way, *library, status=int(way != "none"),
                      env={"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1})
    return run


def test_a_healthy_job(train):
    [job] = jobs_in(train("none").dir)
    assert job["ranks"] == "0-2" and "verdict" not in job


@pytest.mark.parametrize("kind", ["exception", "crash", "killed"])
def test_the_peers_that_lose_a_rank_are_not_blamed(train, kind):
    [job] = jobs_in(train(kind).dir)
    assert [job["verdict"][key] for key in ("kind", "ranks", "caller")] == [kind, "1", place(kind)]
    assert "other_causes" not in job


def test_the_peers_that_time_out_are_not_blamed(train):
    run = train("stuck")
    [job] = jobs_in(run.dir)
    assert set(run.events.of("python.exception").field("caller")) == {place("all")}
    assert job["verdict"]["kind"] == "unknown" and job["verdict"].get("suspects", "1") == "1"


def test_nor_are_they_without_a_runtime(train):
    [job] = jobs_in(train("stuck", with_runtime=False).dir)
    assert job["verdict"]["kind"] == "unknown"
