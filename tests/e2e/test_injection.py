# SPDX-License-Identifier: BSD-2-Clause
"""Whichever call of the collector fails, the recording is whole or says that it is not."""
import random

import pytest

from harness.injection import MODES, Injection

SAMPLE_SIZE = 12


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_sample_of_failing_calls(tmp_path, build, emitter, spawn_record, paused, pid_namespace,
                                   mode):
    injection = Injection(mode, tmp_path, build, emitter, spawn_record, paused, pid_namespace)
    events = injection.events
    assert events.one("adump.register", tensor_type=1001, rank=3)["caller"].startswith("emitter.c:")
    assert len(events.of("hsa.load")) == 2 and all(events.of("hsa.load").field("object"))
    if mode == "command":
        assert events.one("mpi.error", class_="MPI_ERR_RANK") and events.one("hsa.fault")
        assert events.one("process.crash", comm="emitter")
    else:
        assert events.one("python.exception", exception="KeyError")
    for number in random.Random(1).sample(range(2, injection.calls + 1), SAMPLE_SIZE):
        injection.outcome(number)
