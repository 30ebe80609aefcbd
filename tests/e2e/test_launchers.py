# SPDX-License-Identifier: BSD-2-Clause
"""Which rank of which job a process is, under launchers that make that hard."""
import shutil
import signal

import pytest

from harness.endings import jobs_in
from harness.mpi import MPICH, OPENMPI
from harness.process import wait_until

LIFECYCLE = "mpi/lifecycle.c"
TORCH = {"WORLD_SIZE": 8, "RANK": 5, "MASTER_ADDR": "n1", "MASTER_PORT": 29500}
STEP = {"SLURM_PROCID": 1, "SLURM_NTASKS": 2, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0}
MPIRUN = {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": "9"}


@pytest.mark.parametrize("variables, expected", [
    (STEP | TORCH, (5, 8, "n1:29500", "7")),
    (MPIRUN | TORCH | {"TORCHELASTIC_RUN_ID": "none"}, (5, 8, "n1:29500", None)),
    (MPIRUN | TORCH, (1, 2, "9", None)),
    (STEP | {"RANK": 5}, (1, 2, "7.0", "7")),
    (STEP | MPIRUN, (1, 2, "9", "7")),
    ({"PBS_JOBID": "12.head", "PMI_RANK": 3, "PMI_SIZE": 4}, (3, 4, None, "12.head")),
])
def test_the_innermost_launcher_counts(record, emitter, variables, expected):
    start = record("--", *emitter("emit=1"), env=variables).events.one("process.start")
    assert tuple(map(start.get, ["rank", "size", "job", "scheduler_job"])) == expected


def test_hydra_with_a_port_inside_a_batch_script(build, record):
    launcher, *rest = MPICH.launch(2, MPICH.compile(build, LIFECYCLE), "clean")
    batch = {"SLURM_PROCID": 0, "SLURM_NTASKS": 64, "SLURM_JOB_ID": 7}
    events = record("--", launcher, "-pmi-port", *rest, env=MPICH.env | batch).events
    inits = events.of("mpi.init", scheduler_job="7")
    assert sorted(inits.field("rank")) == [0, 1] and 64 not in inits.field("size")
    assert len({start["launcher"]["pid"] for start in events.of("process.start")}) == 1


@pytest.mark.parametrize("built_with, started_by", [(MPICH, OPENMPI), (OPENMPI, MPICH)],
                         ids=lambda mpi: mpi.family)
def test_a_launcher_of_another_mpi(build, record, built_with, started_by):
    program = built_with.compile(build, "mpi/hangs.c")
    run = record("--", *started_by.launch(2, program, "none"), env=OPENMPI.env | MPICH.env)
    assert run.stdout.count("rank 0 is") == 2
    inits = run.events.of("mpi.init", rank=0, size=1)
    assert sorted(init["foreign_launcher"]["rank"] for init in inits) == [0, 1]
    assert run.events.of("process.exit").field("rank") == [0, 0]


def test_a_wrapper_that_fails_before_its_program_starts(mpi, build, start_record):
    script = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" != 1 ] || exit 127; "$@"; exit 1'
    command = mpi.launch(2, "sh", "-c", script, "sh", mpi.compile(build, LIFECYCLE), "clean")
    run = start_record("--", *command, env=mpi.env)
    [end] = run.wait_event("process.exit", rank=1)
    assert (end["exit_code"], end["no_runtime"], end["comm"]) == (127, True, "sh")


@pytest.mark.parametrize("library", [OPENMPI, MPICH], ids=lambda mpi: mpi.family)
def test_a_wrapper_that_ends_well_without_its_program(library, build, start_record):
    script = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 1 ] || "$@"; echo done'
    command = library.launch(2, "sh", "-c", script, "sh", library.compile(build, LIFECYCLE),
                             "clean")
    run = start_record("--stall", "1", "--", *command, env=library.env)
    run.wait_event("process.exit", rank=1, exit_code=0)
    # Open MPI's launcher may notice by itself.
    wait_until(lambda: run.status is not None or run.so_far().of("job.stall"), "a stall")
    if run.status is None:
        run.signal(signal.SIGTERM)
    [job] = jobs_in(run.wait(None).dir)
    assert (job["verdict"]["kind"], job["verdict"]["ranks"]) == ("never_started", "1")


def test_a_launch_without_mpi_is_no_trouble(record):
    [job] = jobs_in(record("--", *MPICH.launch(2, "true"), env=MPICH.env).dir)
    assert "verdict" not in job


@pytest.mark.parametrize("status", [0, 1])
def test_a_wrapper_whose_program_has_run_is_no_rank(build, record, status):
    command = OPENMPI.launch(1, "sh", "-c", f'"$@"; exit {status}', "sh",
                             OPENMPI.compile(build, LIFECYCLE), "clean")
    events = record("--", *command, env=OPENMPI.env, status=status).events
    assert events.one("process.exit")["comm"] == "lifecycle"


def test_the_mpi_beside_a_launcher_is_known_from_the_start(record, tmp_path):
    """As in a conda environment, where mpi4py opens it later."""
    for folder in "bin", "lib":
        (tmp_path / folder).mkdir()
    library = shutil.copy(MPICH.library, tmp_path / "lib")
    run = record("--", shutil.copy("/usr/bin/true", tmp_path / "bin/mpiexec"))
    assert not run.events.one("attach", library=library)["late"]
