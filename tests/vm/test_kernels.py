# SPDX-License-Identifier: BSD-2-Clause
"""Checks, on the host, what the scenarios of `init` recorded on each kernel."""
import re
from collections import Counter

import pytest

from guest import X86
from harness import events as event_lines
from harness.builder import line_of
from harness.events import Events
from harness.gpu import BLAS, FILL, Trace, answers_in, symbols_in

MPI_ERR_RANK = 6
# The kernel's taint for a bad page, an oops, a warning and a lockup. Their texts vary by version.
TAINTS_OF_FAULTS = 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14


def has_sleepable_probes(guest):
    return guest.series != "5.10"


def test_the_kernel_is_the_one_asked_for_and_stays_sound(guest):
    start = guest.scenario("adump").events[0]
    assert start["kernel"] == (guest.folder / "release").read_text().strip()
    assert start["kernel"].startswith(guest.series + ".")
    assert start["arch"] == guest.machine.arch
    log = (guest.folder / "dmesg").read_text()
    assert not int((guest.folder / "tainted").read_text()) & TAINTS_OF_FAULTS, log[-4000:]
    assert not re.search("BUG:|WARNING: CPU|Oops", log)


def test_what_is_degraded_is_said(guest):
    degraded = guest.scenario("adump").events[0].get("degraded", [])
    assert bool(degraded) != has_sleepable_probes(guest)
    checked = (guest.folder / "check/stdout").read_text()
    assert all(sentence.partition(": ")[2] in checked for sentence in degraded)


def test_check_says_whether_it_can_scan(guest):
    checked = (guest.folder / "check/stdout").read_text()
    if guest.machine is X86:
        assert re.search(r"scan .*query_executable", guest.scenario("check").stdout)
    else:
        assert "x86-64" in checked and "--locate" in checked


def test_mpi(guest):
    events = guest.scenario("mpi", status=MPI_ERR_RANK).events
    assert not events.one("attach", runtime="mpi")["late"], "the guest has no loader cache"
    assert sorted(events.of("mpi.init").field("rank")) == [0, 1]
    swallowed, fatal = events.one("mpi.error", rank=0), events.one("mpi.error", rank=1)
    for error, function, class_, caller in [
            (swallowed, "MPI_File_open", "MPI_ERR_NO_SUCH_FILE", "restore_checkpoint"),
            (fatal, "MPI_Send", "MPI_ERR_RANK", "exchange_halo")]:
        assert (error["function"], error["class"]) == (function, class_)
        assert error["fatal"] == (error is fatal)
        assert error["caller"] == f"solver.c:{line_of('../demo/solver.c', function)}"
        assert {caller, "main"} <= set(symbols_in(error["stack"]))
    assert fatal["communicator"] == "MPI_COMM_WORLD"


def test_hsa(guest):
    run = Trace(guest.scenario("hsa"))
    assert run.check_calls()
    for load in run.check_loads(BLAS, FILL, FILL):
        assert "main" in symbols_in(load["stack"])
    assert "gfx900" in run.events.one("hsa.call", target="gfx90a")["reason"]


def test_hsa_objects_that_are_untouched_or_freed(guest):
    run = Trace(guest.scenario("fleeting"))
    loads = run.events.of("hsa.load")
    if has_sleepable_probes(guest) or all(loads.field("object")):
        run.check_loads(BLAS, FILL)
    else:
        assert loads.field("uri") == run.answers.of("object").field("uri")
        for load, path in zip(loads, (BLAS, FILL)):
            if "object" in load:
                assert (run.dir / load["object"]).read_bytes() == path.read_bytes()
            else:
                assert re.search(f"warning.*{re.escape(load['uri'])}", run.stderr)


def test_hsa_in_a_running_process(guest):
    assert Trace(guest.scenario("running")).check_loads(BLAS).field("existing") == [True]


def test_adump(guest):
    run = guest.scenario("adump")
    answers, registered = answers_in(run.stdout), run.events.of("adump.register")
    assert [(event["result"], event["caller"]) for event in registered] == [
        (result["value"], f"plugin.cpp:{result['line']}") for result in answers.of("result")[:-1]]
    assert registered.field("tensor_type")[:3] == ["MC2_CTX", "MC2_CTX", "INPUT_TENSOR"]
    assert "add_header" in registered[0]["callback"]["symbol"]
    assert run.events.one("adump.callback", kind_="tensor")["size"] == answers.one("tensor")["size"]
    exception = run.events.one("adump.exception", code=answers.one("exception")["code"])
    assert {"fault", "main"} <= set(symbols_in(exception["stack"]))


