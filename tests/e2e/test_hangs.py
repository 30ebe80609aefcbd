# SPDX-License-Identifier: BSD-2-Clause
"""Where the ranks of a hung job are: on request, at a stall and at the kill."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import events as event_lines
from harness.builder import line_of
from harness.mpi import OPENMPI
from harness.node import fuse_mount
from harness.paths import FIXTURES
from harness.process import tool, wait_until
from harness.resources import suspend

SOURCE = "mpi/hangs.c"
RANKS = 3
JOIN = ("MPI_Barrier", "join")
# For each rank, its call and the mark on its line.
HANGS = {
    "receives": [("MPI_Recv", "receives"), ("MPI_Recv", "receives"), JOIN],
    "ring": [("MPI_Ssend", "ring")] * 3,
    "collectives": [JOIN, ("MPI_Allreduce", "collectives"), JOIN],
    "waits": [JOIN, ("MPI_Wait", "waits"), JOIN],
    "polls": [JOIN, ("MPI_Iprobe", "polls"), JOIN],
    "spins": [JOIN, (None, "spins"), JOIN],
    "fifo": [JOIN, (None, "fifo"), JOIN],
    "threads": [JOIN, (None, "threads"), JOIN],
    "finalizes": [JOIN, ("MPI_Finalize", "finalizes"), JOIN],
}


def place(mark, source=SOURCE):
    text = f"/* at {mark} */" if source == SOURCE else f"# at {mark}"
    return f"{Path(source).name}:{line_of(source, text)}"


def rank_pids(process):
    """As the ranks themselves tell them."""
    process.wait_output(" is ", RANKS)
    return [int(pid) for _, pid in sorted(re.findall(r"rank (\d) is (\d+)", process.stdout))]


def main_threads(events, trigger):
    found = [e for e in events.of("process.stack", trigger=trigger) if e["tid"] == e["pid"]]
    return sorted(found, key=lambda event: event["rank"])


def places_of(stacks):
    return [(stack.get("function"), stack.get("caller")) for stack in stacks]


def expected_places(how):
    return [(function, place(mark)) for function, mark in HANGS[how]]


def own_functions(names):
    source = (FIXTURES / SOURCE).read_text()
    return [name for name in names if name and re.search(rf"^\w.*\b{name}\(", source, re.M)]


def seen_by_eu_stack(pid):
    """The program's own functions in each thread. Unlike us, it stops the process for that."""
    threads = re.split(r"^TID (\d+):$", tool("sh", "-c", f"eu-stack -p {pid}; true"), flags=re.M)
    return {int(tid): own_functions(re.findall(r"^#\d+ +\w+ (\w+)", frames, re.M))
            for tid, frames in zip(threads[1::2], threads[2::2])}


