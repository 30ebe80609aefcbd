# SPDX-License-Identifier: BSD-2-Clause
"""What a collector holds in the kernel, as /proc and bpftool show it."""
import contextlib
import json
import os
import re
import signal
from pathlib import Path

from .process import Process, descendants, tool, wait_until


def status_of(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def suspend(pid: int) -> None:
    """Returns once none of its threads runs, which is later than the signal."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(status_of(int(task.name))["State"].startswith("T")
                           for task in Path(f"/proc/{pid}/task").iterdir()), "it to stop")


def inspectors(run: Process) -> list[int]:
    found = []
    for pid in descendants(run.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1:2] == [b"inspector"]:
                found.append(pid)
    return found


def confined_inspectors(run: Process) -> list[int]:
    """Waits until there are some, and all have entered their sandbox."""
    def ready() -> list[int]:
        found = inspectors(run)
        return found if all(status_of(pid)["Seccomp"] == "2" for pid in found) else []
    return wait_until(ready, "confined inspectors")


def descriptors(pid: int) -> list[str]:
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(str(link.readlink()))
    return found


def footprint(run: Process) -> tuple[int, int]:
    """The descriptors, and the KiB of private memory, of the collector and its inspectors."""
    pids = [run.pid, *inspectors(run)]
    return (sum(len(descriptors(pid)) for pid in pids),
            sum(int(status_of(pid).get("RssAnon", "0").split()[0]) for pid in pids))


def descriptor_details(pid: int) -> list[str]:
    found = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(info.read_text())
    return found


def bpf_objects(pid: int) -> set[tuple[str, int]]:
    text = "".join(descriptor_details(pid))
    return {(kind, int(id)) for kind, id in re.findall(r"^(prog|map)_id:\s+(\d+)", text, re.M)}


def bpf_objects_in_kernel() -> set[tuple[str, int]]:
    return {(kind, item["id"]) for kind in ("prog", "map")
            for item in json.loads(tool("bpftool", "-j", kind, "show")) if "id" in item}
