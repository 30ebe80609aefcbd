# SPDX-License-Identifier: BSD-2-Clause
"""The verdicts of real jobs that die, and that healthy ones get none."""
import os
import re
import signal

import pytest

from harness import endings
from harness.builder import line_of
from harness.endings import ENDINGS, SOURCE, as_hosts, jobs_in
from harness.mpi import DEBIAN_LIBS, MPICH, OPENMPI, builds
from harness.paths import FIXTURES

# The other builds get those in which libraries and launchers differ.
FOR_MATRIX = {"segv", "mpi_error", "exit_0_handler", "sigkill", "init_fails"}
SCRIPT = ["/usr/bin/python3", FIXTURES / "mpi/endings.py"]
OVER_TCP = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}


def pytest_generate_tests(metafunc):
    if "ending" in metafunc.fixturenames:
        rows = [(build, ending) for build in builds() for ending in ENDINGS
                if not build.prefix or ending.way in FOR_MATRIX]
        metafunc.parametrize("library, ending", rows,
                             ids=[f"{build.name}-{ending.way}" for build, ending in rows])


def verdict_of(*recordings):
    [job] = jobs_in(*recordings)
    return job.get("verdict")


def test_ending(start_record, build, library, ending):
    endings.check(ending, start_record, build, library)


def test_a_healthy_job_gets_no_verdict_and_no_live_line(record, build):
    run = record("--", *MPICH.launch(3, MPICH.compile(build, SOURCE), "none"), env=MPICH.env)
    assert verdict_of(run.dir) is None
    assert all(line.startswith("accelsnoop: ") for line in run.stderr.splitlines())


def test_live_lines_do_not_repeat_for_each_rank(record, build):
    app = OPENMPI.compile(build, "mpi/storm.c")
    run = record("--", *OPENMPI.launch(4, app, 100, "return"), env=OPENMPI.env)
    assert 0 < run.stderr.count("mpi.error: MPI_Send failed") <= 6 < len(run.events.of("mpi.error"))
    assert "more events are only in the recording" in run.stderr


def waiting(start_record, build, mpi, *before):
    run = start_record("--", *before, *mpi.launch(3, mpi.compile(build, SOURCE), "wait"),
                       env=mpi.env | OVER_TCP)
    run.wait_output("waiting")
    return run, int(re.findall(r"waiting (\d+)", run.stdout)[0])


def test_peers_of_a_killed_rank_are_victims(start_record, build, mpi):
    run, pid = waiting(start_record, build, mpi)
    os.kill(pid, signal.SIGKILL)
    hosts = sorted(as_hosts(run.wait(None).dir, 1))
    for verdict in verdict_of(run.dir), verdict_of(*hosts):
        assert (verdict["kind"], verdict["ranks"]) == ("killed", "2")
        assert f"(pid {os.getpid()})" in verdict["summary"]
    verdict = verdict_of(*hosts[:2])
    assert verdict["kind"] == "unknown" and "nothing was recorded of rank 2" in verdict["summary"]


@pytest.mark.parametrize("library", [OPENMPI, MPICH], ids=lambda build: build.name)
def test_a_time_limit_blames_nobody(start_record, build, library):
    run, _ = waiting(start_record, build, library, "sh", "-c", 'echo limit $$; exec "$@"', "sh",
                     "timeout", "1000")
    os.kill(int(re.findall(r"limit (\d+)", run.stdout)[0]), signal.SIGALRM)
    for recordings in [[run.wait(None).dir], as_hosts(run.dir, 1)]:
        [job] = jobs_in(*recordings)
        assert job["verdict"]["kind"] == "terminated" and "timeout" in job["verdict"]["summary"]
        assert "ranks" not in job["verdict"] and "first_failure" not in job


