# SPDX-License-Identifier: BSD-2-Clause
"""The modes and options of `record`: whom it traces, with which libraries, and what it writes."""
import collections
import json
import os
import re
import signal
import socket
import time
from datetime import datetime

import pytest

from harness import events as jsonl
from harness.builder import build_id
from harness.emitter import accounted, emitted, made, recorded, tags
from harness.node import as_user
from harness.process import tool, wait_until
from harness.resources import bpf_objects

FAMILY = ["emit=1001", "thread", "emit=1002", "fork", "emit=1003", "exec", "emit=1004", "thread",
          "exec", "emit=1005", "fork", "handover", "emit=1006"]


def test_a_recording_from_start_to_end(record, emitter, accelsnoop):
    before = time.time(), time.monotonic_ns()
    run = record("--", *emitter("emit=1001", "exit=3"), status=3)
    after = time.time(), time.monotonic_ns()

    start, *body, end = run.events
    assert (start["type"], start["schema"], start["mode"]) == ("start", 1, "command")
    assert start["kernel"] == os.uname().release
    assert start["version"] == accelsnoop("--version").stdout.split()[1]
    assert (end["type"], end["lost"]) == ("end", 0)
    totals = {kind: count for kind, count in end["totals"].items()
              if count and kind not in ("start", "end")}
    assert totals == collections.Counter(event["type"] for event in body)
    for event in run.events:
        assert event["host"] == socket.gethostname()
        assert before[0] - 1 < datetime.fromisoformat(event["time"]).timestamp() < after[0] + 1
        assert before[1] < event["mono_ns"] < after[1]
    [(_, pid, _)] = emitted(run)
    assert run.events.one("adump.register", pid=pid, comm="emitter")
    assert run.events.one("process.exit", pid=pid, exit_code=3)
    assert not any("container" in event or "rank" in event for event in run.events)


def test_threads_children_and_exec_are_followed(record, emitter):
    run = record("--", *emitter(*FAMILY))
    assert recorded(run.events) == emitted(run) and len(emitted(run)) == 6
    assert sorted(run.events.of("process.exit").field("pid")) == sorted(
        {pid for _, pid, _ in emitted(run)})


def test_only_processes_with_a_runtime_have_an_exit_event(record, emitter):
    run = record("--", "sh", "-c", '/bin/true; "$@"; /bin/true', "sh",
                 *emitter("emit=1001", "raise=9"))
    assert run.events.one("process.exit", pid=emitted(run)[0][1], signal=9)
    assert len(run.events.of("process.exit")) == 1


def test_it_waits_for_descendants_and_returns_the_status_of_the_command(start_record, emitter):
    run = start_record("--", *emitter("orphan=5", "pause", "emit=1001", "exit=6"))
    run.wait_output("paused")
    run.wait_event("process.exit", exit_code=5)
    run.send()
    assert tags(run.wait(5).events) == [1001]


def test_a_bystander_of_a_command_is_not_reported(start_record, spawn, emitter):
    run = start_record("--", *emitter("pause", "emit=1001"))
    spawn(*emitter("emit=2001", "fork", "emit=2002")).wait()
    assert tags(run.wait().events) == [1001]
    assert len(run.events.of("process.exit")) == 1


def test_running_processes_with_their_threads_and_descendants(start_record, paused, emitter):
    targets = [paused(*emitter("thread", "pause", *FAMILY)),
               paused(*emitter("fork", "fork", "pause", "emit=1100", "fork", "emit=1101")),
               paused(*emitter("handover", "pause", "emit=1200"))]
    bystander = paused(*emitter("pause", "emit=2001", "fork", "emit=2002"))
    run = start_record("-p", ",".join(str(target.pid) for target in targets))
    for process in [bystander, *targets]:
        assert run.status is None
        process.wait()
    assert recorded(run.wait().events) == emitted(*targets) and len(emitted(*targets)) == 9
    assert run.events[0]["mode"] == "pid"
    assert not run.events.one("attach", library=str(emitter.library))["late"]
    assert bystander.pid not in run.events.field("pid")


