# SPDX-License-Identifier: BSD-2-Clause
"""How soon an event is in the recording, and what reading a cluster's recordings takes."""
import json
import random
import time
from typing import Iterator

from contenders import Bench
from harness.gpu import DEBIAN
from harness.paths import ACCELSNOOP
from harness.written import Node
from measure import Line, Samples, at_most, compare
from rows_calls import LOADED, QUERY

# Past the time after which the collector dozes.
QUIET_SECONDS = 5
NODES, RANKS_A_NODE, ERRORS_A_RANK = 1000, 200, 47


def delay(bench: Bench) -> Iterator[Line]:
    command = DEBIAN.driver(*LOADED, "pause", "query", "pause")

    def after(quiet: float) -> float:
        with bench.collector("-q", "--", *command) as collector:
            collector.wait_output("paused")
            # The collector's ticks should fall anywhere.
            time.sleep(quiet + random.random())
            collector.send()
            event = collector.wait_event("hsa.call", function=QUERY)[0]
            seen = time.monotonic_ns()
            collector.wait()
        return (seen - event["mono_ns"]) / 1e6

    awake, dozing = compare(11, lambda: after(0), lambda: after(QUIET_SECONDS))
    yield at_most("From an event to its line on disk", awake, "ms", 1000)
    yield at_most(f"The same after {QUIET_SECONDS} quiet seconds", dozing, "ms", 1000)


def write_cluster(bench: Bench) -> list:
    """One job in which each rank swallows errors at several places."""
    pattern = Node(bench.folder, "HOST")
    start = pattern.text()
    pattern.lines.clear()
    process = pattern.process(-1, -2, "job").init(1, NODES * RANKS_A_NODE)
    for number in range(ERRORS_A_RANK):
        process.error(2 + number, line=80 + number % 10)
    process.finish(100)
    lines = pattern.text()

    folders = [bench.folder / f"node{node}" for node in range(NODES)]
    for node, folder in enumerate(folders):
        text = "".join(lines.replace(": -1,", f": {1000 + local},")
                       .replace(": -2,", f": {node * RANKS_A_NODE + local},")
                       for local in range(RANKS_A_NODE))
        folder.mkdir()
        (folder / "events.jsonl").write_text((start + text).replace("HOST", folder.name))
    return folders


def report(bench: Bench) -> Iterator[Line]:
    output, seconds, peak = bench.usage(ACCELSNOOP, "report", "--json", *write_cluster(bench))
    found = json.loads(output)
    assert found["totals"]["mpi.error"] == NODES * RANKS_A_NODE * ERRORS_A_RANK
    yield at_most(f"Memory of `report` on {NODES:,} recordings of {found['events']:,} events, "
                  f"in {seconds:.0f} CPU seconds", Samples([peak]), "MB", 200)