@pytest.mark.parametrize("library", [OPENMPI, MPICH], ids=lambda build: build.name)
def test_a_wrapper_that_fails(start_record, build, library):
    script = '[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = 1 ] && { sleep 0.3; absent; exit; }; exec "$@"'
    run = start_record("--", *library.launch(3, "sh", "-c", script, "sh",
                                             library.compile(build, SOURCE), "none"),
                       env=library.env)
    if library.family == "mpich":
        endings.end_hydra(run, 1)
    verdict = verdict_of(run.wait(None).dir)
    assert (verdict["kind"], verdict["ranks"]) == ("never_started", "1")
    assert "127" in verdict["summary"]


def test_a_spawned_job_takes_its_parent_along(record, build):
    run = record("--", *OPENMPI.launch(1, OPENMPI.compile(build, SOURCE), "spawn"),
                 env=OPENMPI.env | OVER_TCP, status=None)
    child, parent = jobs_in(run.dir)
    assert (child["verdict"]["kind"], child["verdict"]["ranks"]) == ("killed", "1")
    assert (child["parent_job"], parent["verdict"]["kind"]) == (parent["job"], "terminated")
    assert "the job that it spawned, where rank 1 died" in parent["verdict"]["summary"]


def test_the_launcher_of_another_mpi(record, build):
    run = record("--", *MPICH.launch(2, OPENMPI.compile(build, SOURCE), "mpi_error"),
                 env=MPICH.env | OPENMPI.env, status=None)
    job = jobs_in(run.dir)[0]
    assert (job["ranks"], job["size"], job["verdict"]["kind"]) == ("0", 1, "mpi_error")
    assert "each of its 2 processes is rank 0 of 1" in job["verdict"]["summary"]


@pytest.mark.parametrize("way, kind, words", [
    ("raise", "exception", "ValueError"), ("mpi_error", "mpi_error", "MPI_Send with MPI_ERR_RANK")])
def test_mpi4py_hangs_after_an_exception(start_record, accelsnoop, way, kind, words):
    run = start_record("--", *OPENMPI.launch(3, *SCRIPT, way), env=OPENMPI.env)
    run.wait_event("mpi.finalize")
    run.signal(signal.SIGTERM)
    verdict = verdict_of(run.wait(None).dir)
    line = re.findall(r'File ".*endings.py", line (\d+)', run.stderr)[-1]
    assert (verdict["kind"], verdict["ranks"]) == (kind, "2")
    assert verdict["caller"] == f"endings.py:{line}"
    assert words in verdict["summary"] and "swallowed" not in accelsnoop("report", run.dir).stdout


def test_mpi4py_healthy(record):
    command = OPENMPI.launch(2, *SCRIPT, "none")
    assert verdict_of(record("--", *command, env=OPENMPI.env).dir) is None


@pytest.mark.slow
def test_petsc(record, build):
    library = DEBIAN_LIBS / "libpetsc_real.so.3.18"
    app = OPENMPI.compile(build, "mpi/petsc.c", library)
    assert verdict_of(record("--", *OPENMPI.launch(2, app), env=OPENMPI.env).dir) is None
    run = record("--", *OPENMPI.launch(2, app, "fault"), env=OPENMPI.env, status=None)
    verdict = verdict_of(run.dir)
    assert run.events.of("mpi.abort", rank=1)
    assert (verdict["kind"], verdict["ranks"]) == ("crash", "1")
    assert verdict["caller"] == f"petsc.c:{line_of('mpi/petsc.c', '*nowhere = 1')}"


@pytest.mark.slow
def test_lammps(record):
    def melt(step, status):
        # As by default, the launcher leaves the other ranks time to end by themselves.
        env = OPENMPI.env | {"OMPI_MCA_odls_base_sigkill_timeout": "1"}
        job = OPENMPI.launch(2, "lmp", "-log", "none", "-var", "step", step, "-in",
                             FIXTURES / "mpi/melt.lammps")
        return record("--stall", 1, "--", *job, env=env, status=status)
    assert verdict_of(melt(0.005, 0).dir) is None
    run = melt(0.2, 1)
    verdict = verdict_of(run.dir)
    assert "Lost atoms" in run.stdout
    assert (verdict["kind"], verdict["ranks"]) == ("exit", "0-1")
    assert "LAMMPS_NS::Error::all+" in verdict["summary"]
