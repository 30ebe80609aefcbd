# SPDX-License-Identifier: BSD-2-Clause
"""Debian's rocSPARSE, whose 12,565 kernels are too many for every run of the tests."""
import json
import re

from harness.events import Events
from harness.gpu import check_library, library_loader
from harness.mpi import DEBIAN_LIBS
from harness.process import tool

ROCSPARSE = (DEBIAN_LIBS / "librocsparse.so.0").resolve()
PROCESSES = 8
TWO_SCREENS = 100


def test_eight_processes_fit_in_a_gigabyte(start_record, accelsnoop, tmp_path):
    ranks = f'for i in $(seq {PROCESSES}); do "$@" <&3 & done 3<&0; wait'
    run = start_record("--max-size", "1G", "--", "sh", "-c", ranks, "sh",
                       *library_loader(ROCSPARSE))
    for count in range(1, PROCESSES + 1):
        run.wait_output("loaded", count)
    events = run.wait(timeout=600).events
    assert sum(file.stat().st_size for file in run.dir.rglob("*")) <= 1 << 30
    assert len(run.stderr.splitlines()) < TWO_SCREENS
    assert len(accelsnoop("report", run.dir).stdout.splitlines()) < TWO_SCREENS

    pid = events.of("hsa.load")[0]["pid"]
    count = check_library(Events(e for e in events if e.get("pid") == pid), ROCSPARSE, tmp_path)
    found = [json.loads(line) for line in
             accelsnoop("resolve", "--json", run.dir, "*").stdout.splitlines()]
    assert len(found) == PROCESSES * count and all("line" in kernel for kernel in found)

    advice = accelsnoop("export", "--format", "perf", "--kernels", "csrsv_kernel<1024u, 64u, true",
                        "-o", "out", run.dir).stderr
    inject, report = re.findall(r"^  (perf inject .*|perf report .*srcline.*)$", advice, re.M)
    assert "csrsv_kernel" in tool("sh", "-ec", f"{inject}; {report}", cwd=tmp_path,
                                  env={"HOME": tmp_path})
