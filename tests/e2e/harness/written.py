# SPDX-License-Identifier: BSD-2-Clause
"""Recordings written out by a test, for what reads them: several hosts, skewed clocks, bad luck."""
import datetime
import json
import random
from pathlib import Path
from typing import Any, Optional

from . import events

EPOCH = datetime.datetime(2026, 3, 1, 12, 0, 0)


def stack(*functions: str, line: int = 80) -> list[dict]:
    return [{"address": hex(0x401000 + 0x100 * n + line), "module": "/opt/solver", "symbol": name,
             "file": "solver.c", "line": line + n} for n, name in enumerate(functions)]


class Node:
    """One host's recording. Times are seconds; `booted` shifts its monotonic clock."""

    def __init__(self, folder: Path, host: str = "node1", booted: float = -1000) -> None:
        self.dir = folder / host
        self.host = host
        self.lines: list[dict] = []
        self._booted = booted
        self.add("start", 0, schema=1, version="0.1.0", kernel="6.1.0", arch="x86_64", mode="all")

    def add(self, kind: str, at: float, **fields: Any) -> dict:
        time = EPOCH + datetime.timedelta(seconds=at)
        event = {"type": kind, "time": f"{time:%Y-%m-%dT%H:%M:%S.%f}000Z",
                 "mono_ns": round((at - self._booted) * 1e9), "host": self.host}
        event |= {k.rstrip("_"): v for k, v in fields.items() if v is not None}
        self.lines.append(event)
        return event

    def process(self, pid: int, rank: Optional[int] = None, job: Optional[str] = None,
                comm: str = "solver", **identity: Any) -> "Subject":
        return Subject(self, dict(pid=pid, tid=pid, comm=comm, rank=rank, job=job, **identity))

    def text(self) -> str:
        return "".join(json.dumps(line) + "\n" for line in self.lines)

    def save(self, end: Optional[float] = 1000) -> Path:
        if end is not None:
            self.add("end", end, totals={}, lost=0)
        events.parse(self.text().encode())
        self.dir.mkdir(exist_ok=True)
        (self.dir / "events.jsonl").write_text(self.text())
        return self.dir


class Subject:
    """A process on a Node. Each method adds an event and returns the process."""

    def __init__(self, node: Node, identity: dict) -> None:
        self._node, self._identity = node, identity

    def add(self, kind: str, at: float, **fields: Any) -> "Subject":
        self._node.add(kind, at, **self._identity | fields)
        return self

    def init(self, at: float, size: int) -> "Subject":
        return self.add("mpi.init", at, function="MPI_Init", size=size)

    def count(self, at: float, count: int, **fields: Any) -> "Subject":
        return self.add("mpi.error", at, **dict(
            function="MPI_Send", class_="MPI_ERR_RANK", communicator="MPI_COMM_WORLD",
            fatal=False, count=count) | fields)

    def error(self, at: float, line: int = 80, **fields: Any) -> "Subject":
        return self.count(at, 1, **dict(message="invalid rank", caller=f"solver.c:{line}",
                                        stack=stack("exchange", "main", line=line)) | fields)

    def exit(self, at: float, code: int = 0) -> "Subject":
        return self.add("process.exit", at, exit_code=code)

    def die(self, at: float, signal: int) -> "Subject":
        return self.add("process.exit", at, signal=int(signal))

    def finish(self, at: float) -> "Subject":
        return self.add("mpi.finalize", at, function="MPI_Finalize").exit(at + 0.01)


def hung_job(node: Node, ranks: int) -> None:
    """In no order, each with a helper thread. Rank 2 receives, and the others poll."""
    chance = random.Random(1)

    def library(*functions: str) -> list[dict]:
        return [{"address": "0x7f0000001000", "module": "/opt/libmpi.so", "symbol": name,
                 "internal": True} for name in functions]

    for rank in chance.sample(range(ranks), ranks):
        line, call = (88, dict(function="MPI_Recv", peer=3, tag=41)) if rank == 2 else \
            (140, dict(function="MPI_Allreduce"))
        polling = [f"poll{chance.randrange(9)}" for _ in range(chance.randrange(4))]
        process = node.process(10 + rank, rank, "j")
        process.add("process.stack", 9, trigger="request", state="running",
                    caller=f"solver.c:{line}",
                    stack=library(*polling, "progress") + stack("step", "main", line=line), **call)
        process.add("process.stack", 9, trigger="request", state="sleeping", tid=ranks + 10 + rank,
                    stack=library("epoll_wait", "start_thread"))
