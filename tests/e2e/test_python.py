# SPDX-License-Identifier: BSD-2-Clause
"""Python's frames and uncaught exceptions, held to what its own traceback module says."""
import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import events as event_lines
from harness.builder import line_of
from harness.events import Events
from harness.mpi import MPICH, OPENMPI
from harness.paths import FIXTURES
from harness.process import tool, wait_until
from harness.python import interpreters

SCENES = FIXTURES / "python/scenes.py"
DEPTH_MAX = 128
EACH_PYTHON = [pytest.param(python, id=python.name,
                            marks=[] if python.home == Path("/usr") else [pytest.mark.matrix])
               for python in interpreters()]


def places(event):
    return [[frame.get("symbol"), frame.get("file"), frame.get("line")]
            for frame in event["stack"] if frame.get("language") == "python"]


def check_places(event, told):
    assert places(event) == told["places"][:DEPTH_MAX]
    assert event.get("stack_truncated") or len(told["places"]) <= DEPTH_MAX
    # A thread that runs a built-in has no frame of the program's.
    own = [f"{Path(file).name}:{line}" for _, file, line in told["places"]
           if "/lib/python3" not in file]
    assert event.get("caller") == (own[0] if own else None)


@pytest.fixture
def play(start_record):
    """Runs a scene once its interpreter is known. Gives the events, and what it printed."""
    def run(program, scene, env, ready="Python in process", status=0):
        run = start_record("-v", "--", program, SCENES, MPICH.library, scene, env=env | MPICH.env)
        run.wait_while_running(lambda: ready in run.stderr, ready)
        run.send()
        run.wait(status)
        return run.events, Events(map(json.loads, run.stdout.splitlines()))
    return run


@pytest.mark.parametrize("python", EACH_PYTHON)
def test_frames_are_those_of_the_traceback_module(python, play, build, tmp_path):
    events, told = play(python.program(build, tmp_path), "errors", python.env)
    errors = sorted(events.of("mpi.error"), key=lambda error: error["mono_ns"])
    assert len(errors) == len(told) == 10 and not events.of("lost")
    for error, expected in zip(errors, told):
        check_places(error, expected)

    stack = errors[told.field("type").index("callback")]["stack"]
    names = [frame.get("symbol", "") for frame in stack]
    qsort = min(at for at, name in enumerate(names) if "qsort" in name)
    assert names.index("compare") < qsort < names.index("through_c") < names.index("Py_BytesMain")
    for frame, outer in zip(stack, stack[1:]):
        if frame.get("language"):
            assert (frame["address"], frame["module"]) == (outer["address"], outer["module"])
        if frame.get("symbol") == "_PyEval_EvalFrameDefault":
            assert frame["address"] in [f["address"] for f in stack if f.get("language")]


@pytest.mark.parametrize("python", EACH_PYTHON)
def test_uncaught_exceptions_are_worded_as_python_words_them(python, play, build, tmp_path):
    """The last one goes to a hook of the program's own."""
    events, told = play(python.program(build, tmp_path), "exceptions", python.env, status=1)
    raised = sorted(events.of("python.exception"), key=lambda event: event["mono_ns"])
    for field in "exception", "message":
        assert Events(raised).field(field) == told.field(field)
    for event, expected in zip(raised, told):
        check_places(event, expected)
    assert Events(raised).field("in_thread") == [True] * 10 + [None]


