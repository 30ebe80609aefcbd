# SPDX-License-Identifier: BSD-2-Clause
"""Every open, map, read, write and attach of the collector fails in turn. Run by `make soak`."""
import collections
import os

import pytest

from harness.injection import MODES, Injection

# A slice of the calls' numbers, such as 500::7. glibc's loader crashes if its first call fails.
CALLS = slice(*(int(part) if part else None
                for part in os.environ.get("INJECT_CALLS", "2:").split(":")))


@pytest.mark.parametrize("mode", MODES)
def test_every_failing_call(tmp_path, build, emitter, spawn_record, paused, pid_namespace,
                            mode):
    injection = Injection(mode, tmp_path, build, emitter, spawn_record, paused, pid_namespace)
    outcomes, failures = collections.Counter(), []
    for number in range(injection.calls + 1)[CALLS]:
        try:
            outcomes[injection.outcome(number)] += 1
        except AssertionError as failure:
            failures.append(number)
            print(f"\n{failure}")
    print(f"\n{mode}: of {injection.calls} calls, {dict(outcomes)}")
    assert not failures
