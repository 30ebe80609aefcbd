# SPDX-License-Identifier: BSD-2-Clause
"""An enterprise kernel may have any mix of features. `check` and `record` name what is lacking."""
import re
from pathlib import Path

import pytest

from harness.paths import ACCELSNOOP


def check_both_name(spawn, feature, *wrapper):
    assert re.search(rf"^  {feature} +no: ", spawn(*wrapper, ACCELSNOOP, "check").wait(1).stdout,
                     re.M)
    run = spawn(*wrapper, ACCELSNOOP, "record", "--", "echo", "ran").wait(125)
    assert f"this kernel has no {feature}: " in run.stderr and not run.stdout


def test_uprobes(mount, spawn):
    mount(Path("/sys/bus/event_source/devices"), "-t", "tmpfs", "none")
    check_both_name(spawn, "uprobes")


@pytest.mark.slow  # LeakSanitizer does not work under strace
def test_openat2(root, spawn):
    check_both_name(spawn, "openat2", "strace", "-o", "trace", "-e", "trace=openat2",
                    "-e", "inject=openat2:error=ENOSYS")
