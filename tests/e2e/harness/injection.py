# SPDX-License-Identifier: BSD-2-Clause
"""Known jobs, traced while one system call of the collector fails."""
import collections
import functools
import json
import re
import shutil
import signal
from pathlib import Path
from typing import Any, Callable

from .builder import Builder
from .collector import Collector
from .emitter import Emitter
from .events import Events
from .gpu import BLAS, DEBIAN, FILL, SONAME, Rocr
from .mpi import MPICH
from .namespaces import PidNamespace
from .paths import ACCELSNOOP
from .process import tool, wait_until

MODES = ["command", "pid"]
# What has to be the same as in a run without a fault.
FIELDS = ["type", "rank", "caller", "function", "class", "tensor_type", "result", "name",
          "status", "object", "exit_code", "signal", "exception", "stack_truncated"]
# Where the other threads are when a process is killed is chance.
UNCOMPARED = {"attach", "detach", "lost", "process.stack"}
SCRIPT = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print('paused'); sys.stdin.read(); {}[1]"
# Without the loader's cache, the calls are not mostly those of a search through it.
NO_CACHE = ["unshare", "-m", "sh", "-c", 'mount --bind /dev/null /etc/ld.so.cache && exec "$@"',
            "sh"]


def essence(events: Events) -> collections.Counter:
    return collections.Counter(
        (*map(event.get, FIELDS),
         *((frame.get("symbol"), frame.get("line")) for frame in event.get("stack", [])))
        for event in events if event["type"] not in UNCOMPARED)


class Injection:
    """The first run has no fault. It counts the calls, and shows what the others must hold."""

    def __init__(self, mode: str, folder: Path, build: Builder, emitter: Emitter,
                 spawn_record: Callable[..., Collector], paused: Callable[..., Any],
                 namespace: PidNamespace) -> None:
        # In a namespace, the number of calls does not depend on what else the machine runs.
        self._spawn_record = functools.partial(spawn_record, namespace=namespace)
        self._paused = functools.partial(paused, namespace=namespace)
        self._emitter = emitter
        self._saboteur = build("saboteur", "-D_GNU_SOURCE", "collector/saboteur.c", "-lseccomp")
        self._libraries = emitter.copy_library(folder / "lib").parent
        self._rocr = Rocr(Path(shutil.copy(DEBIAN.library, self._libraries / SONAME)))
        shutil.copy(MPICH.library, self._libraries)
        self._python = shutil.copy("/usr/bin/python3", folder)
        self._mpi_program = MPICH.compile(build, "mpi/lifecycle.c")
        self._run = {"command": self._trace_command, "pid": self._trace_pids}[mode]

        run = self._run(0)
        self.calls = int(re.findall(r"^calls (\d+)$", run.stdout, re.M)[0])
        self.events = run.events
        assert self._is_complete(run), run

    def _start(self, number: int, *args: Any) -> Collector:
        return self._spawn_record("-q", *args, wrapper=[*NO_CACHE, self._saboteur, number],
                                  env=MPICH.env | {"LD_LIBRARY_PATH": self._libraries})

    def _trace_command(self, number: int) -> Collector:
        commands = [["env", "PMI_RANK=3", *self._emitter("emit=1001", "thread", "raise=11")],
                    self._rocr.driver("file", BLAS, "memory", FILL, "freeze", "queue", "fail",
                                      "saxpy", "page", 0x1000, "finish"),
                    [self._mpi_program, "bad_send"]]
        script = "".join(" ".join(map(str, command)) + "; " for command in commands)
        return self._start(number, "--", "sh", "-c", script + "true").wait(None)

    def _trace_pids(self, number: int) -> Collector:
        targets = [self._paused(*self._emitter("fork", "pause", "emit=1001", "exec", "emit=1002"),
                                env={"LD_LIBRARY_PATH": self._libraries, "PMI_RANK": 3}),
                   self._paused(*self._rocr.driver("memory", FILL, "freeze", "pause", "keep",
                                                   "file", BLAS, "freeze")),
                   self._paused(self._python, "-uc", SCRIPT, self._libraries / "libascend_dump.so",
                                env={"PYTHONHOME": "/usr"})]
        run = self._start(number, "-p", ",".join(str(target.inner_pid) for target in targets))
        wait_until(lambda: run.status is not None or run.so_far().of("start"), "the start")
        for target in targets:
            target.wait(int(target is targets[-1]))
        return run.wait(None)

    @staticmethod
    def _is_complete(run: Collector) -> bool:
        return json.loads(tool(ACCELSNOOP, "report", "--json", run.dir))["complete"]

    def outcome(self, number: int) -> str:
        """Fails unless the run with this call failing is whole, or owns up."""
        run = self._run(number)
        failed = f"call {number} ({re.findall(r'^failed (.*)', run.stdout, re.M)}): {run}"
        out_of_memory = run.status == 128 + signal.SIGABRT and "out of memory" in run.stderr
        assert run.status < 128 or out_of_memory, failed
        if not run.so_far().of("start") or "cannot start" in run.stderr:
            assert run.status and run.stderr, failed
            return "refused"
        missing = essence(self.events) - essence(run.events)
        if not self._is_complete(run):
            return "admitted"
        assert not missing, f"after {failed}\nthis is silently missing: {list(missing)[:3]}"
        return "whole"
