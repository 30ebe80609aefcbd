# SPDX-License-Identifier: BSD-2-Clause
"""How jobs start and end, who a rank is, storms, other languages, and a real application."""
import json
import shutil
import signal
from pathlib import Path

import pytest

from harness.builder import line_of
from harness.mpi import MPICH, OPENMPI, builds
from harness.paths import FIXTURES

DEBIAN = pytest.mark.parametrize("debian", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)


def at(source, text):
    return f"{source}:{line_of(f'mpi/{source}', text)}"


def symbols(event):
    return [frame.get("symbol") for frame in event["stack"]]


@pytest.fixture
def lifecycle(mpi, build, record):
    """After a fatal error, a launcher's status depends on which rank it hears of first."""
    def run(ranks, way, status=None):
        command = mpi.launch(ranks, mpi.compile(build, "mpi/lifecycle.c"), way)
        return record("--", *command, env=mpi.env, status=status)
    return run


@pytest.mark.parametrize("way", ["before_init", "after_finalize"])
def test_a_call_outside_init_and_finalize(lifecycle, way):
    error = lifecycle(1, way).events.one("mpi.error")
    assert (error["function"], error["fatal"], error["rank"]) == ("MPI_Barrier", True, 0)
    assert error["caller"] == at("lifecycle.c", f"/* {way} */")
    assert "class" not in error and "code" not in error


def test_a_second_init(lifecycle):
    events = lifecycle(2, "second_init").events
    error = events.one("mpi.error")
    assert (error["function"], error["class"]) == ("MPI_Init", "MPI_ERR_OTHER")
    assert (error["rank"], error["fatal"]) == (1, True)
    assert error["caller"] == at("lifecycle.c", "/* second_init */")
    assert sorted(events.of("mpi.init").field("rank")) == [0, 1]


def test_abort(mpi, lifecycle):
    events = lifecycle(2, "abort", status=mpi.abort_status(42)).events
    abort = events.one("mpi.abort")
    assert (abort["exit_code"], abort["communicator"], abort["rank"]) == (42, "MPI_COMM_WORLD", 1)
    assert abort["caller"] == at("lifecycle.c", "/* abort */")
    assert not events.of("mpi.error") and not events.of("mpi.finalize")


def test_open_mpi_functions_in_a_library_of_their_own(build, record):
    bindings = OPENMPI.compile(build, "mpi/bindings.c", "-shared", "-fPIC")
    program = OPENMPI.compile(build, "mpi/lifecycle.c", bindings)
    events = record("--", *OPENMPI.launch(2, program, "abort"), env=OPENMPI.env, status=42).events
    abort = events.one("mpi.abort", exit_code=42, communicator="MPI_COMM_WORLD",
                       caller=at("lifecycle.c", "/* abort */"))
    assert abort["stack"][0]["module"] == str(bindings)


def test_the_report_names_the_rank_that_failed_first(mpi, lifecycle, accelsnoop):
    run = lifecycle(3, "bad_send")
    error = run.events.of("mpi.error")[0]
    assert (error["rank"], error["class"], error["fatal"]) == (2, "MPI_ERR_RANK", True)
    assert ("job" in error) == (mpi.family == "openmpi")
    assert all(run.events.one("process.exit", rank=rank) for rank in range(3))
    report = accelsnoop("report", run.dir).stdout
    assert "rank 2" in report and at("lifecycle.c", "/* bad_send */") in report


def test_a_rank_that_is_killed(lifecycle):
    events = lifecycle(2, "killed").events
    end = events.one("process.exit", rank=1)
    assert end["signal"] == signal.SIGKILL and "exit_code" not in end
    assert not events.of("mpi.error", rank=1) and not events.of("mpi.finalize")


