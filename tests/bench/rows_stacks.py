# SPDX-License-Identifier: BSD-2-Clause
"""What merging the stacks of a very large job takes."""
from typing import Iterator

from contenders import Bench
from harness.paths import ACCELSNOOP
from harness.written import Node, hung_job
from measure import Line, Samples, at_most

RANKS = 100_000


def merge(bench: Bench) -> Iterator[Line]:
    node = Node(bench.folder)
    hung_job(node, RANKS)
    (bench.folder / "hung.jsonl").write_text(node.text())
    output, seconds, peak = bench.usage(ACCELSNOOP, "report", bench.folder / "hung.jsonl")
    assert f"ranks 0-1,3-{RANKS - 1} in MPI_Allreduce" in output
    yield at_most(f"Memory of `report` on the stacks of {RANKS:,} ranks, in "
                  f"{len(output.splitlines())} lines and {seconds:.1f} CPU seconds",
                  Samples([peak]), "MB", 200)
