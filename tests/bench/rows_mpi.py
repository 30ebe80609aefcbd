# SPDX-License-Identifier: BSD-2-Clause
"""What tracing costs an MPI job that succeeds, and one that fails."""
from typing import Any, Iterator

from contenders import PROGRAMS, TIMEOUT, Bench, elapsed_ns, probe_points, tail, timed
from harness.gpu import answers_in
from harness.mpi import OPENMPI
from harness.process import wait_until
from measure import Line, alternate, at_least, at_most, columns, compare, cpu_seconds, versus

WORKLOAD = PROGRAMS / "mpi"
# The harness has ranks yield and roam, for the sake of tests with more ranks than cores.
DEDICATED = OPENMPI.env | {"OMPI_MCA_mpi_yield_when_idle": "0"}
ALONE = OPENMPI.env | {"OMPI_MCA_ess_singleton_isolated": "1"}
# hpcc's parameters, one a line: a matrix of 1000 by 1000 on a grid of 1 by 2, and its defaults.
HPCC_INPUT = "- - out 8 1 1000 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 1 0 1"


def on_two_cores(*command: Any) -> list:
    return [OPENMPI.program("mpiexec"), "-n", 2, "--use-hwthread-cpus", "--bind-to", "hwthread",
            *command]


def pingpong(bench: Bench) -> Iterator[Line]:
    trips = 500_000
    job = on_two_cores(WORKLOAD, "pingpong", trips)
    traced, untraced = compare(
        21,
        lambda: bench.traced_ns(job, "mpi.finalize", 2, env=DEDICATED) / trips / 2,
        lambda: elapsed_ns(bench.run(*job, env=DEDICATED)) / trips / 2)
    # A host that moves the two CPUs apart doubles the latency, traced or not.
    yield versus("MPI ping-pong latency, fastest rounds", traced.lowest(5), "untraced",
                 untraced.lowest(5), "ns", 1.02)

    library = bench.private_copy(OPENMPI.library)
    probes = [("count", address) for address in probe_points(library).values()]

    def hits(count: int) -> int:
        with bench.floor(library, *probes) as floor:
            bench.run(*on_two_cores(WORKLOAD, "pingpong", count),
                      env=DEDICATED | {"LD_LIBRARY_PATH": library.parent})
        return answers_in(floor.stdout).one("hits")["count"]
    idle, busy = hits(0), hits(trips)
    assert idle, "Init and Finalize hit no probe, so the job did not use the probed library"
    yield Line(f"Probe hits in {trips:,} round trips", f"{busy - idle} (Init and Finalize: {idle})",
               None, "0", busy == idle)


def hpcc(bench: Bench) -> Iterator[Line]:
    (bench.folder / "hpccinf.txt").write_text(HPCC_INPUT.replace(" ", "\n") + "\n")
    job = timed(*on_two_cores("hpcc"))
    traced, untraced = compare(
        5,
        lambda: bench.traced_ns(job, "mpi.finalize", 2, env=DEDICATED) / 1e9,
        lambda: elapsed_ns(bench.run(*job, env=DEDICATED)) / 1e9)
    assert "Success=0" not in (bench.folder / "hpccoutf.txt").read_text()
    yield versus("hpcc's run time", traced, "untraced", untraced, "s", 1.02)


def error(bench: Bench) -> Iterator[Line]:
    count = 2000
    job = [WORKLOAD, "distinct", count]

    def traced() -> tuple[float, float]:
        with bench.collector("-q", "--", *job, env=ALONE) as collector:
            collector.wait_event("mpi.error")
            before = cpu_seconds(collector.pid)
            collector.send()
            collector.wait_output("paused", 2)
            collector.wait_event("mpi.error", count + 1)
            rate = count / (cpu_seconds(collector.pid) - before)
            assert all(collector.wait().events.of("mpi.error").field("stack"))
            return elapsed_ns(collector) / count / 1e3, rate

    def untraced() -> tuple[float]:
        return (elapsed_ns(bench.run(*job, env=ALONE)) / count / 1e3,)

    (cost, rate), (bare,) = map(columns, alternate(5, traced, untraced))
    yield at_most("An error with its stack, cost to the rank", cost.minus(bare), "us", 30)
    yield at_least("Errors with stacks that the collector writes", rate, "a CPU second", 20_000)


def storm(bench: Bench) -> Iterator[Line]:
    count = 300_000
    library = bench.private_copy(OPENMPI.library)
    job, env = [WORKLOAD, "storm", count], ALONE | {"LD_LIBRARY_PATH": library.parent}
    probes = [("entry", address) for address in probe_points(library).values()]

    def untraced() -> float:
        return elapsed_ns(bench.run(*job, env=env)) / count / 1e3

    def floor() -> float:
        with bench.floor(library, *probes):
            return untraced()

    ours, empty, bare = compare(
        7, lambda: bench.traced_ns(job, "mpi.error", count, env=env) / count / 1e3, floor, untraced)
    yield versus("Time added to an error in a storm", ours.minus(bare), "floor", empty.minus(bare),
                 "us", 1.25)


def burst(bench: Bench) -> Iterator[Line]:
    """Few cores cannot fail 192 ranks at once, so the collector is stopped while they do."""
    ranks = 192
    job = OPENMPI.launch(ranks, WORKLOAD, "burst", 1)
    with bench.collector("-q", "--", *job, env=OPENMPI.env) as collector:
        wait_until(lambda: collector.stdout or collector.status is not None, "the job", TIMEOUT)
        collector.wait_event("mpi.init", ranks)
        with collector.stopped():
            collector.send()
            collector.wait_output("paused", 2)
            assert b'"mpi.error"' not in tail(collector)
        collector.wait(timeout=TIMEOUT)
        whole = {e["rank"] for e in collector.events.of("mpi.error") if e.get("stack")}
    yield Line(f"First errors kept of {ranks} ranks that fail at once, with 64 KB stacks",
               str(len(whole)), None, str(ranks), len(whole) == ranks)
