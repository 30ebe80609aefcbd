# SPDX-License-Identifier: BSD-2-Clause
"""Usage: run.py [ROW...]   Measures the rows, or all of them, and prints a Markdown table."""
import os
import platform
import re
import sys
import time
import traceback
from pathlib import Path

import rows_calls
import rows_collector
import rows_endings
import rows_gpu
import rows_mpi
import rows_python
import rows_reading
import rows_recording
import rows_slurm
import rows_stacks
from contenders import Bench
from harness import namespaces
from harness.process import tool
from measure import Line

ROWS = {row.__name__: row for row in [
    rows_mpi.pingpong, rows_mpi.hpcc, rows_calls.loader, rows_calls.endbr, rows_calls.flood,
    rows_calls.rate, rows_mpi.error, rows_mpi.storm, rows_mpi.burst, rows_collector.start,
    rows_collector.attach, rows_collector.leave, rows_collector.idle, rows_collector.churn,
    rows_calls.load, rows_collector.scale, rows_recording.delay, rows_recording.report,
    rows_reading.reading, rows_reading.growth, rows_reading.page,
    rows_endings.signals, rows_endings.crashes, rows_endings.stacks,
    rows_stacks.merge,
    rows_slurm.prolog, rows_gpu.launches, rows_gpu.collectives, rows_gpu.nccl,
    rows_python.python]}


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return (f"{model}, {os.cpu_count()} CPUs, Linux {platform.release()}, "
            f"{tool('bpftrace', '--version').strip()}.")


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in ROWS]:
        sys.exit(f"no row is named {unknown[0]} (choose from: {' '.join(ROWS)})")
    if os.geteuid() != 0:
        sys.exit("tracing needs root (run: sudo make bench)")
    namespaces.isolate()

    began, broken = time.monotonic(), []
    print(f"{machine()}\n\n{Line.HEADER}", flush=True)
    for name in names or ROWS:
        try:
            with Bench() as bench:
                for line in ROWS[name](bench):
                    print(line, flush=True)
        except Exception:
            traceback.print_exc()
            broken.append(name)
    print(f"\nThat took {time.monotonic() - began:.0f} s.", file=sys.stderr)
    if broken:
        print(f"could not measure: {' '.join(broken)}", file=sys.stderr)
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
