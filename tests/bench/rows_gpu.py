# SPDX-License-Identifier: BSD-2-Clause
"""That launches and healthy collectives hit no probe, and what a huge library costs to attach."""
import os
import re
import signal
import sys
from pathlib import Path
from typing import Callable, Iterator

from contenders import PROGRAMS, Bench
from harness.gpu import BUILT, DEBIAN, Rocr, answers_in, folders_with
from harness.mpi import DEBIAN_LIBS
from harness.paths import ACCELSNOOP
from harness.process import descendants, tool
from harness.resources import status_of
from measure import Line, Samples, alternate, at_most, columns
from rows_collector import OPENER


def hits(bench: Bench, libraries: list[Path], command: list) -> int:
    """How often bpftrace sees the command pass the places that we probe."""
    places = [f"uprobe:{library}:{address}" for library in libraries
              for address in re.findall(r"^\s+(0x\w+) ", tool(ACCELSNOOP, "check", library), re.M)]
    tracer = bench.spawn("bpftrace", "--unsafe", "-e", f"{','.join(places)} {{ @hits = count(); }}")
    tracer.wait_while_running(lambda: "poll" in Path(f"/proc/{tracer.pid}/wchan").read_text(),
                              "bpftrace to attach")
    program = bench.spawn(*command).wait(None, timeout=600)
    assert program.status in (0, 1) and "hipError" not in program.stdout, program
    tracer.signal(signal.SIGINT)
    return int(re.findall(r"@hits: (\d+)", tracer.wait().stdout)[0])


def added_hits(bench: Bench, what: str, libraries: list[Path], count: int,
               command: Callable[[int], list]) -> Line:
    """Each run does hit some probes, which shows that they are counted."""
    few, many = (hits(bench, libraries, command(number)) for number in (1, 1 + count))
    return at_most(f"Probe hits in {count:,} {what}", Samples([many - few]), "hits", 0)


def launches(bench: Bench) -> Iterator[Line]:
    rocr = Rocr(bench.private_copy(DEBIAN.library))
    hip = bench.private_copy(DEBIAN_LIBS / "libamdhip64.so.5")
    yield added_hits(bench, "kernel launches through HIP", [rocr.library, hip], 100_000,
                     lambda count: Rocr(rocr.library, hip.parent).command(
                         PROGRAMS / "hip-launch", BUILT / "blas.bundle", count))


def collectives(bench: Bench) -> Iterator[Line]:
    [(_, libs)] = folders_with("librccl.so.1")
    rccl = bench.private_copy(libs / "librccl.so.1")
    tool("gcc", "-D_GNU_SOURCE", "-rdynamic", "-Wl,--allow-shlib-undefined,-z,execstack",
         Path(__file__).parents[1] / "fixtures/nccl/driver.c", rccl, "-o", bench.folder / "driver")
    yield added_hits(bench, "all-reduces of RCCL", [rccl], 1000,
                     lambda count: Rocr(rccl, libs).command(bench.folder / "driver", count, 1,
                                                            env=["NCCL_SOCKET_IFNAME=lo"]))


def nccl(bench: Bench) -> Iterator[Line]:
    [(_, libs)] = folders_with("libnccl.so.2")

    def attach() -> tuple[float, float]:
        copy = bench.private_copy(libs / "libnccl.so.2")
        with bench.collector("-q", "--", "env",
                             f"LD_PRELOAD={libs}/libstdc++.so.6", sys.executable, "-c",
                             OPENER) as collector:
            collector.wait_event("start")
            collector.send(str(copy))
            [event] = collector.wait_event("attach", library=str(copy), late=True, missing=[])
            peak_kib = max(int(status_of(pid)["VmHWM"].split()[0])
                           for pid in descendants(collector.pid)
                           if os.path.samefile(f"/proc/{pid}/exe", ACCELSNOOP))
            began = answers_in(collector.wait().stdout).one("clock")["ns"]
        copy.unlink()
        return (event["mono_ns"] - began) / 1e6, peak_kib * 1024 / 1e6

    size = (libs / "libnccl.so.2").stat().st_size / 1e6
    delays, peaks = columns(alternate(3, attach)[0])
    yield at_most(f"An unseen NCCL of {size:.0f} MB, from `dlopen` to attached", delays, "ms", 200)
    yield at_most("The inspector's peak memory meanwhile", peaks, "MB", 300)
