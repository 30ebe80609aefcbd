# SPDX-License-Identifier: BSD-2-Clause
"""How fast `report` reads, and how its page opens."""
import json
from pathlib import Path
from typing import Any, Iterator

from contenders import Bench
from harness.browser import RANKS, chromium, write_wide_job
from harness.paths import ACCELSNOOP, FIXTURES, prefixes_with
from measure import Line, Samples, at_most, compare, versus

ERRORS, PROCESSES, SITES = 200000, 64, 10
# Naming the columns is DuckDB's fastest way.
QUERY = """set threads = 1;
select function, class, caller, count(*), min(time), count(distinct rank)
from read_json('{}', format = 'newline_delimited', columns = {{type: 'varchar', time: 'varchar',
    function: 'varchar', class: 'varchar', caller: 'varchar', rank: 'int'}})
where type = 'mpi.error' group by all"""
AFTER_FIRST_FRAME = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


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

    def cpu_seconds(*command: Any) -> float:
        run = bench.run("time", "-f", "%U %S", *command)
        assert run.stdout.count(f"{ERRORS // SITES}") >= SITES
        return sum(map(float, run.stderr.split()))

    ours, theirs = compare(
        7, lambda: cpu_seconds(ACCELSNOOP, "report", "--json", path),
        lambda: cpu_seconds(prefix / "bin/duckdb", "-csv", "-c", QUERY.format(path)))
    yield versus(f"CPU time of `report` on {ERRORS:,} errors with stacks "
                 f"({path.stat().st_size / 1e6:.0f} MB)", ours, "DuckDB", theirs, "s", 1.5)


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
