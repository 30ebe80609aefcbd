# SPDX-License-Identifier: BSD-2-Clause
"""How fast recordings are read, and how the page opens."""
import json
import random
import resource
from pathlib import Path
from typing import Any, Callable, Iterator

from contenders import Bench
from harness.browser import RANKS, chromium, write_wide_job
from harness.paths import ACCELSNOOP, FIXTURES, prefixes_with
from harness.written import Node
from measure import Line, Samples, at_most, compare, versus

ERRORS, PROCESSES, SITES = 200000, 64, 10
# Naming the columns is DuckDB's fastest way.
QUERY = """set threads = 1;
select function, class, caller, count(*), min(time), count(distinct rank)
from read_json('{}', format = 'newline_delimited', columns = {{type: 'varchar', time: 'varchar',
    function: 'varchar', class: 'varchar', caller: 'varchar', rank: 'int'}})
where type = 'mpi.error' group by all"""
AFTER_FIRST_FRAME = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"

KERNEL = "0x7f0000001100"


def cpu_seconds(bench: Bench, command: list[Any], text: str, count: int) -> float:
    """Of a reader, which must print the text that many times or more."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = bench.run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert run.stdout.count(text) >= count
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_errors(path: Path) -> None:
    """Copies of a recorded error with seven frames."""
    lines = (FIXTURES / "release-0.1/recording/events.jsonl").read_text().splitlines()
    [error] = [event for event in map(json.loads, lines) if event.get("fatal") is False]
    with path.open("w") as file:
        for number in range(ERRORS):
            rank = number % PROCESSES
            error |= {"pid": 1000 + rank, "tid": 1000 + rank, "rank": rank,
                      "time": f"{error['time'][:20]}{number:09}Z",
                      "caller": f"solver.c:{number % SITES}"}
            print(json.dumps(error, separators=(",", ":")), file=file)


def reading(bench: Bench) -> Iterator[Line]:
    [prefix] = prefixes_with("bin/duckdb")
    path = bench.folder / "errors.jsonl"
    write_errors(path)

    def cost(*command: Any) -> Callable[[], float]:
        return lambda: cpu_seconds(bench, list(command), f"{ERRORS // SITES}", SITES)

    ours, theirs = compare(7, cost(ACCELSNOOP, "report", "--json", path),
                           cost(prefix / "bin/duckdb", "-csv", "-c", QUERY.format(path)))
    yield versus(f"CPU time of `report` on {ERRORS:,} errors with stacks "
                 f"({path.stat().st_size / 1e6:.0f} MB)", ours, "DuckDB", theirs, "s", 1.5)


def growth(bench: Bench) -> Iterator[Line]:
    """The two inputs that take a reader quadratic time unless it takes care."""
    def cost(node: Node, command: list[str], text: str, count: int) -> Callable[[], float]:
        path = node.dir.with_suffix(".jsonl")
        path.write_text(node.text())
        return lambda: cpu_seconds(bench, [ACCELSNOOP, command[0], path, *command[1:]], text, count)

    def shuffled(count: int) -> Callable[[], float]:
        node = Node(bench.folder, f"ranks{count}")
        for rank in random.Random(1).sample(range(count), count):
            node.process(10 + rank, rank, "job").init(1, count).count(2, 1).finish(3)
        return cost(node, ["report"], f"ranks 0-{count - 1}", 1)

    def reloads(count: int) -> Callable[[], float]:
        """The first load is another process's, and stays."""
        node = Node(bench.folder, f"loads{count}")
        place = dict(uri="file:///opt/fill.co", base="0x7f0000000000")
        for at in range(count):
            process = node.process(11 if at else 10)
            process.add("hsa.load", at, size=9624, target="gfx900", kernels=1, **place)
            process.add("hsa.kernel", at, name="fill", symbol="fill", address=KERNEL, size=40,
                        base=place["base"])
            if at:
                process.add("hsa.unload", at + 0.5, cause="destroy", **place)
        return cost(node, ["resolve", KERNEL], "fill+0x0", count)

    for what, reader, count in [("`report` on {:,} shuffled ranks", shuffled, 200000),
                                ("`resolve` on {:,} loads at one address", reloads, 50000)]:
        large, small = compare(7, reader(count), reader(count // 10))
        yield versus(f"CPU time of {what.format(count)}", large, f"with {count // 10:,}", small,
                     "s", 11)


def page(bench: Bench) -> Iterator[Line]:
    path = bench.folder / "job.html"
    run = bench.run(ACCELSNOOP, "report", "--html", *write_wide_job(bench.folder))
    size = path.write_bytes(run.stdout_bytes)
    yield at_most(f"The page of {RANKS:,} ranks", Samples([size / 1e6]), "MB", 5)
    with chromium(bench.folder) as browser:
        def seconds_to_open() -> float:
            browser.get("about:blank")
            browser.get(path.as_uri())
            return browser.execute_async_script(AFTER_FIRST_FRAME) / 1e3
        yield at_most("Its time to open in Chromium", *compare(5, seconds_to_open), "s", 2)
