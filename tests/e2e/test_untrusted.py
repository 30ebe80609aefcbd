# SPDX-License-Identifier: BSD-2-Clause
"""A traced user chooses the files that the collector reads, and the text that it prints."""
import grp
import os
import pwd
import random
import re
import signal
import stat
from pathlib import Path

import pytest

from harness.emitter import tags
from harness.gpu import BLAS, DEBIAN
from harness.process import tool, wait_until
from harness.resources import confined_inspectors, descriptors, inspectors, status_of, suspend
from harness.stacks import build_stacks, own_frames, split_debug

AS_USER = ["setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups"]
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def test_inspectors_have_no_privileges_and_no_way_out(start_record, emitter):
    run = start_record("--", *emitter("emit=1001", "pause"))
    run.wait_event("adump.register")
    for pid in confined_inspectors(run):
        status = status_of(pid)
        assert status["Uid"].split() == [str(pwd.getpwnam("nobody").pw_uid)] * 4
        assert "0" not in status["Gid"].split() + status["Groups"].split()
        assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
        assert status["NoNewPrivs"] == "1"
        assert not [name for name in descriptors(pid)
                    if "bpf" in name or "perf_event" in name or name.startswith(str(run.dir))]
    run.wait()


def test_inspectors_that_crash_are_replaced(start_record, emitter, tmp_path):
    library = emitter.copy_library(tmp_path / "late")
    run = start_record("--", *emitter("emit=1001", "pause", "emit=1002", f"open={library}",
                                      "pause", "emit=1003"))
    run.wait_event("adump.register")
    for pid in confined_inspectors(run):
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in inspectors(run), "the inspector's end")
    run.send()
    run.wait_event("attach", library=str(library))
    assert tags(run.wait().events) == [1001, 1002, 1003]
    assert all(event["stack"] for event in run.events.of("adump.register"))
    assert run.events.one("adump.register", tensor_type=1003)["caller"].startswith("emitter.c:")


@pytest.mark.slow
def test_a_file_that_crashes_the_inspector_is_not_tried_again(start_record, emitter, tmp_path):
    """The inspector has the debug file mapped, so cutting it short gives the next look SIGBUS."""
    program, debug_file = tmp_path / "bin/emitter", tmp_path / "bin/emitter.debug"
    split_debug(emitter.program, program, debug_file, link=True)
    run = start_record("--", program, "emit=1001", "pause", "burst=3")
    [first] = run.wait_event("adump.register")
    assert first["caller"].startswith("emitter.c:")
    os.truncate(debug_file, 0)
    run.send()
    later = run.wait().events.of("adump.register")[1:]
    assert len(later) == 3 and all(e["caller"].startswith("emitter+0x") for e in later)
    assert run.stderr.count(f"the inspector crashed on {program}") == 1


@pytest.mark.slow
def test_inspectors_that_hang_are_replaced_and_events_still_come(start_record, emitter):
    run = start_record("--", *emitter("pause", "emit=1001", "pause"))
    hung = confined_inspectors(run)
    for pid in hung:
        suspend(pid)
    run.send()
    [event] = run.wait_event("adump.register")
    assert event["stack"][0]["module"] == str(emitter.library)
    assert "inspector" in run.wait().stderr
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in hung), "their end")


def test_damaged_debug_information_and_section_headers(record, emitter, tmp_path):
    """The loader reads neither, so these programs run."""
    original = emitter.program.read_bytes()
    sections = tool("readelf", "-SW", emitter.program)
    [start] = re.findall(r"\.debug_aranges +\w+ +\w+ (\w+)", sections)
    generator = random.Random(1)
    for number in range(40):
        damaged = bytearray(original)
        first = int(start, 16) if number % 2 else len(original) - 2400
        for _ in range(1 + 5 * number):
            damaged[generator.randrange(first, len(original))] = generator.randrange(256)
        (tmp_path / f"damaged{number}").write_bytes(damaged)
        (tmp_path / f"damaged{number}").chmod(0o755)
    run = record("--", "sh", "-c", 'for p in ./damaged* "$0"; do $p emit=1001; done',
                 emitter.program)
    events = run.events.of("adump.register")
    assert len(events) == 41 and all(event["stack"] for event in events)
    assert events[-1]["caller"].startswith("emitter.c:")


@pytest.fixture
def split(build, emitter, tmp_path):
    """A stripped program, and the debug file that its debuglink names."""
    program, debug_file = tmp_path / "bin/stacks", tmp_path / "bin/stacks.debug"
    split_debug(build_stacks(build, emitter), program, debug_file, link=True)
    return program, debug_file