def test_whole_machine_with_a_library_found_late(guest):
    events = guest.scenario("all").events
    assert events.one("attach", runtime="adump")["late"]
    assert events.of("adump.register").field("result") == [0, 0]
    assert events.one("process.exit")["exit_code"] == 0


def test_a_cpu_that_comes_online_later(guest):
    events = guest.scenario("hotplug").events
    assert [event["stack"][0]["module"] for event in events.of("adump.register")] == [
        f"/tmp/{folder}/libascend_dump.so" for folder in ("first", "first", "second", "second")]


def test_a_library_that_was_copied_up(guest):
    events = guest.scenario("copy_up").events
    assert events.of("adump.register").field("result") == [0, 0] and not events.of("lost")
    assert all(event["caller"].startswith("plugin.cpp:") for event in events.of("adump.register"))


def test_a_translated_program_survives_where_only_a_tracer_may_write_code(guest):
    if guest.machine is not X86:
        pytest.skip("only the x86-64 guests have qemu-user")
    run = guest.scenario("translated")
    assert answers_in(run.stdout).of("result").field("value") == [0, 0]
    assert "QEMU" in run.events.one("lost", where="process")["message"]
    assert "cannot take" not in run.stderr and not run.events.of("adump.register")


def test_endings(guest):
    def place(name):
        return f"ending.cc:{line_of('collector/ending.cc', f'/* at {name} */')}"

    events = guest.scenario("endings", status=137).events
    crashes, ends = events.of("process.crash"), Events(events.of("process.exit")[1:])
    crashed = [place(name) for name in ["segv"] * 4 + ["assertion", "uncaught", "null_call"]]
    assert crashes.field("caller") == crashed
    assert crashes.field("address") == ["0x1230"] * 4 + [None, None, "0x0"]
    assert "cells must balance" in crashes[4]["message"]
    assert crashes[5]["message"].endswith("'MeshError': negative volume")
    assert ends.field("caller") == [*crashed, place("exits"), place("exits_at_once"), None,
                                    place("eats")]
    assert ends.field("oom") == [None] * 10 + [True] and not events.of("lost")


@pytest.mark.parametrize("trigger", ["stall", "request", "kill"])
def test_a_hang(guest, trigger):
    events = guest.scenario("hang", status=1).events
    # An emulated MPI_Init may be slow enough for a stall of its own.
    assert events.of("job.stall_end")[-1]["cause"] == "exit"
    if trigger == "request":
        events = event_lines.parse((guest.folder / "hang/stacks.jsonl").read_bytes())
    for rank, function in enumerate(["MPI_Allreduce", "MPI_Recv"]):
        place = f"halo.c:{line_of('../demo/halo.c', function)}"
        stack = events.of("process.stack", trigger=trigger, rank=rank, caller=place)[-1]
        assert stack["function"] == function


def test_python(guest):
    def places(event):
        return [(f["symbol"], f["line"]) for f in event["stack"] if f.get("language") == "python"]

    def at(text):
        return [("register", line_of("python/guest.py", text)),
                ("<module>", line_of("python/guest.py", "register(_"))]
    events = guest.scenario("python", status=1).events
    assert places(events.of("adump.register")[0]) == at("call_function")
    assert places(events.one("python.exception", exception="ValueError", message="no mesh")) == at(
        "raise ")


def skips(guest, name):
    """How often the kernel has skipped a program of that scenario's collector."""
    text = (guest.folder / name / "descriptors").read_text()
    assert "sched_process_exit" in text
    return sum(map(int, re.findall(r"^recursion_misses:\s+(\d+)", text, re.M)))


def preempts_tracepoints(guest):
    return (int(guest.series.split(".")[0]) >= 7
            and "Preemptible hierarchical RCU" in (guest.folder / "dmesg").read_text())


def children(events):
    return Events(end for end in events.of("process.exit") if end["exit_code"])


def test_exits_that_interrupt_each_other(guest):
    events = guest.scenario("jostle").events
    assert bool(skips(guest, "jostle")) == preempts_tracepoints(guest)
    assert Counter(children(events).field("exit_code")) == {1: 250, 2: 250, 3: 250, 4: 250}
    assert set(children(events).field("caller")) == {
        f"jostle.c:{line_of('collector/jostle.c', '/* at child */')}"}
    assert not events.of("lost")


def test_exits_that_no_spare_takes_over_are_admitted(guest):
    if not preempts_tracepoints(guest):
        pytest.skip("this kernel skips no tracepoint")
    events = guest.scenario("no_spares").events
    said = re.findall(r"hid (\d+) exits", " ".join(events.of("lost").field("message")))
    assert sum(map(int, said)) >= skips(guest, "no_spares") >= 1000 - len(children(events)) > 0
