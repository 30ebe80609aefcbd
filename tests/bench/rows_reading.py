# SPDX-License-Identifier: BSD-2-Clause
"""How fast recordings are read, and how the page opens."""
import json
import random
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


def reader(bench: Bench, text: str, count: int, *command: Any) -> Callable[[], float]:
    """A contender that gives the command's CPU time. It must print the text that often or more."""
    def run() -> float:
        output, seconds, _ = bench.usage(*command)
        assert output.count(text) >= count
        return seconds
    return run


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

    each = f"{ERRORS // SITES}"
    ours, theirs = compare(
        7, reader(bench, each, SITES, ACCELSNOOP, "report", "--json", path),
        reader(bench, each, SITES, prefix / "bin/duckdb", "-csv", "-c", QUERY.format(path)))
    yield versus(f"CPU time of `report` on {ERRORS:,} errors with stacks "
                 f"({path.stat().st_size / 1e6:.0f} MB)", ours, "DuckDB", theirs, "s", 1.5)


def growth(bench: Bench) -> Iterator[Line]:
    """The two inputs that take a reader quadratic time unless it takes care."""
    def save(node: Node) -> Path:
        path = node.dir.with_suffix(".jsonl")
        path.write_text(node.text())
        return path

    def shuffled(count: int) -> Callable[[], float]:
        node = Node(bench.folder, f"ranks{count}")
        for rank in random.Random(1).sample(range(count), count):
            node.process(10 + rank, rank, "job").init(1, count).count(2, 1).finish(3)
        return reader(bench, f"ranks 0-{count - 1}", 1, ACCELSNOOP, "report", save(node))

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
        return reader(bench, "fill+0x0", count, ACCELSNOOP, "resolve", save(node), KERNEL)

    for what, make, count in [("`report` on {:,} shuffled ranks", shuffled, 200000),
                              ("`resolve` on {:,} loads at one address", reloads, 50000)]:
        large, small = compare(7, make(count), make(count // 10))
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