LAUNCHERS = {
    "open-mpi": ({"OMPI_COMM_WORLD_RANK": 17, "PMIX_NAMESPACE": "prterun-n1-9@1"}, 17,
                 "prterun-n1-9@1"),
    "pmix": ({"PMIX_RANK": 3, "PMIX_NAMESPACE": "12345"}, 3, "12345"),
    "hydra": ({"PMI_RANK": 511}, 511, None),
    "slurm": ({"SLURM_PROCID": 5, "SLURM_JOB_ID": 4242}, 5, "4242"),
    "slurm-step": ({"SLURM_PROCID": 0, "SLURM_JOB_ID": 4242, "SLURM_STEP_ID": 3}, 0, "4242.3"),
    "pals": ({"PALS_RANKID": 70000, "PALS_APID": "6b1f-47"}, 70000, "6b1f-47"),
    "flux": ({"FLUX_TASK_RANK": 2, "FLUX_JOB_ID": "ƒ2Xa9"}, 2, "ƒ2Xa9"),
    "hydra-in-slurm": ({"SLURM_PROCID": 1, "PMI_RANK": 9, "SLURM_JOB_ID": 7}, 9, "7"),
    "look-alikes": ({"MY_PMI_RANK": 1, "PMI_RANKS": 2, "NOTE": "PMI_RANK=3"}, None, None),
    "not-a-number": ({"PMI_RANK": "first"}, None, None),
    "nothing": ({}, None, None),
}


def test_rank_and_job_from_a_large_environment_of_a_rank_that_dies_at_once(build, record):
    secret = "hunter2-0f3a9c"
    padding = [f"MODULE_{n}={secret}{'x' * 1000}" for n in range(100)]
    program = MPICH.compile(build, "mpi/lifecycle.c")
    script = ""
    for variables, _, _ in LAUNCHERS.values():
        ours = " ".join(f"{key}={value}" for key, value in variables.items())
        script += f'env "$@" {ours} TOKEN={secret} {program} before_init\n'
        script += f'env {ours} "$@" {program} before_init\n'
    run = record("--json", "--", "sh", "-c", script, "sh", *padding, status=1)

    errors = sorted(run.events.of("mpi.error"), key=lambda event: event["mono_ns"])
    seen = [(event.get("rank"), event.get("job")) for event in errors]
    expected = [(rank, job) for _, rank, job in LAUNCHERS.values()]
    assert seen[0::2] == seen[1::2] == expected
    written = [file.read_bytes() for file in run.dir.rglob("*") if file.is_file()]
    assert secret.encode() not in b"".join([*written, run.stdout_bytes, run.stderr_bytes])


def check_storm(run, count):
    swallowed = run.events.of("mpi.error", rank=0, fatal=False, function="MPI_Send")
    assert swallowed.of("mpi.error", class_="MPI_ERR_TAG").total() == count // 4
    assert swallowed.of("mpi.error", class_="MPI_ERR_RANK").total() == count - count // 4
    assert all("stack" not in event for event in swallowed if event["count"] > 1)
    assert "main" in symbols(run.events.one("mpi.error", rank=1, count=1))
    assert run.events.one("end")["totals"]["mpi.error"] == run.events.of("mpi.error").total()
    assert not run.events.of("lost")
    assert (run.dir / "events.jsonl").stat().st_size < 1 << 20
    assert len(run.stderr_bytes) < 1 << 17


def check_fatal_storm(mpi, build, record, count):
    command = mpi.launch(2, mpi.compile(build, "mpi/storm.c"), count, "fatal")
    run = record("--", *command, env=mpi.env, status=None)
    check_storm(run, count)
    fatal = run.events.one("mpi.error", rank=0, fatal=True, count=1)
    assert fatal["caller"] == at("storm.c", "MPI_Send") and "main" in symbols(fatal)


def test_a_storm_is_counted_and_its_fatal_end_has_a_stack(mpi, build, record):
    check_fatal_storm(mpi, build, record, 20_000)


@pytest.mark.slow
def test_a_storm_of_a_million(build, record):
    check_fatal_storm(OPENMPI, build, record, 1_000_000)


@DEBIAN
@pytest.mark.parametrize("ending", ["return", "kill"])
def test_a_storm_is_counted_however_the_rank_ends(debian, build, record, ending):
    command = debian.launch(2, debian.compile(build, "mpi/storm.c"), 4000, ending)
    check_storm(record("--", *command, env=debian.env, status=None), 4000)