@pytest.mark.parametrize("how", ["readable", "private-file", "link-into-private-folder"])
def test_a_debug_file_is_read_only_if_its_user_could(record, split, tmp_path, how):
    program, debug_file = split
    if how == "private-file":
        debug_file.chmod(0o640)
    elif how != "readable":
        (tmp_path / "private").mkdir(0o700)
        debug_file.symlink_to(debug_file.rename(tmp_path / "private/secret"))
    frames = own_frames(record("--", *AS_USER, program).events, program)
    assert frames and any("line" in frame for frame in frames) == (how == "readable")


@pytest.mark.parametrize("how", ["fifo", "device", "loop", "folder"])
def test_a_debuglink_to_something_that_is_no_file(record, split, how):
    program, debug_file = split
    debug_file.unlink()
    {"fifo": os.mkfifo, "device": lambda path: path.symlink_to("/dev/zero"),
     "loop": lambda path: path.symlink_to(path), "folder": os.mkdir}[how](debug_file)
    run = record("--", *AS_USER, program)
    assert len(own_frames(run.events, program)) == 4 and "inspector" not in run.stderr


@pytest.mark.parametrize("target, found", [("/inside.debug", True), ("{outside}", False),
                                           ("../../outside.debug", False)])
def test_a_debuglink_is_resolved_inside_the_targets_root(mount, start_record, paused, emitter,
                                                         tmp_path, target, found):
    jail, outside = tmp_path / "jail", tmp_path / "outside.debug"
    split_debug(emitter.program, jail / "app/emitter", jail / "app/emitter.debug", link=True)
    (jail / "app/emitter.debug").rename(jail / "inside.debug" if found else outside)
    (jail / "app/emitter.debug").symlink_to(target.format(outside=outside))
    emitter.copy_library(jail / "app")
    for name in ("usr", "lib", "lib64"):
        if Path("/", name).exists():
            mount(jail / name, "--bind", "-o", "ro", f"/{name}")
    process = paused("env", "LD_LIBRARY_PATH=/app", "chroot", jail, "/app/emitter", "pause",
                     "emit=1001", "pause")
    run = start_record("-p", process.pid)
    process.send()
    [event] = run.wait_event("adump.register")
    assert event["caller"].startswith("emitter.c:" if found else "emitter+0x")


@pytest.mark.parametrize("name", ["events.jsonl", "objects", "jit-{pid}.dump"])
def test_planted_links_are_not_followed(record, spawn_record, paused, tmp_path, name):
    folder = record("--", "true").dir
    victim = tmp_path / "victim"
    victim.mkdir()
    (victim / "file").touch()
    target = paused(*DEBIAN.driver("pause", "file", BLAS, "freeze"))
    link = folder / name.format(pid=target.pid)
    if link.exists():
        link.rename(tmp_path / "moved")
    link.symlink_to(victim if name == "objects" else victim / "file")

    run = spawn_record("--append", "-p", target.pid, output=folder)
    wait_until(lambda: run.status is not None or len(run.so_far().of("start")) == 2, "the start")
    target.wait()
    assert run.wait(None).status in (0, 1)
    assert [(file.name, file.stat().st_size) for file in victim.iterdir()] == [("file", 0)]


@pytest.mark.parametrize("group", [None, "daemon"])
def test_a_recording_of_other_processes_is_private(start_record, paused, group):
    target = paused(*DEBIAN.driver("pause", "file", BLAS, "freeze"))
    run = start_record("-p", target.pid, *["--group", group] * bool(group))
    target.wait()
    paths = [run.wait().dir, *run.dir.rglob("*")]
    assert {".jsonl", ".dump", ".co"} <= {path.suffix for path in paths}
    for path in paths:
        allowed = (0o750 if group else 0o700) & (0o777 if path.is_dir() else 0o666)
        assert stat.S_IMODE(path.stat().st_mode) == allowed, path
        assert path.stat().st_gid == grp.getgrnam(group or "root").gr_gid


def test_names_stay_text(record, accelsnoop, emitter, tmp_path):
    name = b'\x1b[2J"\\\n\r\xff;\xc2\x9b'
    library = emitter.copy_library(tmp_path / os.fsdecode(name), os.fsdecode(name))
    run = record("--lib", library, "--", emitter.unlinked, f"open={library}", b"name=" + name,
                 "emit=1001")
    event = run.events.one("adump.register", comm=name.decode(errors="replace"))
    assert event["stack"][0]["module"] == bytes(library).decode(errors="replace")

    accelsnoop("export", "--format", "folded", "-o", "folded", run.dir)
    folded = (tmp_path / "folded").read_bytes()
    assert all(re.fullmatch(rb".+ \d+", line) for line in folded.splitlines())
    for text in (run.stderr_bytes, folded, accelsnoop("report", run.dir).stdout_bytes,
                 accelsnoop("check", library).stdout_bytes):
        assert not CONTROLS.search(text.decode())
