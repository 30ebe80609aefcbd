# SPDX-License-Identifier: BSD-2-Clause
"""The table of the ways in which a job can die, and the verdict that each must get."""
import datetime
import functools
import json
import random
import re
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

import pytest

from .builder import Builder
from .collector import Collector
from .mpi import MPICH, Mpi
from .paths import ACCELSNOOP
from .process import tool

SOURCE = "mpi/endings.c"


@dataclass(frozen=True)
class Ending:
    way: str
    kind: str
    words: str
    stop: Optional[str] = None  # where gdb finds the line; "" for at a signal
    ranks: str = "2"
    alike: bool = False  # all fail, but the launcher may kill some first


ENDINGS = [
    Ending("segv", "crash", "SIGSEGV in fail", ""),
    Ending("segv_handler", "crash", "a null pointer", ""),
    Ending("segv_on_all", "crash", "SIGSEGV", "", alike=True),
    Ending("assertion", "crash", "size < 0", ""),
    Ending("overflow", "crash", "stack overflow"),
    Ending("abort", "abort", "MPI_Abort with code 42", "MPI_Abort"),
    Ending("mpi_error", "mpi_error", "MPI_Send with MPI_ERR_RANK", "MPI_Send"),
    Ending("unhandled_error", "abort", "just after it had failed in MPI_Send", "MPI_Abort"),
    Ending("exit", "exit", "status 3", "exit"),
    Ending("exit_0", "exit", "without MPI_Finalize", "exit"),
    Ending("exit_0_handler", "exit", "without MPI_Finalize", "exit"),
    Ending("status_on_all", "exit", "status 1", alike=True),
    Ending("sigkill", "killed", "SIGKILL from its own process", "raise"),
    Ending("exit_before_init", "never_started", "status 2", "exit"),
    Ending("init_fails", "mpi_error", "MPI_Init"),
]


@functools.cache
def line_by_gdb(build: Builder, ending: Ending) -> str:
    """Run alone, the program is its own last rank."""
    stop = ["-ex", f"break {ending.stop}"] if ending.stop else []
    early = {"OMPI_COMM_WORLD_RANK": "2"} if ending.way == "exit_before_init" else {}
    said = tool("gdb", "-nx", "-batch", "-ex", "set breakpoint pending on",
                *stop, "-ex", "run", "-ex", "backtrace 20", "--args",
                MPICH.compile(build, SOURCE), ending.way, env=MPICH.env | early)
    return re.findall(r"^#\d+ .* at \S*(endings.c:\d+)$", said, re.M)[0]


def jobs_in(*recordings: Path) -> list[dict]:
    return json.loads(tool(ACCELSNOOP, "report", "--json", *recordings))["jobs"]


def as_hosts(recording: Path, seed: int) -> list[Path]:
    """A recording for each rank, as from hosts whose clocks are up to 8 s apart."""
    events = [json.loads(line) for line in (recording / "events.jsonl").open()]
    chance = random.Random(seed)
    files = []
    for rank in sorted({event["rank"] for event in events if "rank" in event}):
        skew = datetime.timedelta(seconds=chance.randint(-4, 4))
        files.append(recording.with_name(f"{recording.name}-{seed}-node{rank}.jsonl"))
        with files[-1].open("w") as file:
            for event in events:
                if "pid" not in event or event.get("rank") == rank:
                    second = datetime.datetime.fromisoformat(event["time"][:19]) + skew
                    moved = {"host": f"node{rank}", "time": second.isoformat() + event["time"][19:]}
                    print(json.dumps(event | moved), file=file)
    chance.shuffle(files)
    return files


def end_hydra(run: Collector, rank: int) -> None:
    """It waits for ever for a rank that has ended before MPI_Init."""
    run.wait_event("process.exit", rank=rank)
    if run.status is None:
        run.signal(signal.SIGTERM)


def check(ending: Ending, start_record: Callable, build: Builder, mpi: Mpi,
          seed: int = 0) -> None:
    """Runs the job, and holds its verdict to the table: on one host, and as three."""
    app = mpi.compile(build, SOURCE)
    run = start_record("--", *mpi.launch(3, app, ending.way), env=mpi.env)
    if ending.kind == "never_started" and mpi.family == "mpich":
        end_hydra(run, 2)
    if run.wait(None).status == 0 and ending.way == "init_fails":
        pytest.skip("this build has no transport that the program can take away")
    for recordings in [[run.dir], as_hosts(run.dir, seed), as_hosts(run.dir, seed + 1000)]:
        [job] = jobs_in(*recordings)
        verdict = job["verdict"]
        assert verdict["kind"] == ending.kind and ending.words in verdict["summary"], verdict
        assert ending.alike or verdict["ranks"] == ending.ranks, verdict
        assert ending.alike or job["first_failure"]["rank"] == int(ending.ranks)
        assert "other_causes" not in job, job["other_causes"]
        if ending.stop is not None:
            assert verdict["caller"] == line_by_gdb(build, ending)
            assert verdict["caller"] in verdict["summary"]
        if recordings == [run.dir]:
            assert f"\n  {verdict['summary']}\n" in run.stderr
