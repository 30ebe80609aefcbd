# SPDX-License-Identifier: BSD-2-Clause
"""What a traced call or load costs the program, and how many the collector can take."""
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from contenders import (PROGRAMS, TIMEOUT, Bench, elapsed_ns, end_event, file_offset, probe_points,
                        require_all, tail)
from harness.gpu import BLAS, DEBIAN, LOADER, Rocr
from harness.paths import FIXTURES
from harness.process import tool, wait_until
from measure import Line, Samples, at_least, compare, cpu_seconds, figure, versus

QUERY = LOADER + "query_executable"
LOADED = ["file", BLAS, "freeze", "describe"]


def many_kernels(bench: Bench, count: int) -> Path:
    path = bench.folder / f"{count}.co"
    tool(FIXTURES / "kernels/many.sh", path, count, 10240)
    return path


@dataclass(frozen=True)
class Calls:
    """A workload of `count` calls, on a private copy of a library, under each contender."""

    bench: Bench
    library: Path
    address: int
    command: list
    count: int

    def untraced(self) -> float:
        return elapsed_ns(self.bench.run(*self.command)) / self.count / 1e3

    def traced(self, kind: str, *options: Any) -> float:
        return self.bench.traced_ns(self.command, kind, self.count, "--lib", self.library,
                                    *options) / self.count / 1e3

    def floor(self, *kinds: str) -> float:
        with self.bench.floor(self.library, *((kind, self.address) for kind in kinds)):
            return self.untraced()

    def bpftrace(self, script: str) -> tuple[float, int]:
        """The time of a call, and how many calls it printed."""
        with self.bench.bpftrace(script, self.library, self.address) as tracer:
            time = self.untraced()
        printed = tracer.stdout_bytes.count(b"\ncall ")
        assert printed, tracer
        return time, printed


def loader_calls(bench: Bench, count: int, threads: int) -> Calls:
    rocr = Rocr(bench.private_copy(DEBIAN.library))
    command = rocr.driver(*LOADED, "clock", "calls", count // threads, threads, "clock")
    return Calls(bench, rocr.library, probe_points(rocr.library)[QUERY], command, count)


def loader(bench: Bench) -> Iterator[Line]:
    calls = loader_calls(bench, 200_000, 1)
    ours, floor, peer, bare = compare(
        9, lambda: calls.traced("hsa.call"), lambda: calls.floor("entry", "return"),
        lambda: calls.bpftrace("loader.bt")[0], calls.untraced)
    what = "Time added to an HSA loader call"
    yield versus(what, ours.minus(bare), "floor", floor.minus(bare), "us", 1.25)
    yield versus(what, ours.minus(bare), "bpftrace", peer.minus(bare), "us", 0.6)


def endbr(bench: Bench) -> Iterator[Line]:
    count, library = 200_000, PROGRAMS / "libascend_dump.so"
    [address] = [int(line.split()[0], 16) for line in tool("nm", "-D", library).splitlines()
                 if "DumpException" in line]
    start = library.read_bytes()[file_offset(library, address):][:5]
    assert start == bytes.fromhex("f30f1efa55"), "the function does not start with endbr64, push"

    calls = Calls(bench, library, address, [PROGRAMS / "exceptions", count], count)
    ours, peer, bare = compare(5, lambda: calls.traced("adump.exception", "--stacks", "none"),
                               lambda: calls.bpftrace("exception.bt")[0], calls.untraced)
    yield versus("Time added to a function that starts with `endbr64` and a push", ours.minus(bare),
                 "bpftrace", peer.minus(bare), "us", 0.5)


def flood(bench: Bench) -> Iterator[Line]:
    ours, theirs = loader_calls(bench, 5_000_000, 2), loader_calls(bench, 200_000, 2)

    def lost() -> float:
        with bench.collector("--lib", ours.library, "--", *ours.command) as collector:
            end = end_event(collector.wait(timeout=TIMEOUT))
        assert end["totals"]["hsa.call"] + end["lost"] >= ours.count, end
        return end["lost"]

    counts, shares = compare(
        10, lost, lambda: 100 - 100 * theirs.bpftrace("loader.bt")[1] / theirs.count)
    yield Line(f"Lost of {ours.count:,} loader calls from two threads, default settings",
               f"{counts.show()}; bpftrace {shares.show('%')} of {theirs.count:,}", None, "0",
               not any(counts))


def rate(bench: Bench) -> Iterator[Line]:
    count = 1_000_000
    command = DEBIAN.driver(*LOADED, "pause", "calls", count, 1, "destroy", "pause")

    def alone() -> float:
        with bench.collector("-q", "--buffer-size", "512M", "--", *command) as collector:
            collector.wait_event("hsa.call", function=LOADER + "iterate_executables")
            with collector.stopped():
                collector.send()
                collector.wait_output("paused", 2)
                before = cpu_seconds(collector.pid)
            wait_until(lambda: b'"hsa.unload"' in tail(collector), "the last event")
            spent = cpu_seconds(collector.pid) - before
            require_all(collector.wait(), "hsa.call", count)
        return count / spent

    [rates] = compare(7, alone)
    yield at_least("Calls that the collector alone writes as JSON", rates, "a CPU second", 1e6)


def load(bench: Bench) -> Iterator[Line]:
    kernels = 20_000
    path = many_kernels(bench, kernels)

    def measure(way: str) -> list[Samples]:
        command = DEBIAN.driver("clock", way, path, "freeze", "clock")

        def traced() -> float:
            """The program lives on, since an object that was not copied in time is fetched."""
            with bench.collector("-q", "--", *command, "pause") as collector:
                collector.wait_event("hsa.load")
                collector.send()
                require_all(collector.wait(timeout=TIMEOUT), "hsa.kernel", kernels)
                return elapsed_ns(collector) / 1e9
        return compare(5, traced, lambda: elapsed_ns(bench.run(*command)) / 1e9)

    for way, source in ("file", "a file"), ("memory", "memory"):
        traced, untraced = measure(way)
        yield versus(f"Loading {figure(path.stat().st_size / 1e6)} MB with {kernels:,} kernels "
                     f"from {source}", traced, "untraced", untraced, "s", 1.5)