def test_a_handler_that_throws(mpi, build, record):
    run = record("--", *mpi.launch(1, mpi.compile(build, "mpi/throwing.cc")), env=mpi.env)
    errors = run.events.of("mpi.error")
    assert run.stdout.count("caught") == len(errors) == 3 and "not thrown" not in run.stdout
    for error in errors:
        assert (error["class"], error["fatal"]) == ("MPI_ERR_RANK", False)
        assert error["caller"] == at("throwing.cc", "MPI_Send")
        assert "solver::Halo<double>::exchange(double)" in symbols(error)


def check_fortran(mpi, program, record, folder):
    run = record("--", *mpi.launch(1, program), env=mpi.env, status=mpi.abort_status(9))
    code, is_rank_error = (folder / "answer").read_text().split()
    error = run.events.one("mpi.error")
    assert is_rank_error == "T"
    assert (error["function"], error["class"]) == ("MPI_Send", "MPI_ERR_RANK")
    assert (error["code"], error["caller"]) == (int(code), at("fortran.F90", "MPI_Send"))
    assert "main" in symbols(error)
    abort = run.events.one("mpi.abort", exit_code=9)
    assert abort["caller"] == at("fortran.F90", "MPI_Abort")
    assert run.events.one("mpi.init")


@pytest.mark.parametrize("library", [b for b in builds() if not b.abi], ids=lambda mpi: mpi.name)
def test_fortran(library, build, record, tmp_path):
    """The standard ABI has no Fortran binding."""
    check_fortran(library, library.compile(build, "mpi/fortran.F90"), record, tmp_path)


@DEBIAN
@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_fortran_modules(debian, build, record, tmp_path, module):
    """conda-forge's modules need a newer compiler than Debian's."""
    program = debian.compile(build, "mpi/fortran.F90", f"-DMODULE={module}")
    check_fortran(debian, program, record, tmp_path)


def test_mpi4py(record):
    command = OPENMPI.launch(1, "/usr/bin/python3", FIXTURES / "mpi/binding.py")
    run = record("--", *command, env=OPENMPI.env)
    answer = json.loads(run.stdout)
    error = run.events.one("mpi.error", function="MPI_Send", class_="MPI_ERR_RANK", **answer)
    modules = [Path(frame["module"]).name for frame in error["stack"]]
    binding = [name for name in modules if name.startswith("MPI.cpython")]
    assert binding and "Py_BytesMain" in symbols(error)
    assert not error["caller"].startswith(("MPI.cpython", "libmpi", "PMPI_", "MPI_"))
    assert run.events.one("mpi.init") and run.events.one("mpi.finalize")


def test_hpcc_passes_its_own_checks_with_no_error(record, accelsnoop, tmp_path):
    # HPL's parameters, one a line: a matrix of 200 by 200 on a grid of 1 by 2, and its defaults.
    settings = "- - out 8 1 200 1 20 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 1 0 1"
    (tmp_path / "hpccinf.txt").write_text(settings.replace(" ", "\n") + "\n")
    run = record("--stall", 1, "--", *OPENMPI.launch(2, "hpcc"), env=OPENMPI.env)
    assert "verdict" not in accelsnoop("report", "--json", run.dir).stdout
    results = (tmp_path / "hpccoutf.txt").read_text()
    assert "\nSuccess=1\n" in results and "FAILED" not in results
    assert not run.events.of("mpi.error") and not run.events.of("mpi.abort")
    assert sorted(run.events.of("mpi.finalize", size=2).field("rank")) == [0, 1]


def test_a_rank_that_is_in_mpi_init_before_its_library_has_probes(build, start_record, tmp_path):
    """Rank 1 waits in MPI_Init for rank 0, which starts only once the library is attached."""
    copy = shutil.copy(OPENMPI.library, tmp_path / "unknown.so")
    script = f'[ $OMPI_COMM_WORLD_RANK = 1 ] || read go; LD_PRELOAD={copy} exec "$@"'
    program = OPENMPI.compile(build, "mpi/lifecycle.c")
    run = start_record("--", *OPENMPI.launch(2, "sh", "-c", script, "sh", program, "clean"),
                       env=OPENMPI.env)
    run.wait_event("attach", library=str(copy), late=True)
    run.send()
    assert sorted(run.wait().events.of("mpi.init").field("rank")) == [0, 1]