@pytest.mark.parametrize("python", [each for each in EACH_PYTHON if each.id.endswith("shared")])
def test_frames_at_a_crash_on_request_and_at_the_kill(python, start_record, accelsnoop, build,
                                                      tmp_path):
    run = start_record("-v", "--", python.program(build, tmp_path), SCENES, MPICH.library,
                       "endings", env=python.env | MPICH.env)
    run.wait_while_running(lambda: "Python in process" in run.stderr, "its probes")
    run.send()
    run.wait_output("\n", 4)
    told = Events(map(json.loads, run.stdout.splitlines()))
    expected = sorted(told.one(state)["places"] for state in ("sleeping", "running"))
    pid = run.wait_event("mpi.init")[0]["pid"]

    def found(events):
        return sorted(filter(None, map(places, events.of("process.stack", pid=pid))))

    def look():
        return found(event_lines.parse(accelsnoop("stacks", "--json", "-p", pid).stdout_bytes))
    wait_until(lambda: look() == expected, "both threads to be in their calls")
    os.kill(pid, signal.SIGKILL)
    assert found(run.wait(None).events) == expected
    check_places(run.events.one("mpi.error"), told.one("forked"))
    check_places(run.events.one("process.crash"), told.one("crash"))


def test_an_interpreter_that_is_not_understood_gives_c_frames_and_a_notice(play, tmp_path):
    future = Path(shutil.copy(sys.executable, tmp_path / "python3.99"))
    [address] = re.findall(r"(\w+) R Py_Version", tool("nm", "-D", future))
    sections = tool("readelf", "-SW", future)
    [(start, offset)] = re.findall(r"\.rodata +PROGBITS +(\w+) (\w+)", sections)
    with future.open("r+b") as file:
        file.seek(int(address, 16) - int(start, 16) + int(offset, 16) + 2)
        file.write(bytes([99]))
    events, told = play(future, "errors", {"PYTHONHOME": "/usr"}, ready="CPython 3.99")
    assert len(events.of("mpi.error")) == len(told)
    assert all(error["stack"] and not places(error) for error in events.of("mpi.error"))
    assert "3.9 to 3.14" in events.one("lost", where="library")["message"]
    assert "C frames only" in events.one("lost", where="stack")["message"]


def test_python_without_a_runtime_is_left_alone(record):
    """A probe would give the interpreter's code a page of the process's own."""
    program = "import time; time.sleep(0.3); print(open('/proc/self/smaps').read()); 1 / 0"
    run = record("-v", "--", sys.executable, "-c", program, status=1)
    assert not [event for event in run.events if "pid" in event]
    assert re.findall(r"r-xp .*/python3.*\n(?:.*\n)*?Anonymous: +(\d+)", run.stdout) == ["0"]


def test_an_uncaught_mpi_exception_has_the_library_s_text(start_record):
    script = FIXTURES / "python/uncaught.py"
    run = start_record("-v", "-e", "mpi", "--", *OPENMPI.launch(1, sys.executable, script),
                       env=OPENMPI.env)
    run.wait_while_running(lambda: "Python in process" in run.stderr, "its probes")
    run.send()
    run.wait(1)
    place = f"uncaught.py:{line_of('python/uncaught.py', 'dest=')}"
    raised = run.events.one("python.exception", rank=0, caller=place)
    assert f"\n{raised['exception']}: {raised['message']}\n" in run.stderr
    assert raised["exception"] == "mpi4py.MPI.Exception"
    assert run.events.one("mpi.error", function="MPI_Send", caller=place)


def test_an_exception_before_the_probes_is_admitted(start_record, paused):
    script = "import ctypes; print('paused'); input(); ctypes.CDLL('libmpich.so.12'); 1 / 0"
    process = paused(sys.executable, "-uc", script)
    run = start_record("-p", process.pid)
    with run.stopped():
        process.send()
        process.wait(1)
    events = run.wait().events
    assert not events.of("python.exception")
    assert "exception" in events.one("lost", where="probe", process=process.pid)["message"]


def test_an_exit_after_them_is_not(start_record, paused):
    script = ("import ctypes; mpi = ctypes.CDLL('libmpich.so.12'); print('paused'); input(); "
              "mpi.MPI_Init(None, None); exit(1)")
    process = paused(sys.executable, "-uc", script, env=MPICH.env)
    run = start_record("-p", process.pid)
    process.wait(1)
    assert run.wait().events.one("process.exit", exit_code=1) and not run.events.of("lost")
