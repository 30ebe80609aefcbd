# SPDX-License-Identifier: BSD-2-Clause
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from cluster import ADMIN, Cluster  # noqa: E402
from harness import namespaces  # noqa: E402
from harness.builder import Builder  # noqa: E402
from harness.mpi import MPICH, OPENMPI  # noqa: E402


@pytest.fixture(scope="session")
def running_cluster(request):
    """Its folder, with each daemon's output, is kept when a test has failed."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    os.umask(0o022)
    namespaces.isolate()
    folder = Path(tempfile.mkdtemp(prefix="accelsnoop-test-"))
    folder.chmod(0o755)
    with contextlib.ExitStack() as cleanup:
        cluster = Cluster(folder, cleanup)
        build = Builder(folder)
        for name, mpi in dict(solver=OPENMPI, solver_mpich=MPICH).items():
            shutil.copy(mpi.compile(build, "mpi/batch.c"), folder / "installed/bin" / name)
        yield cluster
    if not request.session.testsfailed:
        shutil.rmtree(folder)


@pytest.fixture
def cluster(running_cluster):
    """No test may leave a node drained."""
    running_cluster.configure()
    yield running_cluster
    running_cluster.run("squeue -h -o %A | xargs -r scancel", ADMIN)
    running_cluster.wait_until_idle()
