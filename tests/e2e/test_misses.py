# SPDX-License-Identifier: BSD-2-Clause
"""What the collector cannot see at first it sees later, or says that it has missed."""
import os
import re
import resource
import shutil
import signal
import stat
from pathlib import Path

import pytest

from harness.emitter import tags
from harness.node import as_user, copy_with_libraries, losses, squash
from harness.paths import prefixes_with
from harness.process import tool, wait_until
from harness.resources import confined_inspectors, suspend

APPTAINERS = [pytest.param(prefix, id=prefix.name, marks=pytest.mark.matrix)
              for prefix in prefixes_with("bin/apptainer")]


@pytest.fixture
def library(emitter, tmp_path):
    return emitter.copy_library(tmp_path / "lib")


@pytest.mark.parametrize("spare", [0, 4, 6])
def test_a_shortage_of_descriptors_is_told_and_overcome(start_record, paused, emitter, library,
                                                        spare):
    target = paused(emitter.unlinked, "pause", f"open={library}", "pause", "emit=1001")
    run = start_record("-p", target.pid)
    limit = resource.prlimit(run.pid, resource.RLIMIT_NOFILE)
    used = set(map(int, os.listdir(f"/proc/{run.pid}/fd")))
    free = [number for number in range(max(used) + spare + 2) if number not in used]
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, (free[spare], limit[1]))
    target.send()
    wait_until(lambda: str(library) in losses(run, "library"), "the admission")
    resource.prlimit(run.pid, resource.RLIMIT_NOFILE, limit)
    run.wait_event("attach", library=str(library))
    target.wait()
    assert run.wait().events.one("adump.register")["caller"].startswith("emitter.c:")


def test_a_library_that_is_gone_before_it_is_examined(start_record, paused, emitter, library):
    target = paused(emitter.unlinked, "pause", f"open={library}", "emit=1001")
    run = start_record("-p", target.pid)
    with run.stopped():
        target.wait()
        library.unlink()
    assert str(library) in run.wait().events.one("lost", process=target.pid)["message"]


def test_a_copied_up_library(mount, start_record, paused, emitter, library, tmp_path):
    """One process has the lower file, and the next one the copy."""
    layers = mount(tmp_path / "layers", "-t", "tmpfs", "none")
    for part in ("upper", "work"):
        (layers / part).mkdir()
    merged = mount(tmp_path / "merged", "-t", "overlay", "-o",
                   f"lowerdir={library.parent},upperdir={layers}/upper,workdir={layers}/work",
                   "none") / library.name
    old, new = [paused(emitter.unlinked, "pause", f"open={merged}", "pause", f"emit={tag}")
                for tag in (1001, 1002)]
    run = start_record("-p", f"{old.pid},{new.pid}")
    old.send()
    run.wait_event("attach", library=str(merged))
    shutil.chown(merged, "daemon")
    new.send()
    run.wait_event("attach", 2, library=str(merged))
    old.wait()
    new.wait()
    assert tags(run.wait().events) == [1001, 1002] and not run.events.of("lost")


def test_probes_that_do_not_take_effect_are_told(start_record, paused, build, library):
    """The kernel puts no breakpoint in a shared mapping."""
    hog = paused(build("hog", "-D_GNU_SOURCE", "collector/hog.c"), "shared", library, 1)
    run = start_record("-p", hog.pid)
    hog.wait()
    assert "not taken effect" in run.wait().events.one("lost", process=hog.pid)["message"]


def test_a_known_library_gets_its_probes_at_the_start(record, accelsnoop, library):
    """The kernel refuses to probe a breakpoint, but would only find that out at the first use."""
    report = accelsnoop("check", library).stdout
    [address] = re.findall(r"(0x\w+) .*AdumpRegHeadProcess", report)
    image = bytearray(library.read_bytes())
    image[int(address, 16):int(address, 16) + 4] = b"\xcc" * 4
    library.write_bytes(image)
    events = record("--lib", library, "--", "true").events
    assert str(library) in events.one("lost", where="probe")["message"]
    assert not events.one("attach", library=str(library))["probes"]


