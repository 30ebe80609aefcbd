# SPDX-License-Identifier: BSD-2-Clause
"""Whatever happens to the collector, the target runs on, and no event vanishes uncounted."""
import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import events as jsonl
from harness.emitter import accounted, made, tags
from harness.gpu import BLAS, DEBIAN
from harness.process import descendants, wait_until
from harness.resources import (bpf_objects, bpf_objects_in_kernel, confined_inspectors,
                               descriptors, status_of, suspend)


def has_ended(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_sigkill_leaves_nothing_behind_and_append_continues(start_record, record, paused, emitter,
                                                            accelsnoop):
    target = paused(*emitter("pause", "stream=1", "emit=1001"))
    run = start_record("-p", target.pid)
    target.send()
    run.wait_event("adump.register", 20)
    held, helpers = bpf_objects(run.pid), descendants(run.pid)
    assert held & bpf_objects_in_kernel()
    run.signal(signal.SIGKILL)
    written = run.wait(-signal.SIGKILL).events
    wait_until(lambda: not held & bpf_objects_in_kernel(), "the kernel to drop the programs")
    wait_until(lambda: all(map(has_ended, helpers)), "the helpers to end")
    assert made(target.wait()) >= len(written.of("adump.register"))
    assert "adump" in accelsnoop("report", run.dir).stdout

    with (run.dir / "events.jsonl").open("ab") as file:
        file.write(b'{"type":"adump.regis')
    both = record("--append", "--", *emitter("emit=1002"), output=run.dir).events
    assert both[:len(written)] == written and tags(both) == [1002]


@pytest.mark.parametrize("delay", [0.02, 0.1, 0.2, 0.4])
def test_sigkill_while_it_starts(spawn_record, paused, emitter, delay):
    target = paused(*emitter("pause", "stream=1", "emit=1001"))
    target.send()
    run = spawn_record("-p", target.pid)
    time.sleep(delay)
    helpers = descendants(run.pid)
    run.signal(signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, helpers)), "the helpers to end")
    assert "emitted 1001" in target.wait().stdout


def test_the_command_survives_sigkill(start_record, emitter):
    run = start_record("--", *emitter("emit=1001", "pause", "emit=1002"))
    run.wait_event("adump.register")
    run.signal(signal.SIGKILL)
    wait_until(lambda: run.status is not None, "the collector's end")
    run.send()
    wait_until(lambda: "emitted 1002" in run.stdout, "the command to go on")


def test_a_jitdump_is_usable_after_sigkill(start_record, paused, accelsnoop):
    target = paused(*DEBIAN.driver("pause", "file", BLAS, "freeze", "pause"))
    run = start_record("-p", target.pid)
    target.send()
    kernel = run.wait_event("hsa.kernel")[0]
    run.signal(signal.SIGKILL)
    run.wait(None)
    assert kernel["name"].encode() in (run.dir / f"jit-{target.pid}.dump").read_bytes()
    assert kernel["name"] in accelsnoop("resolve", run.dir, kernel["address"]).stdout
    target.wait()


@pytest.mark.parametrize("stacks", ["none", "default"])
def test_a_stopped_collector_and_a_full_ring(start_record, paused, emitter, stacks):
    target = paused(*emitter("pause", "burst=20000", "pause", "emit=1001"))
    run = start_record("-q", "--buffer-size", "256K", "--stacks", stacks, "-p", target.pid)
    with run.stopped():
        target.send()
        target.wait_output("paused", 2)
    run.wait_event("lost", where="ring")
    wait_until(lambda: accounted(run.so_far()) >= 20000, "the ring to be drained")
    target.wait()
    assert accounted(run.wait().events) == 20000 and tags(run.events) == [1001]
    assert run.events.one("end")["lost"] == run.events.of("lost").total()
    assert "--buffer-size" in run.stderr


def test_several_producers_against_a_small_ring(record, emitter):
    run = record("-q", "--buffer-size", "256K", "--stacks", "none", "--", "sh", "-c",
                 'for i in 1 2 3 4; do "$@" & done; wait', "sh", *emitter("burst=10000"))
    # An exit may be among what was lost.
    assert accounted(run.events) + len(run.events.of("process.exit")) == made(run) + 4 == 40004


