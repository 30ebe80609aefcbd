# SPDX-License-Identifier: BSD-2-Clause
"""The evidence of a crash, an exit and a kill, in a program that only maps a runtime."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import events as event_lines
from harness.builder import line_of
from harness.process import tool, wait_until
from harness.resources import status_of

SOURCE = "collector/ending.cc"


@pytest.fixture(scope="session")
def ending(build, emitter):
    return build("ending", "-O1", "-fomit-frame-pointer", "-pthread", SOURCE, *emitter.link_flags,
                 cc="g++")


def place(name):
    return f"ending.cc:{line_of(SOURCE, f'/* at {name} */')}"


def symbols(event):
    return [frame.get("symbol") for frame in event["stack"]]


def seen_by_gdb(program, how):
    """The signal, si_code and innermost line of the program's own, at the first signal."""
    said = tool("gdb", "-nx", "-batch", "-ex", "run", "-ex", "print $_siginfo.si_signo",
                "-ex", "print $_siginfo.si_code", "-ex", "backtrace 20", "--args", program, how)
    number, code = map(int, re.findall(r"^\$\d = (-?\d+)$", said, re.M))
    return number, code, re.findall(r"^#\d+ .* at \S*(ending.cc:\d+)$", said, re.M)[0]


# As <signal.h> numbers them.
CODES = {"SEGV_MAPERR": 1, "BUS_ADRERR": 2, "FPE_INTDIV": 1, "ILL_ILLOPN": 2, "SI_TKILL": -6}


@pytest.mark.parametrize("how", ["segv", "bus", "fpe", "ill", "assertion", "uncaught", "null_call",
                                 "out_of_range", "in_libc", "in_thread"])
def test_a_crash_is_where_gdb_finds_it(record, ending, how):
    number, code, caller = seen_by_gdb(ending, how)
    events = record("--", ending, how, status=128 + number).events
    crash, end = events.one("process.crash"), events.one("process.exit", signal=number)
    assert (crash["signal"], CODES[crash["code"]], crash["caller"]) == (number, code, caller)
    assert (crash["tid"] != crash["pid"]) == (how == "in_thread") != ("main" in symbols(crash))
    assert end["stack"] == crash["stack"] and "sender" not in end
    assert "stack_overflow" not in crash and not events.of("process.stack") + events.of("lost")


@pytest.mark.parametrize("reaction", ["return", "raise", "altstack", "exit", "abort", "crash"])
def test_a_handler_does_not_hide_the_fault(record, ending, reaction):
    crash = record("--", ending, "segv", reaction, status=None).events.one("process.crash")
    assert (crash["signal"], crash["code"], crash["address"]) == (11, "SEGV_MAPERR", "0x1230")
    assert crash["caller"] == place("segv") and symbols(crash)[:2] == ["segv", "main"]


@pytest.mark.parametrize("how, reaction", [("assertion", []), ("assertion", ["raise"]),
                                           ("assertion", ["altstack"]), ("assertion", ["exit"]),
                                           ("uncaught", []), ("out_of_range", ["raise"])])
def test_an_abort_has_what_it_printed(record, ending, how, reaction):
    run = record("-q", "--", ending, how, *reaction, status=None)
    crash = run.events.one("process.crash", signal=signal.SIGABRT, caller=place(how))
    assert crash["message"] == run.stderr.strip().replace("\n  what():  ", ": ")


def test_an_exception_that_was_caught_is_not_the_cause(record, ending):
    crash = record("--", ending, "abort_in_catch", status=134).events.one("process.crash")
    assert crash["caller"] == place("abort_in_catch") and "message" not in crash


@pytest.mark.parametrize("reaction", [[], ["raise"], ["altstack"]])
def test_a_stack_overflow(record, ending, reaction):
    crash = record("--", ending, "overflow", *reaction, status=139).events.one("process.crash")
    assert crash["stack_overflow"] and crash["code"] == "SEGV_MAPERR"
    assert set(symbols(crash)) == {"overflow"} and len(crash["stack"]) > 100


def test_a_call_through_null_below_a_handler(record, ending):
    crash = record("--", ending, "null_call", "altstack", status=139).events.one("process.crash")
    assert (crash["address"], crash["caller"]) == ("0x0", place("null_call"))


def test_faults_that_the_program_recovers_from_give_no_event(record, ending):
    events = record("--", ending, "recovers").events
    assert not events.of("process.crash") and "stack" not in events.one("process.exit")
    events = record("--", ending, "recovers_and_exits", status=3).events
    assert not events.of("process.crash") and events.one("process.exit")["caller"] == place("exits")
    events = record("--", ending, "recovers_and_crashes", status=135).events
    assert events.one("process.crash")["caller"] == place("bus")


def test_other_threads_do_not_end_the_process_ahead_of_the_exit(record, ending):
    events = record("-q", "--", "sh", "-c", 'for i in $(seq 200); do "$0" "$1"; done', ending,
                    "exits_beside_a_thread", status=3).events
    assert events.of("process.exit").field("caller") == [place("exits_beside_a_thread")] * 200
    assert not events.of("lost")


@pytest.mark.parametrize("how", ["exits", "exits_at_once"])
def test_an_exit_that_is_not_clean_has_its_stack(record, ending, how):
    end = record("--", ending, how, status=3).events.one("process.exit", exit_code=3)
    assert end["caller"] == place(how) and "main" in symbols(end)


def test_without_stacks_a_crash_is_still_told(record, ending):
    events = record("--stacks", "none", "--", ending, "segv", "exit", status=70).events
    assert events.one("process.crash")["address"] == "0x1230"
    assert not any(events.field("stack")) and not events.of("lost")


