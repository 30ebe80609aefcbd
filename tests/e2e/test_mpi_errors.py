# SPDX-License-Identifier: BSD-2-Clause
"""The table of failing calls in fixtures/mpi/errors.c, against each library's own answers."""
import contextlib
import json
import shutil
from pathlib import Path

import pytest

from harness.collector import Collector
from harness.events import Events
from harness.mpi import MPICH, OPENMPI
from harness.process import tool

RANKS = 2
SCENARIOS = [
    "send_rank", "send_arguments", "named_communicator", "collectives", "receive_truncated",
    "wait_truncated", "waitall_truncated", "waitsome_truncated", "no_communicator", "window",
    "file_missing", "file_misused", "session", "attribute_callbacks", "raised", "user_defined",
    "user_handler", "thread", "every_class", "handler_longjmps",
]
# One for each way into a library's error handling.
SAMPLE = ["send_rank", "waitall_truncated", "window", "file_missing", "raised", "user_defined"]
# MPI_Error_string() gives another error's text for these, or "Unknown error class".
WRONG_TEXT_BEFORE_MPICH_4_2 = {("user_defined", "MPI_ERR_ARG")} | {
    ("every_class", f"MPI_ERR_{name}")
    for name in ("REQUEST", "SESSION", "PROC_ABORTED", "VALUE_TOO_LARGE")}


def scenarios_of(mpi):
    """Before 4.0, MPICH's MPI_Waitsome() returns its error without calling a handler."""
    return [name for name in SCENARIOS
            if name != "waitsome_truncated" or not mpi.is_mpich_before(4, 0)]


def errors_program(mpi, build, *flags):
    return mpi.compile(build, "mpi/errors.c", "-rdynamic", *flags)


def answers_in(folder):
    return [json.loads(line) for file in sorted(folder.glob("oracle.*"))
            for line in file.read_text().splitlines()]


def events_during(answer, events):
    return Events(e for e in events.of("mpi.error", pid=answer["pid"])
                  if answer["begin"] <= e["mono_ns"] <= answer["end"])


def expected_fields(mpi, answer):
    fields = {key: answer[key] for key in ("function", "class", "code", "message", "rank", "tid",
                                           "communicator", "cause") if key in answer}
    fields |= {"caller": f"errors.c:{answer['line']}", "count": 1, "fatal": False}
    if answer["scenario"] == "file_missing":
        fields["file"] = "no-such-file"
    if "cause" in answer and mpi.family == "openmpi":
        # Its handler gets the cause, and only then does the call return MPI_ERR_IN_STATUS.
        fields |= {"class": fields.pop("cause"), "code": answer["cause_code"],
                   "message": answer["cause_message"]}
    elif "cause" in answer:
        del fields["message"]  # which only says to look at the status
    if mpi.is_mpich_before(4, 2) and (
            answer["scenario"], answer["class"]) in WRONG_TEXT_BEFORE_MPICH_4_2:
        del fields["message"]
    if mpi.abi:
        # This library's MPI_Error_string() starts with the text of another class.
        del fields["code"]
        fields.pop("message", None)
    return fields


def check_event(event, mpi, answer, **changes):
    expected = expected_fields(mpi, answer) | changes
    expected = {key: value for key, value in expected.items() if value is not None}
    if answer["scenario"] == "attribute_callbacks" and "message" in expected:
        # The program gets its callback's bare code back. MPICH's ring knows more.
        assert event["message"].startswith(expected.pop("message"))
    assert {key: event.get(key) for key in expected} == expected
    if mpi.abi and "error stack:" in answer["message"] and "message" not in changes:
        assert event["message"].endswith(answer["message"].split("error stack:")[1])
    symbols = [frame.get("symbol") for frame in event["stack"]]
    assert answer["frame"] in symbols
    assert ("main" in symbols) == (answer["tid"] == answer["pid"])


def check_answers(mpi, answers, events):
    for answer in answers:
        check_event(events_during(answer, events).one("mpi.error"), mpi, answer)


def check_sample(mpi, run, folder):
    answers = answers_in(folder)
    assert {answer["scenario"] for answer in answers} == set(SAMPLE)
    check_answers(mpi, answers, run.events)
    assert len(run.events.of("mpi.error")) == len(answers)


@pytest.fixture(scope="module")
def job(mpi, build, scratch):
    """One traced job that runs through all scenarios."""
    folder = scratch / f"table-{mpi.name}"
    folder.mkdir()
    command = mpi.launch(RANKS, errors_program(mpi, build), *scenarios_of(mpi))
    with contextlib.closing(Collector(folder, ["-q", "--", *command], env=mpi.env)) as run:
        run.wait().verify()
    assert "did not fail" not in run.stderr
    run.answers = answers_in(folder)
    return run


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name != "session"])
def test_each_error_is_one_event_that_agrees_with_the_library(mpi, job, scenario):
    if scenario not in scenarios_of(mpi):
        pytest.skip("this library calls no handler for it")
    answers = [answer for answer in job.answers if answer["scenario"] == scenario]
    assert {answer["rank"] for answer in answers} == set(range(RANKS))
    check_answers(mpi, answers, job.events)


def test_session_errors_where_the_library_has_sessions(mpi, job):
    answers = [answer for answer in job.answers if answer["scenario"] == "session"]
    has_sessions = " MPI_Session_init" in tool("nm", "-D", "--defined-only", mpi.library)
    assert len(answers) == RANKS * has_sessions
    check_answers(mpi, answers, job.events)


