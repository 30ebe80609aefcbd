# SPDX-License-Identifier: BSD-2-Clause
"""What an error says beyond its class: why MPI_Init failed, which file, that a peer has gone."""
import re
import shutil

import pytest

from harness.builder import line_of
from harness.mpi import OPENMPI, builds

SOURCE = "mpi/mishaps.c"
OPEN_MPIS = [mpi for mpi in builds() if mpi.family == "openmpi"]
OTHER_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def at(text):
    return f"mishaps.c:{line_of(SOURCE, text)}"


@pytest.mark.parametrize("library", OPEN_MPIS, ids=lambda mpi: mpi.name)
def test_a_failed_init_has_its_cause(library, build, record):
    """The launcher does not always get to print it."""
    program = library.compile(build, SOURCE)
    run = record("-q", "--", *library.launch(2, program, "transport"), env=library.env, status=None)
    error = run.events.one("mpi.error", rank=1, function="MPI_Init", caller=at("MPI_Init("))
    assert re.fullmatch(".*pml.* failed: Not found", error["detail"]) and "peer_lost" not in error


@pytest.mark.parametrize("library", OPEN_MPIS, ids=lambda mpi: mpi.name)
def test_a_lost_connection_is_marked_as_such(library, build, start_record):
    if not library.name.startswith("openmpi-5"):
        pytest.skip("before 5.0, Open MPI waits on when it has lost a connection")
    env = library.env | {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    run = start_record("--", *library.launch(2, library.compile(build, SOURCE), "killed"), env=env)
    [error] = run.wait_event("mpi.error", rank=0)
    assert error["peer_lost"] and error["fatal"] and error["message"] == "Socket closed"
    assert (error["function"], error["caller"]) in [("MPI_Recv", at("MPI_Recv(")),
                                                    ("MPI_Barrier", at("MPI_Barrier("))]


@pytest.mark.slow
def test_one_user_cannot_use_up_the_table_of_storms(build, start_record, spawn, tmp_path):
    """Were it full, each of the other user's errors would need a record of its own."""
    alone = OPENMPI.env | {"OMPI_MCA_ess_singleton_isolated": "1"}
    hog, storm = (OPENMPI.compile(build, f"mpi/{name}.c") for name in ("kinds", "storm"))
    script = f"read _; {hog} 130 & read _; exec {' '.join(OTHER_USER)} {storm} 4000 return"
    shutil.chown(tmp_path, 65534)
    shell = spawn("sh", "-c", script, env=alone | {"TMPDIR": tmp_path})
    run = start_record("-q", "--stacks", "none", "-p", shell.pid)
    shell.send()
    shell.wait_output("paused")
    shell.send()
    shell.wait()
    errors = run.stop().events.of("mpi.error", pid=shell.pid)
    assert errors.total() == 4000 and len(errors) < 400
    assert set(errors.field("class")) == {"MPI_ERR_RANK", "MPI_ERR_TAG"}
