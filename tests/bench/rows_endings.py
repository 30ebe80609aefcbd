# SPDX-License-Identifier: BSD-2-Clause
"""What the evidence of crashes costs, and how quickly `stacks` answers."""
import ctypes
import os
import signal
import time
from pathlib import Path
from typing import Any, Iterator

from contenders import TIMEOUT, Bench, elapsed_ns, wait_exactly
from harness import events
from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP
from harness.process import Process, descendants, wait_until
from measure import Line, at_most, compare, versus
from rows_mpi import ALONE, WORKLOAD

RANKS = 192
SYS_TGKILL = {"x86_64": 234, "aarch64": 131}[os.uname().machine]


def signals(bench: Bench) -> Iterator[Line]:
    count = 300_000
    for workload, name in ("signals", "SIGUSR1"), ("faults", "SIGSEGV"):
        job = [WORKLOAD, workload, count]
        traced, untraced = compare(
            9,
            lambda: bench.traced_ns(job, "mpi.finalize", 1, env=ALONE) / count / 1e3,
            lambda: elapsed_ns(bench.run(*job, env=ALONE)) / count / 1e3)
        yield at_most(f"Time added to a {name} that a rank handles", traced.minus(untraced), "us",
                      1)


def ranks_below(launcher: Process) -> list[int]:
    return [pid for pid in descendants(launcher.pid)
            if Path(f"/proc/{pid}/comm").read_text() == WORKLOAD.name + "\n"]


def wait_for(process: Process, text: str, count: int = 1) -> None:
    wait_until(lambda: process.stdout.count(text) >= count, text, TIMEOUT)


def crashes(bench: Bench) -> Iterator[Line]:
    """The collector is stopped meanwhile, and so is the launcher, which would kill the slow."""
    job = OPENMPI.launch(RANKS, WORKLOAD, "crash", 0)
    with bench.collector("-q", "--", *job, env=OPENMPI.env) as collector:
        wait_for(collector, "paused")
        collector.send()
        wait_for(collector, "ready", RANKS)
        ranks = ranks_below(collector)
        launcher = collector.so_far().of("process.start")[0]["parent"]
        with collector.stopped():
            os.kill(launcher, signal.SIGSTOP)
            for rank in ranks:
                ctypes.CDLL(None).syscall(SYS_TGKILL, rank, rank, signal.SIGWINCH)
            wait_until(lambda: all(") Z" in Path(f"/proc/{rank}/stat").read_text()
                                   for rank in ranks), "the crashes", TIMEOUT)
            os.kill(launcher, signal.SIGCONT)
        kept = collector.wait(None, TIMEOUT).events.of("process.crash", code="SEGV_MAPERR")
        whole = {crash["rank"] for crash in kept if crash.get("caller")}
    yield Line(f"Crashes kept of {RANKS} ranks that crash at once, with 64 KB stacks",
               str(len(whole)), None, str(RANKS), len(whole) == RANKS)


def stacks(bench: Bench) -> Iterator[Line]:
    """The ranks wait asleep, so that two CPUs are not what is measured."""
    def hung_job(ranks: int) -> Process:
        job = bench.spawn(*OPENMPI.launch(ranks, WORKLOAD, "crash", 0), env=OPENMPI.env)
        wait_for(job, "paused")
        job.send()
        wait_for(job, "ready", ranks)
        return job

    def seconds(*commands: list[Any]) -> float:
        began = time.monotonic()
        for command in commands:
            wait_exactly(bench.spawn(*command))
        return time.monotonic() - began

    def ours(job: Process) -> list[Any]:
        return [ACCELSNOOP, "stacks", "-p", job.pid]

    small = hung_job(32)
    pids = ranks_below(small)
    taken = events.parse(bench.run(*ours(small), "--json").stdout_bytes).of("process.stack")
    assert sum("mpi.c:" in stack.get("caller", "") for stack in taken) == len(pids)
    few, eu_stack = compare(5, lambda: seconds(ours(small)),
                            lambda: seconds(*(["eu-stack", "-s", "-p", pid] for pid in pids)))
    [gdb] = compare(1, lambda: seconds(*(["gdb", "-nx", "-batch", "-p", pid, "-ex",
                                          "thread apply all backtrace"] for pid in pids)))
    yield versus("`stacks` on 32 ranks, start to exit", few, "`eu-stack -s`", eu_stack, "s", 0.5)
    yield versus("`stacks` on 32 ranks, start to exit", few, "gdb", gdb, "s", 0.05)
    small.close()
    large = hung_job(RANKS)
    [many] = compare(5, lambda: seconds(ours(large)))
    yield versus(f"`stacks` on {RANKS} ranks", many, "on 32", few, "s", 6)
