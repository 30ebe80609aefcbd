# SPDX-License-Identifier: BSD-2-Clause
"""No user can use up what another's first failure needs."""
import ctypes
import os
import shutil
import signal
import struct
import zlib
from pathlib import Path

import pytest

from harness.emitter import tags
from harness.gpu import DEBIAN
from harness.node import as_user, fuse_mount, losses
from harness.process import tool, wait_until
from harness.resources import inspectors, status_of, suspend

pytestmark = pytest.mark.slow
MIB = 1 << 20
SYS_PIDFD_GETFD = 438


def test_debug_sections_that_inflate(start_record, paused, emitter, tmp_path):
    packer = zlib.compressobj(1)
    packed = b"".join(packer.compress(bytes(MIB)) for _ in range(500)) + packer.flush()
    (tmp_path / "section").write_bytes(b"ZLIB" + struct.pack(">Q", 500 * MIB) + packed)
    tool("objcopy", f"--add-section=.zdebug_macinfo={tmp_path}/section", emitter.program,
         tmp_path / "bomb")
    hogs = [paused(*as_user(), shutil.copy(tmp_path / "bomb", tmp_path / f"bomb{n}"), "pause",
                   "emit=2001", "pause") for n in range(5)]
    victim = paused(*emitter("pause", "emit=1001"))
    run = start_record("-p", ",".join(str(process.pid) for process in [victim, *hogs]))

    def memory():
        return max(int(status_of(pid)["RssAnon"].split()[0]) for pid in inspectors(run)) << 10
    for hog in hogs:
        hog.send()
    run.wait_event("adump.register", len(hogs))
    assert 500 * MIB < memory() < 1700 * MIB
    for process in hogs:
        process.wait()
    wait_until(lambda: memory() < 200 * MIB, "the memory to be given back")
    victim.wait()
    event = run.wait().events.one("adump.register", tensor_type=1001)
    assert event["caller"].startswith("emitter.c:") and "stack_truncated" not in event


def test_a_full_probe_table(start_record, paused, build, emitter, tmp_path):
    """Another user has room at once. The hog's own next library has to wait for the hog's end."""
    libraries = [shutil.copy(DEBIAN.library, tmp_path / name) for name in ("other.so", "own.so")]
    other, own = [paused(*as_user(user), emitter.unlinked, "pause", f"open={library}", "pause")
                  for user, library in zip(("bin", "daemon"), libraries)]
    hog = paused(*as_user(), "sh", "-c", 'echo paused; read x; exec "$@"', "sh",
                 build("hog", "-D_GNU_SOURCE", "collector/hog.c"), "private", DEBIAN.library, 420)
    run = start_record("-q", "-p", f"{hog.pid},{other.pid},{own.pid}")
    hog.send()
    wait_until(lambda: "too many libraries" in losses(run, "library"), "a full table")
    other.send()
    own.send()
    assert run.wait_event("attach", library=str(libraries[0]))[0]["probes"]
    wait_until(lambda: str(libraries[1]) in losses(run, "library"), "the admission")
    hog.wait()
    assert run.wait_event("attach", library=str(libraries[1]))[0]["probes"]
    run.stop()


def test_a_file_system_that_hangs(cleanup, spawn, start_record, paused, emitter, tmp_path):
    source = emitter.copy_library(tmp_path / "source")
    shutil.copy(source, source.with_name("second.so"))
    daemon = cleanup.enter_context(fuse_mount(spawn, source.parent, tmp_path / "fuse"))
    hung, library = tmp_path / "fuse" / source.name, emitter.copy_library(tmp_path / "late")
    first = paused(emitter.unlinked, f"open={hung}", "pause", "emit=2001", "pause")
    second = paused(emitter.unlinked, "pause", f"open={hung.with_name('second.so')}", "pause")
    victim = paused(emitter.unlinked, "pause", f"open={library}", "pause", "emit=1001", "pause")
    run = start_record("-p", f"{first.pid},{second.pid},{victim.pid}")
    with run.stopped():
        second.send()
        second.wait_output("paused", 2)
        suspend(daemon.pid)
    first.send()
    victim.send()
    run.wait_event("attach", library=str(library))
    victim.send()
    [event] = run.wait_event("adump.register", tensor_type=1001)
    assert event["caller"].startswith("emitter.c:")
    assert tags(run.stop(signal.SIGTERM).events) == [1001, 2001]
    assert "second.so" in losses(run, "library") and str(hung) in losses(run, "stack")


def take_request(daemon):
    """Reads one in the stopped daemon's place, and leaves it unanswered."""
    [device] = [int(link.name) for link in Path(f"/proc/{daemon.pid}/fd").iterdir()
                if os.readlink(link) == "/dev/fuse"]
    with open(os.pidfd_open(daemon.pid), "rb", 0) as handle:
        with open(ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, handle.fileno(), device, 0),
                  "rb", 0) as requests:
            assert requests.read(2 * MIB)


def test_a_request_that_is_never_answered_holds_up_only_the_exit(
        cleanup, spawn, start_record, paused, emitter, tmp_path):
    source = emitter.copy_library(tmp_path / "source")
    daemon = cleanup.enter_context(fuse_mount(spawn, source.parent, tmp_path / "fuse"))
    target = paused(emitter.unlinked, "pause", f"open={tmp_path / 'fuse' / source.name}", "pause")
    run = start_record("-p", target.pid)
    with run.stopped():
        target.send()
        target.wait_output("paused", 2)
        suspend(daemon.pid)
    run.wait_event("lost", where="library")
    take_request(daemon)
    run.signal(signal.SIGTERM)
    wait_until(lambda: status_of(run.pid)["State"].startswith("Z"), "its main thread's end")
    wait_until(lambda: status_of(run.pid)["Threads"] == "2", "the other threads' end")
    assert run.status is None and run.so_far()[-1]["type"] == "end"
    held = [os.readlink(link) for link in Path(f"/proc/{run.pid}/task").glob("*/fd/*")]
    assert held and not [name for name in held if "bpf" in name or "perf_event" in name]
    daemon.close()
    assert source.name in losses(run.wait(), "library")


@pytest.mark.parametrize("is_known", [True, False], ids=["known", "unseen"])
def test_a_process_that_ends_while_it_is_examined(cleanup, spawn, start_record, paused, emitter,
                                                  tmp_path, is_known):
    source = emitter.copy_library(tmp_path / "source")
    daemon = cleanup.enter_context(fuse_mount(spawn, source.parent, tmp_path / "fuse"))
    library = emitter.copy_library(tmp_path / "late")
    other = paused(emitter.unlinked, "pause", f"open={library}", "pause")
    victim = paused(emitter.unlinked, "pause", f"open={tmp_path / 'fuse' / source.name}",
                    f"open={library}", "pause")
    run = start_record("--stacks", "none", "-p", f"{other.pid},{victim.pid}")
    if is_known:
        other.send()
        run.wait_event("attach", library=str(library))
    with run.stopped():
        victim.send()
        victim.wait_output("paused", 2)
        suspend(daemon.pid)
    victim.signal(signal.SIGKILL)
    if is_known:
        run.wait_event("process.exit", pid=victim.pid, signal=signal.SIGKILL)
    else:
        run.wait_event("lost", where="library")
    daemon.signal(signal.SIGCONT)
    if not is_known:
        run.wait_event("lost", where="process")
        assert f"process {victim.pid} has ended before" in losses(run.stop(), "process")