def wait_asleep(pid):
    def is_asleep():
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        return all((task / "stat").read_text().rpartition(") ")[2][0] == "S" for task in tasks)
    wait_until(is_asleep, "all threads to sleep")


@pytest.mark.parametrize("number, reaction, status", [
    (signal.SIGKILL, [], -9), (signal.SIGTERM, [], -15), (signal.SIGUSR1, [], -10),
    (signal.SIGTERM, ["exit"], 70), (signal.SIGTERM, ["raise"], -15), (signal.SIGABRT, [], -6),
    (signal.SIGABRT, ["raise"], -6)])
def test_a_kill_has_its_sender_and_every_stack(paused, start_record, ending, number, reaction,
                                               status):
    target = paused(ending, "waits", *reaction)
    run = start_record("-p", target.pid)
    wait_asleep(target.pid)
    target.signal(number)
    target.wait(status)
    events = run.wait().events
    sender = events.one("process.exit", caller=place("waits"))["sender"]
    assert (sender["pid"], sender["signal"], sender["role"]) == (os.getpid(), number, "ancestor")
    stacks = events.of("process.stack", trigger="kill", state="sleeping")
    assert sorted(stacks.field("caller")) == sorted([place("waits"), place("helper")])
    assert not events.of("process.crash")


@pytest.mark.parametrize("delay", [0.05, 0.15, 0.3])
def test_a_rank_that_is_killed_while_tracing_starts_keeps_its_rank(paused, spawn_record, ending,
                                                                   delay):
    victim, witness = (paused(ending, "waits", env={"PMI_RANK": rank}) for rank in (3, 4))
    run = spawn_record("-p", victim.pid, witness.pid)
    time.sleep(delay)
    victim.signal(signal.SIGKILL)
    run.wait_while_running(lambda: run.status or run.so_far().of("start"), "the start")
    witness.signal(signal.SIGKILL)
    if run.wait(None).status:
        assert f"no such process: {victim.pid}" in run.stderr
    else:
        ranks = {end["pid"]: end.get("rank") for end in run.events.of("process.exit")}
        assert ranks in ({witness.pid: 4}, {witness.pid: 4, victim.pid: 3})


@pytest.mark.parametrize("how, state, mark", [("sleeps_deeply", "io", "sleeps_deeply"),
                                              ("waits", "stopped", "waits")])
def test_the_stack_of_a_thread_that_cannot_run(root, paused, accelsnoop, ending, how, state, mark):
    target = paused(ending, how)
    if state == "stopped":
        wait_asleep(target.pid)
        target.signal(signal.SIGSTOP)
    wait_until(lambda: status_of(target.pid)["State"][0] in "DT", "it to be held")
    events = event_lines.parse(accelsnoop("stacks", "--json", "-p", target.pid).stdout_bytes)
    assert events.one("process.stack", tid=target.pid, state=state)["caller"] == place(mark)


def test_a_thread_on_its_way_into_a_library(root, paused, accelsnoop, ending):
    target = paused(ending, "spins_in_stub")

    def has_arrived():
        run = accelsnoop("stacks", "--json", "-p", target.pid)
        stack = event_lines.parse(run.stdout_bytes).one("process.stack")
        return stack.get("caller") == place("spins_in_stub") and stack
    stack = wait_until(has_arrived, "the line of the call")
    assert [frame["symbol"] for frame in stack["stack"][:2]] == ["spins_in_stub", "main"]
    assert not stack.get("stack_truncated")


def test_a_thread_without_a_stack_is_listed(root, paused, accelsnoop, ending):
    target = paused(ending, "loses_its_stack")
    wait_asleep(target.pid)
    events = event_lines.parse(accelsnoop("stacks", "--json", "-p", target.pid).stdout_bytes)
    assert events.one("process.stack")["missing"] in events.one("lost", where="stack")["message"]


def test_under_a_whole_node_only_those_that_map_a_runtime_leave_evidence(
        start_record, spawn, paused, pid_namespace, ending):
    run = start_record("-a", namespace=pid_namespace)
    spawn("sh", "-c", "kill -SEGV $$", namespace=pid_namespace).wait(None)
    target = paused(ending, "waits", namespace=pid_namespace)
    run.wait_event("process.start")
    spawn("kill", "-KILL", target.inner_pid, namespace=pid_namespace).wait()
    run.wait_event("process.exit")
    end = run.stop().events.one("process.exit", caller=place("waits"))
    assert (end["sender"]["comm"], end["sender"]["role"]) == ("kill", "other")
    assert not run.events.of("process.crash")


def test_a_process_says_whose_it_is(record, paused, start_record, emitter, tmp_path):
    slurm = {"SLURM_JOB_ID": "780", "SLURM_ARRAY_JOB_ID": "777", "SLURM_ARRAY_TASK_ID": "3"}
    command = [str(word) for word in emitter("pause", "name=two words", "emit=1")]
    target = paused(*command, env=slurm)
    run = start_record("-p", target.pid)
    target.send()
    start = run.wait().events.one("process.start", existing=True, parent=os.getpid())
    assert (start["command"], start["cwd"], start["user"]) == (command, str(tmp_path), "root")
    assert {event["scheduler_job"] for event in run.events if "pid" in event} == {"777_3"}

    events = record("--", *emitter("emit=1", "name=" + "x" * 2000)).events
    assert events.one("process.start", existing=False)["command_truncated"]
    assert [e["type"] for e in events if "pid" in e][0] == "process.start"