def test_all_processes_of_its_namespace_and_no_others(start_record, paused, spawn, emitter,
                                                      pid_namespace):
    present = paused(*emitter("pause", "emit=1100"), namespace=pid_namespace)
    run = start_record("-a", namespace=pid_namespace)
    future = spawn(*emitter(*FAMILY), namespace=pid_namespace).wait()
    spawn(*emitter("emit=2001")).wait()
    present.wait()
    assert recorded(run.stop().events) == emitted(present, future)
    assert run.events[0]["mode"] == "all" and len(tags(run.events)) == 7


def test_a_command_and_a_pid_inside_a_pid_namespace(record, start_record, paused, emitter,
                                                    pid_namespace):
    run = record("--", *emitter(*FAMILY), namespace=pid_namespace)
    assert recorded(run.events) == emitted(run) != []
    target = paused(*emitter("pause", *FAMILY), namespace=pid_namespace)
    run = start_record("-p", target.inner_pid, namespace=pid_namespace)
    target.wait()
    assert recorded(run.wait().events) == emitted(target) != []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
def test_a_signal_ends_tracing_and_not_the_target(start_record, paused, emitter, number):
    target = paused(*emitter("pause", "emit=1001", "pause", "emit=1002"))
    run = start_record("-p", target.pid)
    target.send()
    target.wait_output("paused", 2)
    assert tags(run.stop(number).events) == [1001] and run.events[-1]["type"] == "end"
    assert len(emitted(target.wait())) == 2


def test_duration(record, paused, emitter):
    target = paused(*emitter("pause"))
    run = record("-d", "0.5", "-p", target.pid)
    assert run.events.one("end")["mono_ns"] - run.events.one("start")["mono_ns"] >= 0.49e9
    assert target.status is None


def test_a_command_outlives_the_duration(start_record, emitter):
    run = start_record("-d", "0.2", "--", *emitter("pause", "emit=1001", "exit=4"))
    run.wait_event("end")
    run.wait(4)
    assert len(emitted(run)) == 1 and tags(run.events) == []


@pytest.mark.parametrize("runtimes, expected", [("adump", [1001]), ("hsa,mpi", [])])
def test_events_option(record, emitter, runtimes, expected):
    run = record("-e", runtimes, "--", *emitter("emit=1001"))
    assert tags(run.events) == expected
    assert set(run.events.of("attach").field("runtime")) <= set(runtimes.split(","))


@pytest.mark.parametrize("known_by", ["--lib", "LD_LIBRARY_PATH"])
def test_a_library_known_before_the_start_misses_nothing(record, emitter, tmp_path, known_by):
    library = emitter.copy_library(tmp_path / "cann/lib64")
    options, env = ([known_by, library], {}) if known_by == "--lib" else (
        [], {known_by: f"/nonexistent::{library.parent}"})
    run = record(*options, "--", emitter.unlinked, f"open={library}", "emit=1001", env=env)
    assert tags(run.events) == [1001]
    attach = run.events.one("attach", library=str(library), runtime="adump", late=False)
    assert attach["build_id"] == build_id(library) and attach["probes"]


def test_the_libraries_of_an_argument_are_found_without_running_it(record, emitter, tmp_path):
    spy = tmp_path / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    spy.chmod(0o755)
    run = record("--", "sh", "-c", '"$0" emit=1001', "emitter", "./spy",
                 env={"PATH": f"{emitter.program.parent}:/bin"})
    assert tags(run.events) == [1001]
    assert not run.events.one("attach", library=str(emitter.library))["late"]
    assert not (tmp_path / "ran").exists()


def test_any_other_library_is_attached_once_it_is_mapped(start_record, emitter, tmp_path):
    library = emitter.copy_library(tmp_path / "odd place", "plugin.bin")
    run = start_record("--", emitter.unlinked, f"open={library}", "pause", "emit=1001")
    run.wait_event("attach", library=str(library), late=True)
    assert tags(run.wait().events) == [1001]
    assert run.events.one("process.exit")


def test_a_library_named_twice_gives_each_event_once(record, emitter, tmp_path):
    (tmp_path / "soft.so").symlink_to(emitter.library)
    os.link(emitter.library, tmp_path / "hard.so")
    run = record("--lib", "soft.so", "--lib", "hard.so", "--", *emitter("emit=1001"))
    assert tags(run.events) == [1001] and run.events.one("attach", runtime="adump")


def test_json_streams_what_the_recording_holds(start_record, paused, emitter):
    target = paused(*emitter("pause", "emit=1001", "pause"))
    run = start_record("--json", "-q", "-p", target.pid)
    target.send()
    run.wait_output("adump.register")
    run.wait_event("adump.register")
    target.wait()
    assert jsonl.parse(run.wait().stdout_bytes) == run.events