@pytest.fixture
def hangs(build, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return lambda mpi, how: mpi.launch(RANKS, mpi.compile(build, SOURCE), how)


@pytest.fixture
def stacks_once(root, accelsnoop):
    """Asks until the ranks have got to where they hang."""
    def ask(pid, places, *options):
        def has_arrived():
            run = accelsnoop("stacks", "--json", "-p", pid, *options)
            events = event_lines.parse(run.stdout_bytes)
            return places_of(main_threads(events, "request")) == places and events
        return wait_until(has_arrived, f"the ranks to be at {places}")
    return ask


@pytest.mark.slow
@pytest.mark.parametrize("how", HANGS)
def test_the_stacks_of_a_job_that_was_never_traced(mpi, hangs, spawn, stacks_once, how):
    if how == "collectives" and mpi.is_intel:
        pytest.skip("Intel MPI matches a barrier with an all-reduce, and does not hang")
    if how == "finalizes" and mpi.name.startswith("mpich-4.2"):
        pytest.skip("this MPI_Finalize does not wait for the other ranks")
    job = spawn(*hangs(mpi, how), env=mpi.env)
    pids = rank_pids(job)
    events = stacks_once(job.pid, expected_places(how))
    stacks = main_threads(events, "request")
    assert [stack["pid"] for stack in stacks] == pids and not events.of("lost")
    assert all(not stack.get("stack_truncated") for stack in stacks)
    if how in ("spins", "fifo"):
        assert stacks[1]["state"] == {"spins": "running", "fifo": "sleeping"}[how]
    ours = {stack["tid"]: own_functions(f.get("symbol") for f in stack["stack"]
                                        if not f.get("inlined"))
            for stack in events.of("process.stack", rank=1)}
    assert ours == seen_by_eu_stack(pids[1]) and "main" in ours[pids[1]]


def test_python_frames_of_parked_and_running_threads(spawn, stacks_once):
    command = OPENMPI.launch(RANKS, "/usr/bin/python3", FIXTURES / "mpi/hang.py")
    job = spawn(*command, env=OPENMPI.env)
    rank_pids(job)
    join = ("MPI_Barrier", place("join", "mpi/hang.py"))
    events = stacks_once(job.pid, [join, ("MPI_Mprobe", place("gather_mesh", "mpi/hang.py")), join])
    frames = main_threads(events, "request")[1]["stack"]
    assert [f["symbol"] for f in frames if f.get("language")] == ["gather_mesh", "<module>"]


def test_nodes_are_merged_and_no_rank_notices(hangs, spawn, stacks_once, accelsnoop, tmp_path):
    job = spawn(*hangs(OPENMPI, "fifo"), env=OPENMPI.env)
    pids = rank_pids(job)
    stacks_once(job.pid, expected_places("fifo"))

    def wakings():
        return re.findall(r"ctxt_switches:.*", Path(f"/proc/{pids[1]}/status").read_text())

    before = wakings()
    shown = accelsnoop("stacks", "-p", job.pid).stdout
    assert wakings() == before
    assert re.search(f"rank 1 .*{place('fifo')}.*ranks 0,2 in MPI_Barrier", shown, re.S)
    accelsnoop("stacks", "-o", "one", "-p", pids[0], pids[1])
    accelsnoop("stacks", "-o", "two", "-p", pids[2])
    [merged] = json.loads(accelsnoop("report", "--json", "one", "two").stdout)["jobs"]
    assert [(group["ranks"], group["caller"]) for group in merged["groups"]] == [
        ("1", place("fifo")), ("0,2", place("join"))]


def test_a_pid_without_ranks_is_refused(root, accelsnoop, spawn, tmp_path):
    idle = spawn("cat")
    assert "no ranks" in accelsnoop("stacks", "-o", "out", "-p", idle.pid, status=1).stderr
    assert not (tmp_path / "out").exists()
    assert "no such process" in accelsnoop("stacks", "-p", idle.wait().pid, status=1).stderr
    assert "-p PID or -a" in accelsnoop("stacks", status=2).stderr


@pytest.fixture
def on_fuse(root, cleanup, spawn, paused, emitter, tmp_path):
    """A file system's daemon, and a process whose only runtime it serves."""
    source = emitter.copy_library(tmp_path / "source")
    daemon = cleanup.enter_context(fuse_mount(spawn, source.parent, tmp_path / "fuse"))
    return daemon, paused(emitter.unlinked, f"open={tmp_path / 'fuse' / source.name}", "pause")


@pytest.mark.slow
def test_a_slow_file_system_is_waited_for(on_fuse, spawn, accelsnoop):
    daemon, process = on_fuse
    brake = spawn("strace", "-f", "-e", "trace=writev", "-e",
                  "inject=writev:delay_enter=2s:when=1..4", "-p", daemon.pid)
    wait_until(lambda: "attached" in brake.stderr, "strace")
    events = event_lines.parse(accelsnoop("stacks", "--json", "-p", process.pid).stdout.encode())
    assert events.of("process.stack", pid=process.pid) and not events.of("lost", where="library")


@pytest.mark.slow
def test_a_file_system_that_hangs_is_not_taken_for_no_ranks(on_fuse, accelsnoop):
    daemon, process = on_fuse
    suspend(daemon.pid)
    said = accelsnoop("stacks", "-p", process.pid, status=1).stderr
    assert "may hang" in said and "there may be ranks" in said and "no ranks" not in said


def test_a_whole_node(accelsnoop, paused, emitter, pid_namespace):
    target = paused(*emitter("pause"), namespace=pid_namespace)
    run = accelsnoop("stacks", "--json", "-a", namespace=pid_namespace)
    assert event_lines.parse(run.stdout_bytes).one("process.stack")["pid"] == target.inner_pid


@pytest.mark.parametrize("how, suspects", [("receives", "0-1"), ("fifo", "1")])
def test_a_stall_and_then_a_time_limit(mpi, hangs, start_record, stacks_once, accelsnoop, how,
                                       suspects):
    run = start_record("--stall", "0.5", "--", *hangs(mpi, how), env=mpi.env)
    stacks_once(",".join(map(str, rank_pids(run))), expected_places(how))

    def is_stalled():
        events = run.so_far()
        latest = {stack["rank"]: stack for stack in main_threads(events, "stall")}
        return (len(events.of("job.stall")) > len(events.of("job.stall_end"))
                and places_of(latest.values()) == expected_places(how))

    run.wait_while_running(is_stalled, "the stall")
    run.signal(signal.SIGTERM)
    events = run.wait(None).events
    stall = events.of("job.stall")[-1]
    assert stall["stalled_ns"] >= 0.5e9 and stall["processes"] == RANKS
    assert events.of("job.stall_end")[-1]["cause"] == "exit"
    assert places_of(main_threads(events, "kill")) == expected_places(how)
    [job] = json.loads(accelsnoop("report", "--json", run.dir).stdout)["jobs"]
    assert job["verdict"]["kind"] == "hang" and "first_failure" not in job
    assert job["verdict"]["suspects"] == suspects


def test_a_job_that_moves_on_again_gets_no_verdict(hangs, start_record, accelsnoop, tmp_path):
    run = start_record("--stall", "0.5", "--", *hangs(OPENMPI, "fifo"), env=OPENMPI.env)
    run.wait_event("process.stack", trigger="stall", caller=place("fifo"))
    (tmp_path / "fifo").write_text("")
    events = run.wait().events
    assert events.of("job.stall_end").field("cause") == ["progress"] * len(events.of("job.stall"))
    [job] = json.loads(accelsnoop("report", "--json", run.dir).stdout)["jobs"]
    assert "verdict" not in job


@pytest.mark.slow
def test_a_job_that_keeps_returning_to_one_call_raises_no_alarm(hangs, start_record, tmp_path):
    """A second job hangs for good. Its alarm shows that the first has had time for one."""
    busy, stuck = (" ".join(map(str, hangs(OPENMPI, how))) for how in ("trickles", "ring"))
    run = start_record("--stall", "2", "--", "sh", "-c", f"{busy} </dev/null & read go; {stuck}",
                       env=OPENMPI.env)
    pids = rank_pids(run)
    run.send()
    run.wait_event("process.stack", RANKS, trigger="stall", caller=place("ring"))
    assert not set(run.so_far().of("job.stall", function="MPI_Barrier").field("pid")) & set(pids)
    assert not run.so_far().of("job.stall", function="MPI_Recv")