def test_a_full_disk(mount, start_record, paused, emitter, tmp_path):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=2m", "none")
    target = paused(*emitter("pause", "burst=5000", "pause", "emit=1001"))
    run = start_record("-q", "--stacks", "none", "-p", target.pid, output=disk / "run")
    (disk / "ballast").write_bytes(bytes(1900 << 10))
    target.send()
    target.wait_output("paused", 2)
    run.wait_while_running(lambda: "No space left" in run.stderr, "a warning")
    (disk / "ballast").unlink()
    target.wait()
    assert accounted(run.wait(None).events) == 5000 and tags(run.events) == [1001]
    assert run.stderr.count("No space left") < 5


def test_a_disk_that_stays_full(mount, start_record, paused, emitter, tmp_path):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=256k", "none")
    target = paused(*emitter("pause", "burst=2000", "pause"))
    run = start_record("-q", "-p", target.pid, output=disk / "run")
    target.send()
    target.wait_output("paused", 2)
    run.signal(signal.SIGINT)
    assert "No space left" in run.wait(None).stderr
    assert accounted(run.events) == 2000 and run.events.of("lost", where="disk")
    assert run.events.one("end")["lost"] == run.events.of("lost").total()
    target.wait()


@contextlib.contextmanager
def pipe():
    reader, writer = os.pipe()
    with open(reader, "rb") as read_end, open(writer, "wb") as write_end:
        yield read_end, write_end


@pytest.mark.parametrize("stream, options", [("stdout", ["--json", "-q"]), ("stderr", [])],
                         ids=["json", "live"])
@pytest.mark.parametrize("reader", ["closed", "stalled"])
def test_a_reader_that_does_not_read(start_record, paused, emitter, stream, options, reader):
    target = paused(*emitter("pause", "burst=5000", "emit=1001", "pause"))
    with pipe() as (read_end, write_end):
        run = start_record(*options, "-p", target.pid, **{stream: write_end})
        if reader == "closed":
            read_end.close()
        target.send()
        wait_until(lambda: tags(run.so_far()), "the last event")
        run.stop(signal.SIGTERM)
    assert accounted(run.events) == 5000 and run.events[-1]["type"] == "end"


def test_a_slow_reader_of_json_is_told_what_it_missed(start_record, paused, emitter):
    target = paused(*emitter("pause", "burst=60000", "pause"))
    with pipe() as (read_end, write_end):
        run = start_record("--json", "-q", "--stacks", "none", "-p", target.pid, stdout=write_end)
        write_end.close()
        target.send()
        target.wait_output("paused", 2)
        wait_until(lambda: accounted(run.so_far()) >= 60000, "the recording")
        run.signal(signal.SIGINT)
        streamed = jsonl.parse(read_end.read())
    assert accounted(streamed) == accounted(run.wait().events) == 60000


def is_probed(pid, library):
    """A breakpoint turns a page of the library's code into a private copy."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    sizes = re.findall(rf" r-xp [^\n]*{re.escape(str(library))}\n.*?^Anonymous: +(\d+)", smaps,
                       re.M | re.S)
    return any(map(int, sizes))


def test_slow_symbolisation_delays_no_attachment_and_loses_nothing(start_record, paused, emitter,
                                                                   tmp_path):
    """The inspector that reads the program's lines is held up, as a huge binary would hold it."""
    library = emitter.copy_library(tmp_path / "late")
    target = paused(*emitter("pause", "emit=1001", "pause", "burst=500", f"open={library}",
                             "pause", "emit=1002"))
    run = start_record("-q", "-p", target.pid)
    target.send()
    run.wait_event("adump.register")
    [symboliser] = [pid for pid in confined_inspectors(run)
                    if str(emitter.program) in descriptors(pid)
                    or str(emitter.program) in Path(f"/proc/{pid}/maps").read_text()]
    suspend(symboliser)
    target.send()
    wait_until(lambda: is_probed(target.pid, library), "the probes")
    target.wait()
    assert status_of(symboliser)["State"].startswith("T")
    os.kill(symboliser, signal.SIGCONT)
    assert accounted(run.wait().events) == 500 and tags(run.events) == [1001, 1002]
    assert all(e["caller"].startswith("emitter.c:") for e in run.events.of("adump.register"))