def test_the_default_folder(root, accelsnoop, tmp_path):
    run = accelsnoop("record", "--", "true")
    [folder] = tmp_path.glob("accelsnoop-*")
    assert re.fullmatch(rf"accelsnoop-{socket.gethostname()}-\d{{8}}T\d{{6}}", folder.name)
    assert jsonl.parse(jsonl.read_folder(folder))[-1]["type"] == "end"
    assert folder.name in run.stderr


def test_an_empty_folder_is_used_and_append_continues_it(record, emitter, tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    first = record("--", *emitter("emit=1001"), output=folder).events
    both = record("--append", "--", *emitter("emit=1002"), output=folder).events
    assert both[:len(first)] == first and both[len(first)]["type"] == "start"
    assert tags(both) == [1001, 1002] and len(both.of("end")) == 2


def test_max_size_bounds_the_folder_and_accounts_for_what_it_removes(start_record, paused, emitter,
                                                                     accelsnoop):
    target = paused(*emitter(*["pause", "burst=3000"] * 8, "emit=1001", "pause"))
    run = start_record("--max-size", "1M", "--stacks", "none", "-q", "-p", target.pid)
    for _ in range(8):
        target.send()
    wait_until(lambda: tags(run.so_far()), "the last event")
    run.stop()
    assert sum(file.stat().st_size for file in run.dir.rglob("*.jsonl")) <= 1 << 20
    kept = len(run.events.of("adump.register"))
    assert 0 < kept < 24001 == run.events.one("end")["totals"]["adump.register"]
    # What was removed includes the few events before the first call.
    assert 0 <= kept + run.events.of("lost", where="rotation").total() - 24001 < 10
    assert str(kept) in accelsnoop("report", "--json", run.dir).stdout


def test_only_the_programs_of_the_runtimes_asked_for_are_loaded(start_record, spawn):
    def loaded(runtimes):
        run = start_record("-e", runtimes, "-p", spawn("cat").pid)
        ids = bpf_objects(run.pid)
        names = {item.get("name", "") for kind in ("prog", "map")
                 for item in json.loads(tool("bpftool", "-j", kind, "show"))
                 if (kind, item.get("id")) in ids}
        run.stop()
        return {name.partition("_")[0] for name in names} & {"mpi", "hsa", "adump"}
    assert loaded("adump") == {"adump"} and loaded("all") == {"mpi", "hsa", "adump"}


def test_the_spellings_that_people_type(start_record, paused, emitter):
    targets = [paused(*emitter("pause", f"emit={tag}")) for tag in (1001, 1002)]
    run = start_record("-d", "5m", "--stall", "1.5H", "-p", *(target.pid for target in targets))
    for target in targets:
        target.wait()
    assert tags(run.wait().events) == [1001, 1002]


def test_a_shifted_clock_is_refused_for_the_collector_and_fine_for_a_target(record, emitter):
    shifted = ["unshare", "--time", "--monotonic=86400", "--fork"]
    assert "time namespace" in record("--", "true", wrapper=shifted, status=125).stderr
    began = time.monotonic_ns()
    event = record("--", *shifted, *emitter("emit=1001")).events.one("adump.register")
    assert began < event["mono_ns"] < time.monotonic_ns() and event["caller"]


@pytest.mark.slow
def test_one_user_cannot_fill_the_table_of_threads(start_record, paused, emitter):
    """Another user has room at once, and the hog's own user once the hog has gone."""
    hog = paused(*as_user("daemon"), *emitter("pause", "crowd=8200", "pause"))
    other = paused(*as_user("bin"), *emitter("pause", "crowd=100", "thread", "emit=1001"))
    own = paused(*as_user("daemon"), *emitter("pause", "thread", "emit=1002"))
    run = start_record("-q", "--stacks", "none", "-p", f"{hog.pid},{other.pid},{own.pid}")
    hog.send()
    hog.wait_output("made")
    other.wait()
    hog.wait()
    own.wait()
    events = run.wait().events
    assert tags(events) == [1001, 1002] and events.of("lost", where="state")
    assert len(events.of("adump.register", pid=other.pid)) == 101
    assert accounted(events) == made(hog, other)
