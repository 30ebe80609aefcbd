# SPDX-License-Identifier: BSD-2-Clause
"""What Slurm's hook adds to a job's start."""
import contextlib
import itertools
import shutil
import time
from typing import Iterator

from contenders import Bench
from harness.namespaces import PidNamespace
from harness.paths import ACCELSNOOP, ROOT
from harness.process import Process
from measure import Line, at_most, compare


def prolog(bench: Bench) -> Iterator[Line]:
    top, jobs = bench.folder, itertools.count(1)
    hook = shutil.copytree(ROOT / "deploy/slurm", top / "share/accelsnoop/slurm") / "job-hook.sh"
    (top / "bin").symlink_to(ACCELSNOOP.parent)
    # Without its bound on the wait, which would hide a slow start.
    with hook.with_suffix(".conf").open("a") as settings:
        settings.write(f"FOLDER={top}/shared\nSPOOL={top}/spool\nSTART_WAIT=60\n")

    with contextlib.closing(PidNamespace()) as namespace:
        def run(*argv: object, **env: object) -> None:
            Process(top, argv, env=env, namespace=namespace).wait()

        def once() -> float:
            job = dict(SLURM_JOB_ID=next(jobs), SLURM_JOB_UID=0, SLURM_JOB_GID=0,
                       SLURMD_NODENAME="n1", SLURM_CONF="/dev/null")
            began = time.monotonic()
            run(hook, SLURM_SCRIPT_CONTEXT="prolog_slurmd", **job)
            seconds = time.monotonic() - began
            run(hook, SLURM_SCRIPT_CONTEXT="epilog_slurmd", **job)
            assert "1 recording" in (top / f"shared/{job['SLURM_JOB_ID']}.txt").read_text()
            return seconds

        run("sh", "-c", "[ ! -d /etc/accelsnoop ] || mount -t tmpfs none /etc/accelsnoop")
        yield at_most("Slurm's prolog, until the probes are live", compare(11, once)[0], "s", 1)
