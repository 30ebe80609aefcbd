# SPDX-License-Identifier: BSD-2-Clause
"""Runs a command untraced, under accelsnoop, under bpftrace, or under empty probes."""
import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence

from harness.builder import build_id
from harness.collector import Collector
from harness.gpu import answers_in
from harness.paths import ACCELSNOOP
from harness.process import Process, tool

PROGRAMS = ACCELSNOOP.parent / "bench"
TIMEOUT = 600


def elapsed_ns(program: Process) -> int:
    """Between the two readings of the clock that a workload printed."""
    start, end = answers_in(program.stdout).of("clock").field("ns")
    return end - start


def timed(*command: Any) -> list:
    """Makes a workload of a command that does not read the clock itself."""
    clock = "date '+clock ns=%s%N'"
    return ["sh", "-ec", f'{clock}; "$@"; {clock}', "sh", *command]


def probe_points(library: Path) -> dict[str, int]:
    """The address of each probe, as `check` gives it."""
    found = re.findall(r"^\s+(0x\w+) .* (\S+)$", tool(ACCELSNOOP, "check", library), re.M)
    return {name: int(address, 16) for address, name in found}


def file_offset(library: Path, address: int) -> int:
    [(offset, start)] = re.findall(r"LOAD +(\w+) (\w+) .* R E ", tool("readelf", "-lW", library))
    return address - int(start, 16) + int(offset, 16)


def tail(collector: Collector) -> bytes:
    """The end of a recording, which may be too large to read."""
    with (collector.dir / "events.jsonl").open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 65536))
        return file.read()


def end_event(collector: Collector) -> dict:
    return json.loads(tail(collector).splitlines()[-1])


def require_all(collector: Collector, kind: str, count: int) -> None:
    """A figure would mean nothing if events had been dropped to reach it."""
    end = end_event(collector)
    assert end["totals"].get(kind, 0) >= count and not end["lost"], f"{count} {kind} wanted: {end}"


class Bench(contextlib.ExitStack):
    """The folder and the processes of one row."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory("", "accelsnoop-bench-")))
        self.folder.chmod(0o755)

    def private_copy(self, library: Path, unseen: bool = False) -> Path:
        """Probes on a copy touch no other process. An unseen one also has a new build ID."""
        copy = Path(tempfile.mkdtemp(dir=self.folder), library.name)
        data = library.read_bytes()
        if unseen:
            identity = bytes.fromhex(build_id(library))
            data = data.replace(identity, os.urandom(len(identity)))
        copy.write_bytes(data)
        return copy

    def spawn(self, *argv: Any, **options: Any) -> Process:
        process = Process(self.folder, argv, **options)
        self.callback(process.close)
        return process

    def run(self, *argv: Any, **options: Any) -> Process:
        return self.spawn(*argv, **options).wait(timeout=TIMEOUT)

    def usage(self, *argv: Any) -> tuple[str, float, float]:
        """
        A command's output, CPU seconds and peak megabytes. `time` gives CPU time only to 10 ms,
        and without it the peak would include this interpreter's, from before the exec.
        """
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run = self.run("time", "-f", "%M", *argv)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return run.stdout, seconds, int(run.stderr) * 1024 / 1e6

    @contextlib.contextmanager
    def collector(self, *args: Any, **options: Any) -> Iterator[Collector]:
        """The recording is removed afterwards, before the disk gets busy with it."""
        collector = Collector(self.folder, args, **options)
        try:
            yield collector
        finally:
            collector.close()
            shutil.rmtree(collector.dir, ignore_errors=True)

    def traced_ns(self, command: Sequence[Any], kind: str, count: int, *args: Any,
                  **options: Any) -> int:
        """What the workload timed under `record`, which must have got `count` events."""
        with self.collector("-q", *args, "--", *command, **options) as collector:
            require_all(collector.wait(timeout=TIMEOUT), kind, count)
            return elapsed_ns(collector)

    @contextlib.contextmanager
    def floor(self, library: Path, *probes: tuple[str, int]) -> Iterator[Process]:
        """Each probe is a kind and an address."""
        floor = self.spawn(PROGRAMS / "floor", library,
                           *(f"{kind}:{file_offset(library, at)}" for kind, at in probes))
        floor.wait_output("ready")
        yield floor
        floor.wait()

    @staticmethod
    def bpftrace_command(script: str, library: Path, address: int) -> list[str]:
        # Without --unsafe, bpftrace refuses an address that has no symbol.
        text = Path(__file__).with_name(script).read_text()
        return ["bpftrace", "--unsafe", "-e", text.replace("PROBE", f"{library}:{address:#x}")]

    @contextlib.contextmanager
    def bpftrace(self, script: str, library: Path, address: int) -> Iterator[Process]:
        """Its lines go to a file through a full buffer, as ours do."""
        command = self.bpftrace_command(script, library, address)
        tracer = self.spawn(*command, "-B", "full")

        # It says nothing once its probes are attached, but it then begins to poll for events.
        def polling() -> bool:
            return "poll" in Path(f"/proc/{tracer.pid}/wchan").read_text()
        tracer.wait_while_running(polling, "bpftrace to attach")
        yield tracer
        tracer.signal(signal.SIGINT)
        tracer.wait()


def wait_exactly(process: Process) -> None:
    """Process.wait() polls, which is too coarse for timing."""
    if process.popen.wait():
        raise subprocess.CalledProcessError(process.status, process.argv, stderr=process.stderr)
