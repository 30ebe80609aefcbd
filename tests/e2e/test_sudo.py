# SPDX-License-Identifier: BSD-2-Clause
"""The real sudo, with Debian's sudoers and a rule that lets an ordinary user run accelsnoop."""
import json
import os
import shlex
import shutil

import pytest

from harness import events
from harness.accounts import ALICE, BOB, PROJECT_GID, add_users
from harness.emitter import tags
from harness.paths import ACCELSNOOP

STATE = ["sh", "-c", "grep -E '^(Uid|Gid|Groups|Umask|Cap(Prm|Eff|Amb)):' /proc/self/status; "
         # Where root lacks CAP_SYS_RESOURCE, sudo's hard limit on core files is final.
         "grep -v core /proc/self/limits; env -0 -u _ | sort -z"]
SETUP = ("umask 002; ulimit -Ss 20000; ulimit -Sn 777; ulimit -St 5000; "
         "export OMP_NUM_THREADS=3 TMPDIR=/var/tmp PYTHONPATH=/a EMPTY= LINES_OF='a\nb=c'; "
         "module() { :; }; export -f module; ")


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir(0o700)
    os.chown(folder, ALICE.uid, ALICE.uid)
    return folder


@pytest.fixture
def shell(pid_namespace, spawn, tmp_path, home):
    """shell(SCRIPT, ARG...) is alice's. It has the ARGs as "$@", and the binary as $0."""
    binary = shutil.copy(ACCELSNOOP, tmp_path)
    add_users(pid_namespace, tmp_path,
              f"alice ALL=(root) NOPASSWD: {binary}\nbob ALL=(ALL) NOPASSWD: ALL")

    def run(script, *args, user=ALICE, status=0):
        # Without the `exit`, bash would replace itself with its last command.
        return spawn(*user.runs("bash", "-c", f"{script}; exit", binary, *args), cwd=home,
                     namespace=pid_namespace).wait(status)
    return run


def recorded(folder):
    return events.parse(events.read_folder(folder))


def test_the_command_has_all_that_it_would_untraced(shell):
    untraced = shell(SETUP + '"$@"', *STATE)
    run = shell(SETUP + 'sudo "$0" record -q -o run -- "$@"', *STATE)
    assert run.stdout == untraced.stdout and run.stderr == ""
    assert all(word in run.stdout for word in ["0002", "20480000", str(PROJECT_GID), "a\nb=c"])


@pytest.mark.slow
def test_so_it_has_on_a_terminal(shell):
    """There sudo is two processes."""
    def on_terminal(*prefix):
        line = f'{SETUP} {shlex.join([*prefix, *STATE])} >state; exit'.replace("BINARY", '"$B"')
        return shell('B=$0 SHELL=/bin/bash script -qec "$1" /dev/null >&2 && cat state',
                     line).stdout
    assert on_terminal("sudo", "BINARY", "record", "-q", "--") == on_terminal()


@pytest.mark.slow
def test_the_callers_program_and_libraries_are_known_from_the_start(shell, emitter, home):
    """A module has put a program of a common name first in PATH."""
    library = emitter.copy_library(home / "lib")
    (home / "bin").mkdir()
    shutil.copy(emitter.program, home / "bin/true")
    shell('PATH=$PWD/bin:$PATH LD_LIBRARY_PATH=$PWD/lib sudo "$0" record -o run -- true emit=1001')
    assert not recorded(home / "run").one("attach", library=str(library))["late"]
    assert tags(recorded(home / "run")) == [1001]


def test_the_callers_environment_does_not_steer_root(shell, emitter, build, home, tmp_path):
    """Neither into running their code, nor into reading what is closed to them."""
    closed = emitter.copy_library(tmp_path / "closed")
    closed.parent.chmod(0o700)
    preload = build("who.so", "-shared", "-fPIC", "collector/who.c")
    (home / "getent").write_text("#!/bin/sh\necho getent ran >&2\n")
    (home / "getent").chmod(0o755)
    run = shell(f'LD_PRELOAD={preload} LD_LIBRARY_PATH={closed.parent} PATH=.:$PATH '
                'ACCELSNOOP_DEBUG=1 sudo "$0" record -q --group project -o run -- /bin/true')
    assert run.stderr == f"loaded as user {ALICE.uid}\n"
    assert not recorded(home / "run").of("attach", library=str(closed))
    assert (home / "run/events.jsonl").stat().st_gid == PROJECT_GID


@pytest.mark.parametrize("uid", [0, BOB.uid])
@pytest.mark.slow
def test_the_caller_cannot_pose_as_another(shell, uid):
    run = shell(f'SUDO_UID={uid} SUDO_GID={uid} sudo "$0" record -q -- id')
    assert run.stdout == shell("id").stdout
    assert "not allowed" in shell(f'sudo SUDO_UID={uid} "$0" record -- id', status=1).stderr


@pytest.mark.slow
def test_the_caller_gets_no_folder_where_they_could_make_none(shell, tmp_path):
    run = shell(f'sudo "$0" record -q -o {tmp_path}/run -- touch {tmp_path}/run/planted', status=1)
    assert "Permission denied" in run.stderr
    assert json.loads(shell(f'"$0" report --json {tmp_path}/run').stdout)


@pytest.mark.slow
def test_a_stricter_umask_of_a_subshell_is_kept(shell):
    assert shell('(umask 077; exec sudo "$0" record -q -- sh -c umask)').stdout == "0077\n"


def test_variables_given_to_sudo_count_and_a_wrapper_may_lie_between(shell, home):
    home.chmod(0o777)
    run = shell('A=1 B=2 sudo B=3 env C=4 timeout 99 "$0" record -q -- printenv A B C', user=BOB)
    assert (run.stdout.split(), run.stderr) == (["1", "3", "4"], "")


def test_below_a_root_shell_its_environment_counts_and_that_is_said(shell, home):
    home.chmod(0o777)
    run = shell('A=1 sudo sh -c "A=2 $0 record -q -- sh -c \'echo \\$A \\$HOME; id -G\'"', user=BOB)
    assert run.stdout.split() == ["2", "/home/bob", str(BOB.uid), str(PROJECT_GID)]
    assert "sudo's PATH, environment and limits, NOT YOURS" in run.stderr


def test_without_the_callers_shell_that_is_said_and_no_other_lends_its_limits(shell):
    run = shell('ulimit -Ss 20000; A=1 exec sudo "$0" record -q -- sh -c \'echo $A; id -G\'')
    assert run.stdout.split() == ["1", str(ALICE.uid), str(PROJECT_GID)]
    assert "sudo's limits and umask, NOT YOURS" in run.stderr
