# SPDX-License-Identifier: BSD-2-Clause
"""Child processes that a test can watch, and waiting for conditions."""
import contextlib
import ctypes
import itertools
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, TypeVar

from .namespaces import PidNamespace

T = TypeVar("T")

# Only a test that is going to fail waits this long.
TIMEOUT = float(os.environ.get("ACCELSNOOP_TIMEOUT", 90))
PR_SET_CHILD_SUBREAPER = 36
SANITIZER_STATUS = 86
SANITIZER_REPORT = re.compile(r"^.*(?:(?:ERROR|WARNING): \w+Sanitizer|: runtime error: )", re.M)

# Nothing else is inherited: SUDO_UID or a scheduler's variables would change what is recorded.
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/nonexistent",
    "LC_ALL": "C.UTF-8",
    "ACCELSNOOP_STATE": "",  # no test is to remember the libraries of another
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:verify_asan_link_order=0",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
    "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
}


def wait_until(condition: Callable[[], Optional[T]], what: str, timeout: float = TIMEOUT) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s for {what}"
        time.sleep(0.01)
    return result


def tool(*argv: Any, **options: Any) -> str:
    """Runs a program that has to succeed, and returns what it printed."""
    options["env"] = ENVIRONMENT | options.get("env", {})
    done = subprocess.run([str(a) for a in argv], capture_output=True, text=True,
                          errors="replace", timeout=5 * TIMEOUT, **options)
    assert done.returncode == 0, f"{done.args} gave {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def descendants(pid: int) -> list[int]:
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in map(int, (task / "children").read_text().split()):
                found += [child, *descendants(child)]
    return found


def kill_tree(root: int) -> None:
    for pid in [root, *descendants(root)]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def adopt_orphans() -> None:
    """A rank that outlives its launcher spins for ever. It becomes our child, for end_orphans()."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_orphans(spared: set[int]) -> None:
    """Ends every descendant but those."""
    for pid in descendants(os.getpid()):
        if pid not in spared:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


class Process:
    """
    A child in a session of its own. Its output goes to files, so that it never blocks, and its
    input is a pipe. `env` adds to ENVIRONMENT; other options are those of subprocess.Popen.
    """

    _numbers = itertools.count(1)

    def __init__(self, folder: Path, argv: Sequence[Any], env: Optional[dict] = None,
                 namespace: Optional[PidNamespace] = None, **options: Any) -> None:
        self.argv = [a if isinstance(a, bytes) else str(a) for a in argv]
        number = next(self._numbers)
        self._out, self._err = folder / f".{number}.out", folder / f".{number}.err"
        env = ENVIRONMENT | {"HOME": folder} | (env or {})
        with self._out.open("wb") as out, self._err.open("wb") as err:
            options = dict(stdin=subprocess.PIPE, stdout=out, stderr=err, cwd=folder, bufsize=0,
                           start_new_session=True,
                           env={k: str(v) for k, v in env.items()}) | options
            start = namespace.popen if namespace else subprocess.Popen
            self.popen = start(self.argv, **options)
        self.pid = self.popen.pid

    def __repr__(self) -> str:
        return f"<{self.argv} status {self.status}, stderr:\n{self.stderr[-4000:]}>"

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stdout_bytes(self) -> bytes:
        return self._out.read_bytes()

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    @property
    def stderr_bytes(self) -> bytes:
        return self._err.read_bytes()

    @property
    def status(self) -> Optional[int]:
        """None while it runs, and -N once signal N has ended it."""
        return self.popen.poll()

    @property
    def inner_pid(self) -> int:
        """Its id in its own PID namespace."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"^NSpid:.*\t(\d+)$", status, re.M)[0])

    def send(self, line: str = "") -> None:
        self.popen.stdin.write(line.encode() + b"\n")

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait_while_running(self, condition: Callable[[], Optional[T]], what: str) -> T:
        """Like wait_until(), but fails at once if the process ends first."""
        def check() -> Optional[T]:
            ended = self.status is not None
            result = condition()
            assert result or not ended, f"ended before {what}: {self}"
            return result
        return wait_until(check, what)

    def wait_output(self, text: str, count: int = 1) -> None:
        self.wait_while_running(lambda: self.stdout.count(text) >= count, f"{text!r} on stdout")

    def wait(self, status: Optional[int] = 0, timeout: float = TIMEOUT) -> "Process":
        """Closes its input, waits for its end, and checks its status unless that is None."""
        if self.popen.stdin:
            self.popen.stdin.close()
        wait_until(lambda: self.status is not None, f"the end of {self.argv}", timeout)
        assert status in (None, self.status), f"expected status {status}: {self}"
        return self

    def close(self) -> None:
        """Ends it and its descendants, if a test left them running."""
        if self.status is None:
            kill_tree(self.pid)
        self.wait(None)

    def verify(self) -> None:
        """What has to hold after every test."""
        report = SANITIZER_REPORT.search(self.stderr)
        assert not report, self.stderr[report.start():][:8000]
        assert self.status != SANITIZER_STATUS, self
