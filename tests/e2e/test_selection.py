# SPDX-License-Identifier: BSD-2-Clause
"""`report --job`, `--user`, `--since` and `--until`. Needs no root."""
import datetime
import json
import subprocess

import pytest

from harness.written import EPOCH, Node

HOUR = 3600


@pytest.fixture
def node(tmp_path):
    """A job starts each hour from 13:00 UTC, with the same PIDs. Rank 1 fails after a minute."""
    node = Node(tmp_path)
    jobs = [("a", "77", "alice"), ("b", "777_1", "bob"), ("c", "777_2", "bob"),
            ("a", "7777", "alice")]
    for hour, (job, batch, user) in enumerate(jobs, 1):
        start = hour * HOUR
        ranks = [node.process(10 + rank, rank, job, scheduler_job=batch) for rank in range(2)]
        for rank in ranks:
            rank.add("process.start", start, command=["solver"], cwd="/", user=user, existing=False)
            rank.init(start + 1, 2)
        ranks[1].error(start + 60, line=hour, fatal=True).exit(start + 61, 6)
        if hour == 2:
            node.add("lost", start + 100, where="ring", count=5)
        ranks[0].die(start + 600, 15)
    node.save(end=9 * HOUR)
    return node


@pytest.fixture
def report(accelsnoop, node):
    return lambda *args: json.loads(accelsnoop("report", "--json", *args, node.dir,
                                               env={"TZ": "CET-1"}).stdout)


def ago(hours):
    then = EPOCH.replace(tzinfo=datetime.timezone.utc) + datetime.timedelta(hours=hours)
    return f"{(datetime.datetime.now(datetime.timezone.utc) - then).total_seconds() / HOUR:.3f}h"


@pytest.mark.parametrize("args, hours", [
    (["--job", "77"], [1]),
    (["--job", "777"], [2, 3]),
    (["--job", "777_2"], [3]),
    (["--job", "a"], [1, 4]),
    (["--user", "alice"], [1, 4]),
    (["--user", "alice", "--since", "2026-03-01T13:30:00Z"], [4]),
    (["--since", "2026-03-01 15:30", "--until", "2026-03-01 16:30"], [3]),
    (["--until", "2026-03-01T09:30-05:00"], [1, 2]),
    (["--since", "2026-03-01", "--until", "2026-03-01 13:59:59.5 UTC"], [1]),
    (["--since", lambda: ago(2.5)], [3, 4]),
    # The culprit is dead by then, or has not failed yet.
    (["--since", "2026-03-01T16:05:00Z"], [4]),
    (["--until", "2026-03-01T13:00:30Z"], [1]),
], ids=lambda value: "-".join(str(word)[:9] for word in value))
def test_jobs_are_taken_whole(report, args, hours):
    found = report(*(arg() if callable(arg) else arg for arg in args))
    assert [(job["ranks"], job["first_failure"]["caller"]) for job in found["jobs"]] == \
        [("0-1", f"solver.c:{hour}") for hour in hours]
    assert found["totals"]["mpi.error"] == len(hours) and not found["unfinished_runs"]
    assert found["duration_ns"] == ((hours[-1] - hours[0]) * HOUR + 600) * 1e9
    assert found["lost"] == (5 if hours[0] <= 2 <= hours[-1] else 0)


def test_a_pipe_and_hosts_without_the_job(node, accelsnoop, spawn, tmp_path):
    other = Node(tmp_path, "node2")
    other.process(10, 0, "z").init(HOUR, 1)
    pipe = spawn("cat", node.dir / "events.jsonl", other.save(end=None) / "events.jsonl",
                 stdout=subprocess.PIPE)
    run = accelsnoop("report", "--json", "--job", "77", "-", stdin=pipe.popen.stdout)
    found = json.loads(run.stdout)
    assert (found["hosts"], found["job_count"], found["unfinished_runs"]) == (1, 1, [])


@pytest.mark.parametrize("args", [["--job", "7"], ["--user", "eve"], ["--until", "2026-02-01"],
                                  ["--job", "77", "--user", "bob"]], ids=" ".join)
def test_no_match_says_what_there_is(node, accelsnoop, args):
    [message] = accelsnoop("report", *args, node.dir, status=1).stderr.splitlines()
    for fact in ["jobs 77, 777_1, 777_2, 7777", "users alice, bob", "2026-03-01T12:00", "T21:00"]:
        assert fact in message


@pytest.mark.parametrize("args, cause", [
    (["--since", "01/02/2026"], "is not a time"),
    (["--until", "14:00 soon"], "is not a time"),
    (["--since", "1h", "--until", "2h"], "later than --until"),
    (["--job", ""], "not empty"),
])
def test_wrong_usage(node, accelsnoop, args, cause):
    assert cause in accelsnoop("report", *args, node.dir, status=2).stderr
