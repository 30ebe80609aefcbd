# SPDX-License-Identifier: BSD-2-Clause
"""A run of `accelsnoop record`."""
import contextlib
import functools
import signal
import time
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

from . import events
from .events import Events
from .paths import ACCELSNOOP
from .process import Process
from .resources import suspend


class Collector(Process):
    """`wrapper` goes before the binary, as in ["setpriv", ...]. The recording is in `dir`."""

    def __init__(self, folder: Path, args: Sequence[Any], output: Optional[Path] = None,
                 wrapper: Sequence[Any] = (), **options: Any) -> None:
        self.dir = output or folder / f"recording{next(self._numbers)}"
        self._began = time.monotonic_ns() if "--append" in args else 0
        argv = [*wrapper, ACCELSNOOP, "record", "-o", self.dir, *args]
        super().__init__(folder, argv, **options)

    def so_far(self) -> Events:
        """What is on disk at this moment."""
        return events.decode(events.read_folder(self.dir))

    def wait_event(self, kind: str, count: int = 1, **fields: Any) -> Events:
        """Waits until this run has written `count` such events, and returns them."""
        def enough() -> Optional[Events]:
            found = Events(e for e in self.so_far().of(kind, **fields)
                           if e["mono_ns"] >= self._began)
            return found if len(found) >= count else None
        return self.wait_while_running(enough, f"{count} {kind} {fields}")

    def stop(self, number: int = signal.SIGINT) -> "Collector":
        """Ends a run with -p or -a cleanly."""
        self.signal(number)
        self.wait()
        return self

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """None of its threads runs meanwhile."""
        suspend(self.pid)
        yield
        self.signal(signal.SIGCONT)

    @functools.cached_property
    def events(self) -> Events:
        """The whole recording, validated. The run must have ended."""
        assert self.status is not None, "still recording: use wait(), stop() or so_far()"
        return events.parse(events.read_folder(self.dir), cut_off=self.status < 0)

    def verify(self) -> None:
        super().verify()
        self.events
