# SPDX-License-Identifier: BSD-2-Clause
"""`record -- CMD` as a wrapper: statuses, streams, signals, sudo, and the lines for people."""
import os
import pty
import pwd
import select
import signal
import time

import pytest

from harness.builder import line_of
from harness.emitter import tags
from harness.mpi import MPICH
from harness.process import wait_until

USER = pwd.getpwnam("daemon")
SUDO = {"SUDO_UID": USER.pw_uid, "SUDO_GID": USER.pw_gid, "SUDO_USER": USER.pw_name}
# What a process inherits, and could notice.
INHERITED = ("grep -E '^(Sig(Blk|Ign)|Umask|NoNewPrivs|Seccomp|TracerPid|Cpus_allowed):' "
             "/proc/self/status; cat /proc/self/limits; ls /proc/self/fd; env | sort; pwd; nice")


class Terminal:
    """A pseudo-terminal that becomes the controlling one of what starts with `options`."""

    def __init__(self, cleanup):
        self.master, self.slave = pty.openpty()
        cleanup.callback(os.close, self.master)
        cleanup.callback(os.close, self.slave)
        self.seen = b""

    def options(self, *wrapper):
        return dict(stdin=self.slave, stdout=self.slave, stderr=self.slave,
                    wrapper=["setsid", "--ctty", *wrapper], start_new_session=False,
                    env={"TERM": "xterm"})

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.seen += os.read(self.master, 65536)
        return self.seen

    def wait_for(self, text):
        wait_until(lambda: text in self.read(), f"{text} on the terminal")


@pytest.fixture
def terminal(cleanup):
    return Terminal(cleanup)


def let_a_duplicate_arrive():
    """There is nothing to wait for when all is well. A slow machine only makes this lenient."""
    time.sleep(0.4)


@pytest.mark.parametrize("script, status", [("exit 255", 255), ("kill -SEGV $$", 139)])
def test_the_status_is_that_of_the_command(record, script, status):
    assert record("--", "sh", "-c", script, status=status).events[-1]["type"] == "end"


def test_the_command_keeps_its_streams_and_its_options(start_record):
    run = start_record("-q", "--", "sh", "-c", 'cat; echo "$@" >&2', "sh", "-o", "--help")
    run.send("typed")
    assert run.wait().stdout == "typed\n" and run.stderr.count("-o --help\n") == 1


@pytest.mark.parametrize("wrapper", [[], ["env", "--ignore-signal=HUP,INT,PIPE",
                                          "--block-signal=USR1", "prlimit", "--nofile=512:4096"]],
                         ids=["plain", "unusual"])
def test_the_command_inherits_what_it_would_untraced(record, spawn, wrapper):
    untraced = spawn(*wrapper, "bash", "-c", INHERITED).wait()
    assert record("--", "bash", "-c", INHERITED, wrapper=wrapper).stdout == untraced.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-pid", "to-group"])
def test_a_signal_reaches_the_command_once(start_record, emitter, tmp_path, send, number):
    run = start_record("--", *emitter("signals=done", "emit=1001"))
    run.wait_output("listening")
    for count in (1, 2):
        send(run.pid, number)
        run.wait_output("got", count)
        let_a_duplicate_arrive()
    (tmp_path / "done").touch()
    assert run.wait().stdout.count("got") == run.stdout.count(f"got {number.name}") == 2
    assert tags(run.events) == [1001]


@pytest.mark.parametrize("send, number", [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGQUIT)])
def test_a_signal_that_ends_the_command_leaves_a_whole_recording(start_record, emitter, send,
                                                                 number):
    run = start_record("--", *emitter("emit=1001", "pause"))
    run.wait_output("paused")
    send(run.pid, number)
    run.wait_event("end")
    assert run.wait(128 + number).events.one("process.exit", signal=number)


@pytest.mark.parametrize("wrapper", [[], ["sudo"]], ids=["plain", "sudo"])
def test_ctrl_c_reaches_the_command_once(start_record, emitter, terminal, tmp_path, wrapper):
    run = start_record("--", *emitter("signals=done", "emit=1001"), **terminal.options(*wrapper))
    terminal.wait_for(b"listening")
    os.write(terminal.master, b"\x03")
    terminal.wait_for(b"got SIGINT")
    let_a_duplicate_arrive()
    (tmp_path / "done").touch()
    assert tags(run.wait().events) == [1001] and terminal.read().count(b"got") == 1


def test_the_command_can_read_the_terminal(start_record, emitter, terminal):
    run = start_record("--", *emitter("pause", "emit=1001"), **terminal.options())
    terminal.wait_for(b"paused")
    os.write(terminal.master, b"\n")
    assert tags(run.wait().events) == [1001]


def test_under_sudo_the_command_and_the_recording_are_the_users(record, emitter, tmp_path):
    os.chown(tmp_path, USER.pw_uid, USER.pw_gid)
    script = 'grep -E "^(Uid|Gid|Groups|CapEff|CapPrm):" /proc/self/status; "$@"'
    run = record("--", "sh", "-c", script, "sh", *emitter("emit=1001"), env=SUDO)
    status = dict(line.split(":") for line in run.stdout.splitlines() if ":" in line)
    assert status["Uid"].split() == [str(USER.pw_uid)] * 4
    assert status["Gid"].split() == [str(USER.pw_gid)] * 4
    assert set(map(int, status["Groups"].split())) == set(
        os.getgrouplist(USER.pw_name, USER.pw_gid))
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
    assert tags(run.events) == [1001]
    for path in [run.dir, *run.dir.rglob("*")]:
        assert (path.stat().st_uid, path.stat().st_gid) == (USER.pw_uid, USER.pw_gid)


def test_under_sudo_a_recording_of_a_pid_is_the_users_too(record, paused, emitter, tmp_path):
    os.chown(tmp_path, USER.pw_uid, USER.pw_gid)
    run = record("-d", "0.1", "-p", paused(*emitter("pause")).pid, env=SUDO)
    assert {path.stat().st_uid for path in [run.dir, *run.dir.rglob("*")]} == {USER.pw_uid}


def test_live_lines_their_colour_and_quiet(record, build, terminal):
    command = MPICH.launch(1, MPICH.compile(build, "mpi/lifecycle.c"), "bad_send")
    silenced = ["sh", "-c", '"$@" 2>&1', "sh", *command]
    place = f"lifecycle.c:{line_of('mpi/lifecycle.c', '/* bad_send */')}"

    run = record("--", *silenced, env=MPICH.env, status=None)
    lines = run.stderr.splitlines()
    at = next(n for n, line in enumerate(lines) if "MPI_ERR_RANK" in line)
    assert "MPI_Send" in lines[at] and "rank 0" in lines[at]
    assert any(line.startswith(" ") and "main" in line and place in line for line in lines[at:])
    assert "\x1b" not in run.stderr and str(run.dir) in run.stderr

    record("--", *silenced, status=None, **terminal.options() | {"env": MPICH.env})
    terminal.wait_for(b"\x1b[")
    assert place not in record("-q", "--", *silenced, env=MPICH.env, status=None).stderr


def test_the_summary_says_why_nothing_was_traced(record):
    assert "librar" in record("--", "true").stderr.lower()
