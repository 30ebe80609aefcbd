# SPDX-License-Identifier: BSD-2-Clause
"""What Python's frames cost a rank."""
import sys
from pathlib import Path
from typing import Iterator

from contenders import Bench, elapsed_ns
from measure import Line, at_most, compare
from rows_mpi import ALONE

KINDS, EACH, DEPTH = 50, 20, 20


def python(bench: Bench) -> Iterator[Line]:
    job = [sys.executable, Path(__file__).with_name("errors.py"), KINDS, EACH, DEPTH]
    count = KINDS * EACH

    def traced() -> float:
        with bench.collector("-q", "--", *job, env=ALONE) as collector:
            collector.wait_event("mpi.init")
            stacks = collector.wait().events.of("mpi.error").field("stack")
            depths = [sum("language" in frame for frame in stack or []) for stack in stacks]
            assert depths == [DEPTH] * count, "not every error has its Python frames"
            return elapsed_ns(collector) / 1e3

    cost, bare = compare(5, traced, lambda: elapsed_ns(bench.run(*job, env=ALONE)) / 1e3)
    yield at_most(f"An error with its stack and {DEPTH} Python frames, median cost to the rank",
                  cost.minus(bare), "us", 60)