def test_nothing_else_is_reported(job):
    assert len(job.events.of("mpi.error")) == len(job.answers)
    assert not job.events.of("mpi.abort") and not job.events.of("lost")


def test_definitions(job):
    for rank in range(RANKS):
        own, within_standard = [a for a in job.answers
                                if (a["scenario"], a["rank"]) == ("user_defined", rank)]
        defined = job.events.of("mpi.define", rank=rank)
        assert defined.field("function") == [
            "MPI_Add_error_class", "MPI_Add_error_code", "MPI_Add_error_string",
            "MPI_Add_error_code", "MPI_Add_error_string"]
        assert defined[1]["class"] == own["class"]
        assert defined[3]["class"] == "MPI_ERR_ARG"
        assert [(e["code"], e["message"]) for e in defined[2::2]] == [
            (own["code"], "the solver diverged"),
            (within_standard["code"], "the mesh is not convex")]


def test_every_rank_is_seen_to_start_and_end(job):
    for pid, rank in {(answer["pid"], answer["rank"]) for answer in job.answers}:
        init = job.events.one("mpi.init", rank=rank, pid=pid, size=RANKS)
        finalize = job.events.one("mpi.finalize", rank=rank, pid=pid, size=RANKS)
        end = job.events.one("process.exit", rank=rank, pid=pid, exit_code=0)
        assert init["mono_ns"] < finalize["mono_ns"] < end["mono_ns"]
    assert len(job.events.of("mpi.init")) == len(job.events.of("mpi.finalize")) == RANKS


def test_the_library_is_attached_whole_and_in_time(mpi, job):
    attach = job.events.one("attach", runtime="mpi", library=str(mpi.library.resolve()))
    assert not attach.get("missing") and not attach["late"]
    assert attach["product"].startswith(f"{mpi.product} ")
    # A probe on a communication call would slow every message.
    assert not [p for p in attach["probes"] if p.endswith(("_Send", "_Recv", "_Wait", "_Waitall"))]


@pytest.mark.parametrize("scenario", ["named_communicator", "waitall_truncated", "window",
                                      "file_missing", "raised"])
def test_fatal_errors(mpi, build, record, tmp_path, scenario):
    """The same call fails twice. The first time, the library can still be asked."""
    if mpi.is_intel and scenario == "file_missing":
        pytest.skip("this library returns from MPI_File_open(), whatever the handler")
    command = mpi.launch(RANKS, errors_program(mpi, build), scenario, "fatal", scenario)
    run = record("--", *command, env=mpi.env, status=None)
    rank = min(run.events.of("mpi.error", fatal=True), key=lambda event: event["mono_ns"])["rank"]
    answers = [answer for answer in answers_in(tmp_path) if answer["rank"] == rank]
    *swallowed, fatal = run.events.of("mpi.error", rank=rank)
    assert len(swallowed) == len(answers)
    assert run.events.one("process.exit", rank=rank).get("exit_code") != 0
    # MPICH gives each error a new code, and its message holds addresses.
    differing = {"code": None, "message": None} if mpi.family == "mpich" else {}
    check_event(fatal, mpi, answers[0], fatal=True, **differing)
    assert not run.events.of("mpi.abort")


def test_a_job_that_was_already_running(mpi, build, spawn, start_record, tmp_path):
    command = mpi.launch(RANKS, errors_program(mpi, build), "paused", *SAMPLE)
    launcher = spawn(*command, env=mpi.env)
    launcher.wait_output("paused", RANKS)
    run = start_record("-p", launcher.pid)
    (tmp_path / "resume").touch()
    launcher.wait()
    check_sample(mpi, run.wait(), tmp_path)
    assert not run.events.of("mpi.init")


def test_a_stripped_copy_under_another_name(mpi, build, record, tmp_path):
    """As a vendor's derivative would be. Its soname stays, so the loader takes it for the MPI."""
    copy = tmp_path / "libinterconnect.so"
    shutil.copy(mpi.library, copy)
    tool("strip", "--strip-all", "-R", ".gnu_debuglink", "-R", ".note.gnu.build-id", copy)
    env = [f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={mpi.library.parent}"]
    command = mpi.launch(RANKS, "env", *env, errors_program(mpi, build), *SAMPLE)
    run = record("--lib", copy, "--", *command, env=mpi.env)
    check_sample(mpi, run, tmp_path)
    assert not run.events.one("attach", library=str(copy)).get("missing")
    assert {Path(e["stack"][0]["module"]) for e in run.events.of("mpi.error")} == {copy}


@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_linked_into_the_executable(build, record, tmp_path, position):
    headers = tool("pkg-config", "--cflags", "mpich").split()
    program = build("errors", "-O1", "mpi/errors.c", "-rdynamic", position, *headers,
                    "-l:libmpich.a", "-lhwloc", "-l:libucp.so.0", "-l:libucs.so.0", "-lm")
    assert "libmpi" not in tool("readelf", "-d", program)
    run = record("--", *MPICH.launch(RANKS, program, *SAMPLE), env=MPICH.env)
    check_sample(MPICH, run, tmp_path)
    assert not run.events.one("attach", library=str(program))["late"]


def test_romio_under_open_mpi(build, record, tmp_path):
    env = OPENMPI.env | {"OMPI_MCA_io": "^ompio"}
    command = OPENMPI.launch(1, errors_program(OPENMPI, build), "file_missing", "file_misused")
    run = record("--", *command, env=env)
    answers = answers_in(tmp_path)
    assert len(answers) == len(run.events.of("mpi.error")) == 3
    check_answers(OPENMPI, answers, run.events)
