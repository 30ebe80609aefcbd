# SPDX-License-Identifier: BSD-2-Clause
"""Whom a blocked rank waits for, held to what the rank itself has printed."""
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import events as event_lines
from harness.events import Events
from harness.mpi import MPICH, OPENMPI, builds
from harness.paths import ACCELSNOOP, FIXTURES
from harness.process import descendants, tool, wait_until

FIELDS = ("function", "peer", "tag", "communicator")
# What every library tells, living or dead.
PLAIN = ["recv", "send", "ssend", "probe", "mprobe", "any_source", "allreduce"]
# What only the requests of a living Open MPI are sure to.
HARD = ["sendrecv", "sendrecv_sending", "last_act", "stale", "reversed", "wait", "waitall"]


def main_threads(events):
    return {e["rank"]: e for e in events.of("process.stack") if e["tid"] == e["pid"]}


def known(fields):
    return {key: fields[key] for key in FIELDS if fields.get(key) not in (None, -1, "")}


def check(stacks, told, whole):
    """Nothing is wrong, and in the ranks of `whole` nothing is missing."""
    for wait in told:
        found, expected = known(stacks[wait["rank"]]), known(wait)
        assert found.items() <= expected.items()
        assert found.get("function") == expected.get("function")
        assert wait["peer"] in stacks[wait["rank"]].get("peers", [wait["peer"]])
        assert found == expected or wait["rank"] not in whole


@pytest.fixture
def hang(start_record, accelsnoop):
    """Gives what the ranks have printed, their stacks on request, and those at the kill."""
    def run(mpi, ranks, *command):
        run = start_record("--", *mpi.launch(ranks, *command), env=mpi.env)
        run.wait_output("}", ranks)
        told = Events(json.loads(line) for line in run.stdout.splitlines() if line[:1] == "{")
        looks = []

        def look():
            """A rank prints before its call, and passes through several frames to get stuck."""
            output = accelsnoop("stacks", "--json", "-p", run.pid).stdout_bytes
            stacks = main_threads(event_lines.parse(output))
            looks.append([known(stacks[wait["rank"]]) for wait in told])
            calls = [found.get("function", "") for found in looks[-1]]
            return calls == told.field("function") and looks[-2:] == [looks[-1]] * 2 and stacks
        living = wait_until(look, "the ranks to be in their calls")
        # Stopped first, so that none hears of another's end.
        for number in signal.SIGSTOP, signal.SIGKILL:
            for stack in living.values():
                with contextlib.suppress(ProcessLookupError):  # The launcher was quicker.
                    os.kill(stack["pid"], number)
        return told, living, main_threads(run.wait(None).events)
    return run


@pytest.mark.slow
def test_peer_tag_and_communicator_are_right_or_absent(mpi, build, hang):
    scenes = PLAIN + HARD
    program = mpi.compile(build, "mpi/waits.c", "-O2")
    told, living, dead = hang(mpi, len(scenes) + 1, program, *scenes)
    check(living, told, whole=range(len(scenes if mpi.family == "openmpi" else PLAIN)))
    check(dead, told, whole=range(len(PLAIN)))


@pytest.mark.parametrize("library", [OPENMPI, MPICH], ids=lambda mpi: mpi.name)
def test_an_unoptimised_program_at_a_fixed_address(library, build, hang):
    program = library.compile(build, "mpi/waits.c", "-O0", "-no-pie", "-fno-pie", "-s")
    told, living, dead = hang(library, 3, program, "recv", "sendrecv")
    for stacks in living, dead:
        check(stacks, told, whole=[0, 1])


def test_a_rank_that_is_between_two_libraries(root, build, spawn, tmp_path):
    """A stub is no frame, so the innermost one does not start where the copy of the stack does."""
    job = spawn(*MPICH.launch(2, MPICH.compile(build, "mpi/waits.c", "-O2"), "stale"),
                env=MPICH.env)
    job.wait_output("}", 2)
    [rank] = [pid for pid in descendants(job.pid)
              if b"\0PMI_RANK=0\0" in Path(f"/proc/{pid}/environ").read_bytes()]
    said = tool("gdb", "-nx", "-batch", "-p", rank, "-ex", "break *'ucp_worker_progress@plt'",
                "-ex", "continue", "-ex", f"shell '{ACCELSNOOP}' stacks --json -p {rank} >stacks",
                cwd=tmp_path)
    assert "Breakpoint 1, " in said
    told = Events(map(json.loads, job.stdout.splitlines()))
    check(main_threads(event_lines.parse((tmp_path / "stacks").read_bytes())),
          told.of("wait", rank=0), whole=[0])


BINDINGS = [(library, []) for library in builds() if not library.abi]
BINDINGS += [(library, ["-DMODULE=mpi_f08"]) for library in (OPENMPI, MPICH)]


@pytest.mark.parametrize("library, flags", BINDINGS,
                         ids=[library.name + "-f08" * len(flags) for library, flags in BINDINGS])
def test_fortran(library, flags, build, hang):
    told, living, dead = hang(library, 3, library.compile(build, "mpi/waits.F90", *flags))
    check(living, told, whole=[0, 1, 2])
    check(dead, told, whole=[0, 1, 2])


def test_mpi4py(hang):
    told, living, dead = hang(OPENMPI, 3, sys.executable, FIXTURES / "mpi/waits.py")
    check(living, told, whole=[0, 1, 2])
    check(dead, told, whole=[0, 1, 2])
