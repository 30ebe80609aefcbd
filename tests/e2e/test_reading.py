# SPDX-License-Identifier: BSD-2-Clause
"""How recordings are read back: as users save them, cut off, rotated, large. Needs no root."""
import json
import os
import pty

import pytest

from harness.paths import ACCELSNOOP
from harness.process import tool
from harness.written import Node

READERS = pytest.mark.parametrize(
    "command", [["report"], ["export", "--format", "perf", "-o", "out"]], ids=["report", "export"])


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    for rank in range(4):
        node.process(10 + rank, rank, "j").init(1, 4).error(2 + rank).count(7, 10).finish(8)
    node.save()
    return node


def rewritten(change):
    return lambda text: "".join(json.dumps(change(json.loads(line))) + "\n"
                                for line in text.splitlines())


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: text.replace("\n", "\n\n \t\r\n"),
    lambda text: text.rstrip("\n"),
    lambda text: text.replace('"count": 10', '"count": 10.0'),
    lambda text: text.replace("T12:", "T13:").replace('Z"', '+01:00"'),
    rewritten(lambda event: dict(reversed(event.items()))),
    rewritten(lambda event: event | {"new": {"deep": [1.5, None, "x"]}, "container": None}),
], ids=["crlf", "bom", "empty lines", "no last newline", "whole float",
        "time zone", "key order", "unknown fields"])
def test_forms_that_change_nothing(node, accelsnoop, tmp_path, change):
    (tmp_path / "saved").write_bytes(change(node.text()).encode())
    for options in [["--json"], []]:
        run = accelsnoop("report", *options, "saved")
        assert (run.stdout, run.stderr) == (accelsnoop("report", *options, node.dir).stdout, "")
    assert "44 errors" in run.stdout


def test_standard_input_and_rotated_parts(node, accelsnoop, tmp_path):
    expected = accelsnoop("report", "--json", node.dir).stdout
    with (node.dir / "events.jsonl").open() as file:
        assert accelsnoop("report", "--json", "-", stdin=file).stdout == expected
    *older, newest = node.text().splitlines(keepends=True)
    for number, line in enumerate(older, 1):
        (node.dir / f"events.{number}.jsonl").write_text(line)
    (node.dir / "events.jsonl").write_text(newest)
    (node.dir / "events.backup.jsonl").write_text(node.text())
    assert accelsnoop("report", "--json", node.dir).stdout == expected


def test_a_recording_named_twice_counts_once(node, accelsnoop):
    run = accelsnoop("report", node.dir, node.dir / "events.jsonl")
    assert "44 errors" in run.stdout and "named twice" in run.stderr


@pytest.mark.parametrize("line, cause", [
    ("not json", "line skipped"),
    ("[1]", "`type`"),
    ('{"type":"lost"} {"type":"lost"}', "text follows"),
    ('{"type":"mpi.error","rank":"three"}', "`rank`"),
    ('{"type":"mpi.error","count":-4}', "`count`"),
    ('{"type":"mpi.error","time":"1/3/2026"}', "RFC 3339"),
    ('{"type":"x","a":' + "[" * 100000, "nesting too deep"),
    ('{"type":"x","a":"' + "x" * (9 << 20) + '"}', "limit of 4 MiB"),
], ids=lambda value: value[:30])
def test_a_bad_line_is_named_and_the_rest_is_read(node, accelsnoop, tmp_path, line, cause):
    lines = node.text().splitlines()
    (tmp_path / "bad.jsonl").write_text("\n".join([*lines[:2], "", line, *lines[2:], ""]))
    run = accelsnoop("report", "bad.jsonl")
    [warning] = run.stderr.splitlines()
    assert "bad.jsonl:4: " in warning and cause in warning
    assert "44 errors" in run.stdout and "1 line could not be read" in run.stdout


def test_a_cut_off_last_line_is_a_warning(node, accelsnoop, tmp_path):
    (tmp_path / "cut").write_text(node.text()[:-20])
    run = accelsnoop("report", "cut")
    assert f"warning: cut:{len(node.lines)}: the last line is cut off" in run.stderr
    assert "44 errors" in run.stdout


@pytest.mark.parametrize("content, cause", [
    (b'{"type":"start","schema":2}\n', "schema 2 is newer"),
    (b"", "no events in"),
    ('{"type":"start"}\n'.encode("utf-16"), "UTF-8"),
    (None, "No such file"),
], ids=["newer", "empty", "utf-16", "missing"])
@READERS
def test_refusals(accelsnoop, tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "input").write_bytes(content)
    run = accelsnoop(*command, "input", status=1)
    assert cause in run.stderr and run.stdout == ""
    assert not list(tmp_path.glob("out*"))


def test_a_folder_that_is_no_recording(accelsnoop, tmp_path):
    assert "holds no events.jsonl" in accelsnoop("report", tmp_path, status=1).stderr


@READERS
def test_progress_on_a_terminal(node, spawn, cleanup, command):
    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    os.set_blocking(screen, False)
    run = spawn(ACCELSNOOP, *command, "-", stderr=terminal)
    run.send(node.text())

    def shown():
        run.send(json.dumps(node.lines[3]))
        try:
            return b"Reading: " in os.read(screen, 4096)
        except BlockingIOError:
            return False
    run.wait_while_running(shown, "progress")
    run.wait()


def test_memory_does_not_grow_with_events(node, tmp_path):
    def peak_kib(copies):
        storm = (json.dumps(node.lines[3]) + "\n") * copies
        tool("time", "-f", "%M", "-o", tmp_path / "peak", ACCELSNOOP, "report", "-",
             input=node.text() + storm, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
        return int((tmp_path / "peak").read_text())
    assert peak_kib(100000) < peak_kib(10000) + 1024
