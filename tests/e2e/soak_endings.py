# SPDX-License-Identifier: BSD-2-Clause
"""Each ending many times, on a loaded machine and as skewed hosts, with no wrong blame at all."""
import os

import pytest

from harness import endings

REPEATS = int(os.environ.get("SOAK_REPEATS", 20))


@pytest.mark.parametrize("ending", endings.ENDINGS, ids=lambda ending: ending.way)
def test_ending_under_load(start_record, spawn, build, mpi, ending):
    for _ in range(os.cpu_count()):
        spawn("sh", "-c", "while :; do :; done")
    for seed in range(REPEATS):
        endings.check(ending, start_record, build, mpi, seed)
