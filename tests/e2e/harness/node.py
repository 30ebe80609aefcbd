# SPDX-License-Identifier: BSD-2-Clause
"""What the tests of harm, misses and fair shares have in common."""
import contextlib
import re
import shutil
from pathlib import Path
from typing import Any, Iterator

from .collector import Collector
from .process import Process, tool, wait_until
from .resources import descriptors, inspectors


def as_user(name: str = "daemon", groups: str = "") -> list[str]:
    return ["setpriv", f"--reuid={name}", f"--regid={name}",
            f"--groups={groups}" if groups else "--clear-groups"]


def losses(run: Collector, where: str) -> str:
    """The messages of the losses of one kind so far, a line each."""
    return "\n".join(run.so_far().of("lost", where=where).field("message"))


def held_files(run: Process) -> str:
    """All that the collector and its inspectors have open or mapped."""
    text = ""
    for pid in [run.pid, *inspectors(run)]:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            text += "\n".join(descriptors(pid)) + Path(f"/proc/{pid}/maps").read_text()
    return text


def copy_with_libraries(program: Path, root: Path) -> None:
    """Puts the program in ROOT/bin, and what it loads at the same paths below ROOT."""
    (root / "bin").mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / "bin")
    for library in re.findall(r"(/\S+) \(0x", tool("ldd", program)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def squash(folder: Path) -> Path:
    tool("mksquashfs", folder, folder.with_suffix(".sqfs"), "-quiet", "-noI", "-noD", "-noF")
    return folder.with_suffix(".sqfs")


@contextlib.contextmanager
def fuse_mount(spawn: Any, source: Path, folder: Path) -> Iterator[Process]:
    """Serves a copy of the source folder, and gives the daemon."""
    folder.mkdir()
    daemon = spawn("squashfuse", "-f", "-o", "allow_other", squash(source), folder)
    wait_until(folder.is_mount, "the mount")
    try:
        yield daemon
    finally:
        daemon.close()
        if f" {folder} " in Path("/proc/self/mountinfo").read_text():
            tool("umount", "--lazy", "--no-canonicalize", folder)