@pytest.mark.slow
def test_a_stalled_inspector_costs_no_lines(start_record, paused, emitter, tmp_path):
    """The program can be read only through a supplementary group, which /proc alone tells."""
    program = Path(shutil.copy(emitter.program, tmp_path))
    shutil.chown(program, group="adm")
    program.chmod(0o750)
    shell = paused(*as_user(groups="adm"), "sh", "-c", 'echo paused; read x; exec "$@"', "sh",
                   program, "emit=1001", "pause", "emit=1002")
    run = start_record("--lib", emitter.library, "-p", shell.pid)
    stalled = confined_inspectors(run)
    for pid in stalled:
        suspend(pid)
    shell.send()
    with pytest.raises(AssertionError):
        wait_until(lambda: tags(run.so_far()), "an event, which needs an inspector", timeout=2)
    for pid in stalled:
        os.kill(pid, signal.SIGCONT)
    run.wait_event("adump.register")
    shell.wait()
    assert run.wait().events.one("adump.register", tensor_type=1002)["caller"].startswith(
        "emitter.c:")


@pytest.mark.parametrize("layout", ["overlay", "underlay"])
@pytest.mark.parametrize("user", ["daemon", "root"])
@pytest.mark.parametrize("prefix", APPTAINERS or [pytest.param(None, marks=pytest.mark.skip(
    reason="Apptainer comes with make test-matrix"))])
def test_an_unprivileged_apptainer_image(mount, start_record, emitter, tmp_path, cleanup, prefix,
                                         user, layout):
    image = tmp_path / "image"
    copy_with_libraries(emitter.program, image)
    (image / str(emitter.library)[1:]).rename(image / "bin" / emitter.library.name)
    shutil.rmtree(image / emitter.library.parts[1])
    for name in ("etc", "proc", "sys", "dev", "tmp", "var/tmp"):
        (image / name).mkdir(parents=True, exist_ok=True)
    # Without udev, /dev/fuse lacks its usual mode. This mount is the test run's own.
    device = mount(tmp_path / "dev", "-t", "tmpfs", "none") / "fuse"
    os.mknod(device, stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    device.chmod(0o666)
    tool("mount", "--bind", device, "/dev/fuse")
    cleanup.callback(tool, "umount", "--lazy", "/dev/fuse")

    run = start_record("--", *as_user(user), prefix / "bin/apptainer", "exec", "--userns",
                       *["--underlay"] * (layout == "underlay"), "--no-home", "--env",
                       "LD_LIBRARY_PATH=/bin", squash(image), "/bin/emitter", "pause",
                       "emit=1001", "exit=3", env={"PATH": f"{prefix}/bin:/usr/bin:/bin"})
    run.wait_event("attach", library=f"/bin/{emitter.library.name}")
    event = run.wait(3).events.one("adump.register")
    assert event["caller"].startswith("emitter.c:") and "stack_truncated" not in event
    assert not run.events.of("lost")


def use_late(start_record, emitter, library, state, *user):
    run = start_record("--", *user, emitter.unlinked, f"open={library}", "pause",
                       env={"ACCELSNOOP_STATE": state})
    run.wait_event("attach", library=str(library), late=True)
    run.wait()


def test_a_late_library_is_known_to_the_next_run(start_record, record, emitter, library, tmp_path):
    state = tmp_path / "state"
    use_late(start_record, emitter, library, state)
    assert (state / "libraries").stat().st_mode & 0o777 == 0o600
    run = record("--", emitter.unlinked, f"open={library}", "emit=1001",
                 env={"ACCELSNOOP_STATE": state})
    assert tags(run.events) == [1001] and run.events.one("attach", library=str(library), late=False)


@pytest.mark.parametrize("change", ["private", "fifo", "state-open-to-all"])
def test_a_remembered_library_is_not_trusted(start_record, record, emitter, library, tmp_path,
                                             change):
    state = tmp_path / "state"
    use_late(start_record, emitter, library, state, *as_user())
    if change == "private":
        library.chmod(0o600)
    elif change == "fifo":
        library.unlink()
        os.mkfifo(library)
    else:
        state.chmod(0o777)
    run = record("-v", "--", "true", env={"ACCELSNOOP_STATE": state})
    assert not run.events.of("attach", runtime="adump")
    assert {"private": f"{library}: Permission denied", "fifo": f"{library}: not an ELF file",
            "state-open-to-all": "only root"}[change] in run.stderr


def test_verbose_says_why_a_library_is_passed_over(record, accelsnoop, emitter, library):
    command = [emitter.unlinked, f"open={library}"]
    assert "passing over" not in record("-e", "mpi", "--", *command).stderr
    assert (f"passing over {library}: it holds no runtime that is being traced"
            in record("-v", "-e", "mpi", "--", *command).stderr)
    (library.parent / "libtext.so").write_text("INPUT(-lother)")
    said = accelsnoop("check", "-v", env={"LD_LIBRARY_PATH": library.parent}).stderr
    assert "libtext.so: it is not an ELF file" in said and f"{library} holds CANN adump" in said
