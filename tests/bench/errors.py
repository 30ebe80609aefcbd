# SPDX-License-Identifier: BSD-2-Clause
"""errors.py KINDS EACH DEPTH: the median time of errors that each get a stack of DEPTH frames."""
import statistics
import sys
import time

from mpi4py import MPI


def fail_below(depth: int, code: int) -> int:
    if depth:
        return fail_below(depth - 1, code)
    start = time.perf_counter_ns()
    MPI.COMM_WORLD.Call_errhandler(code)
    return time.perf_counter_ns() - start


kinds, each, frames = map(int, sys.argv[1:])
sys.stdin.readline()
times = []
for kind in range(1, kinds + 1):
    times += [fail_below(frames - 3, kind) for _ in range(each)]
    time.sleep(0.01)  # for the collector, since a full ring would have errors only counted
print(f"clock ns=0\nclock ns={statistics.median_low(times)}")
