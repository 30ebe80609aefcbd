# SPDX-License-Identifier: BSD-2-Clause
"""How quickly the collector starts, attaches and ends, what it costs at rest, and how it scales."""
import contextlib
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import Any, Iterator

from contenders import (TIMEOUT, Bench, elapsed_ns, probe_points, require_all, tail, timed,
                        wait_exactly)
from harness.gpu import BUILT, DEBIAN, answers_in
from harness.mpi import MPICH, OPENMPI
from harness.namespaces import PidNamespace
from harness.process import wait_until
from measure import (Line, Samples, alternate, at_most, columns, compare, cpu_seconds, megabytes,
                     versus)
from rows_calls import LOADED, QUERY, many_kernels

# The library's name comes late, on standard input, so that the collector cannot prepare for it.
OPENER = """
import ctypes, sys, time
path = input()
began = time.monotonic_ns()
ctypes.CDLL(path)
print(f"clock ns={began}", flush=True)
sys.stdin.read()
"""
IDLE_SECONDS = 5


def start(bench: Bench) -> Iterator[Line]:
    library = bench.private_copy(DEBIAN.library)
    peer = bench.bpftrace_command("loader.bt", library, probe_points(library)[QUERY])

    def ours() -> float:
        began = time.monotonic()
        with bench.collector("--", "/bin/true") as collector:
            wait_exactly(collector)
            return time.monotonic() - began

    def theirs() -> float:
        began = time.monotonic()
        wait_exactly(bench.spawn(*peer, "-c", "/bin/true"))
        return time.monotonic() - began

    times, peer_times = compare(21, ours, theirs)
    yield versus("`record -- true`, start to exit", times, "bpftrace", peer_times, "s", 0.4)


def attach(bench: Bench) -> Iterator[Line]:
    def delay(library: Path) -> float:
        copy = bench.private_copy(library, unseen=True)
        with bench.collector("-q", "--", sys.executable, "-c", OPENER) as collector:
            collector.wait_event("start")
            collector.send(str(copy))
            [event] = collector.wait_event("attach", library=str(copy), late=True)
            began = answers_in(collector.wait().stdout).one("clock")["ns"]
        return (event["mono_ns"] - began) / 1e6

    libraries = [("Open MPI", OPENMPI.library, 20), ("ROCr", DEBIAN.library, 20),
                 ("MPICH", MPICH.library, 100)]
    delays = compare(5, *(lambda library=library: delay(library) for _, library, _ in libraries))
    for (name, _, limit), samples in zip(libraries, delays):
        yield at_most(f"An unseen {name}, from `dlopen` to attached", samples, "ms", limit)


def leave(bench: Bench) -> Iterator[Line]:
    copies = 1 + 200 // len(probe_points(DEBIAN.library))
    known = [f"--lib={bench.private_copy(DEBIAN.library)}" for _ in range(copies)]
    target = bench.spawn("cat")

    def stop() -> float:
        with bench.collector("-q", *known, "-p", target.pid) as collector:
            attached = collector.wait_event("attach", copies, runtime="hsa")
            assert sum(map(len, attached.field("probes"))) >= 200
            began = time.monotonic()
            collector.signal(signal.SIGINT)
            wait_exactly(collector)
            return time.monotonic() - began

    yield at_most("Exit with 200 probes attached", compare(5, stop)[0], "s", 0.5)


def idle(bench: Bench) -> Iterator[Line]:
    node = bench.enter_context(contextlib.closing(PidNamespace()))
    library = bench.private_copy(DEBIAN.library)

    def ours() -> tuple[float, float]:
        with bench.collector("-a", namespace=node) as collector:
            collector.wait_event("start")
            time.sleep(1)
            before = cpu_seconds(collector.pid)
            time.sleep(IDLE_SECONDS)
            percent = 100 * (cpu_seconds(collector.pid) - before) / IDLE_SECONDS
            size = megabytes(collector.pid)
            collector.stop()
        return percent, size

    def theirs() -> tuple[float]:
        with bench.bpftrace("loader.bt", library, probe_points(library)[QUERY]) as tracer:
            return (megabytes(tracer.pid),)

    (percent, size), (peer_size,) = map(columns, alternate(3, ours, theirs))
    yield at_most("`-a` on an idle node, CPU", percent, "% of a core", 0.1)
    yield versus("`-a` on an idle node, memory", size, "bpftrace", peer_size, "MB", 0.3)
    yield at_most("`-a` on an idle node, memory", size, "MB", 25)


def repeated(count: int, *command: Any) -> list:
    return timed("sh", "-ec", f'for _ in $(seq {count}); do "$@"; done', "sh", *command)


def churn(bench: Bench) -> Iterator[Line]:
    count = 500
    node = bench.enter_context(contextlib.closing(PidNamespace()))

    def untraced() -> float:
        return elapsed_ns(bench.run(*repeated(count, "/bin/true"), namespace=node)) / count / 1e3

    def traced() -> float:
        with bench.collector("-a", namespace=node) as collector:
            collector.wait_event("start")
            each = untraced()
            require_all(collector.stop(), "start", 1)
        return each

    ours, bare = compare(31, traced, untraced)
    yield versus("Fork and exec under `-a`", ours, "no collector", bare, "us", 1.03)


def scale(bench: Bench) -> Iterator[Line]:
    """Each job ends with a load that fails, which tells when all before it has been written."""
    last = ["keep", "file", BUILT / "blas-gfx90a.co", "pause"]

    def cost(command: list, kind: str, count: int) -> tuple[float, float]:
        gated = ["sh", "-c", 'read -r _; exec "$@"', "sh", *command]
        with bench.collector("-q", "--lib", BUILT / "libascend_dump.so", "--", *gated) as collector:
            collector.wait_event("start")
            before = cpu_seconds(collector.pid)
            collector.send()
            wait_until(lambda: b'"gpu_target"' in tail(collector), "the last event", TIMEOUT)
            spent, size = cpu_seconds(collector.pid) - before, megabytes(collector.pid)
            require_all(collector.wait(), kind, count)
        return spent, size

    def processes(count: int) -> tuple[list, str, int]:
        loop = repeated(count, BUILT / "adump-host", BUILT / "adump_plugin.so", "replace")
        script = f"{shlex.join(map(str, loop))} && {shlex.join(map(str, DEBIAN.driver(*last)))}"
        return ["sh", "-c", script], "adump.register", count

    def kernels(count: int) -> tuple[list, str, int]:
        path = many_kernels(bench, count)
        return DEBIAN.driver("file", path, "freeze", *last), "hsa.kernel", count

    def events(count: int) -> tuple[list, str, int]:
        return DEBIAN.driver(*LOADED, "calls", count, 1, *last), "hsa.call", count

    def grow(small: tuple, large: tuple) -> Iterator[list[Samples]]:
        return map(columns, alternate(3, lambda: cost(*small), lambda: cost(*large)))

    for job, count in (processes, 200), (kernels, 2000), (events, 100_000):
        (time_before, size_before), (time_after, size_after) = grow(job(count), job(10 * count))
        what, fewer = f"{10 * count:,} {job.__name__}", f"with {count:,}"
        yield versus(f"Collector's CPU time for {what}", time_after, fewer, time_before, "s", 11)
        if job is events:
            yield versus(f"Its memory after {what}", size_after, fewer, size_before, "MB", 1.1)
