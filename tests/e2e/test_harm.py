# SPDX-License-Identifier: BSD-2-Clause
"""Programs behave as they do untraced, and we keep nothing of theirs once they have gone."""
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.emitter import emitted, tags
from harness.mpi import MPICH, OPENMPI
from harness.node import fuse_mount, held_files, losses
from harness.process import tool, wait_until

TRANSLATORS = {"Valgrind": ["valgrind", "-q", "--tool=none"],
               "QEMU": [f"qemu-{platform.machine()}"]}


@pytest.fixture
def library(emitter, tmp_path):
    """A copy that no other collector probes."""
    return emitter.copy_library(tmp_path / "lib")


def private_copy(mpi, folder):
    folder.mkdir()
    return shutil.copy(mpi.library, folder), mpi.env | {"LD_LIBRARY_PATH": folder}


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translated_target_runs_and_is_said_to_be_untraced(record, emitter, library, name):
    run = record("--", "sh", "-c", '"$@" emit=1001 fork emit=1002; "$0" emit=1003', emitter.program,
                 *TRANSLATORS[name], emitter.program, env={"LD_LIBRARY_PATH": library.parent})
    pids = {tag: pid for tag, pid, _ in emitted(run)}
    assert sorted(pids) == [1001, 1002, 1003] and tags(run.events) == [1003]
    assert name in run.events.one("lost", where="process", process=pids[1001])["message"]


@pytest.mark.parametrize("name", TRANSLATORS)
def test_translated_bystanders(start_record, paused, spawn, emitter, library, name):
    """One is there before the probes, and one comes later."""
    command, env = [*TRANSLATORS[name], emitter.program], {"LD_LIBRARY_PATH": library.parent}
    early = paused(*command, "pause", "emit=2001", env=env)
    run = start_record("--lib", library, "--", "cat")
    late = spawn(*command, "emit=2002", env=env)
    assert len(emitted(late.wait(), early.wait())) == 2
    assert not run.wait().events.of("lost")


def test_a_late_library_gets_no_probes_for_a_translated_target(record, emitter, library):
    run = record("--", *TRANSLATORS["Valgrind"], emitter.unlinked, f"open={library}", "emit=1001")
    assert len(emitted(run)) == 1 and not run.events.of("attach", library=str(library))
    assert "Valgrind" in run.events.one("lost")["message"]


@pytest.mark.slow
def test_mpi_under_valgrind(start_record, spawn, build, tmp_path):
    copy, env = private_copy(MPICH, tmp_path / "lib")
    program = MPICH.compile(build, "mpi/lifecycle.c")
    run = start_record("--lib", copy, "--", "cat")
    spawn(*TRANSLATORS["Valgrind"], program, "clean", env=env).wait()
    run.wait()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="probes are moved on x86-64 only")
@pytest.mark.parametrize("mpi", [OPENMPI, MPICH], ids=lambda mpi: mpi.family)
def test_gdb_stops_at_probed_functions(record, build, tmp_path, mpi):
    _, env = private_copy(mpi, tmp_path / "lib")
    script = ["set breakpoint pending on", "break PMPI_Init", "break PMPI_Finalize", "run", "bt",
              "continue", "continue"]
    run = record("--", "gdb", "-batch", "-nx", *[f"-ex={line}" for line in script], "--args",
                 mpi.compile(build, "mpi/lifecycle.c"), "clean",
                 env=env | {"OMPI_MCA_ess_singleton_isolated": 1})
    for text in ("Breakpoint 1, ", " in main (", "Breakpoint 2, ", "exited normally"):
        assert text in run.stdout
    assert run.events.one("mpi.init") and run.events.one("mpi.finalize")


def test_a_debugger_is_told_where_it_cannot_stop(record, build, emitter):
    """Unoptimised, the function starts with a push, and its return probe has to stay there."""
    library = build("libascend_dump.so", "-O0", "-shared", "-fPIC", "adump/tensors.cpp", cc="g++")
    run = record("--", "gdb", "-batch", "-nx", "-readnever", "-ex=run", "--args",
                 *emitter("emit=1001"), env={"LD_LIBRARY_PATH": library.parent})
    assert tags(run.events) == [1001] and "exited normally" in run.stdout
    [warning] = [line for line in run.stderr.splitlines() if "being debugged" in line]
    assert "AdumpRegHeadProcess" in warning


def test_under_strace(record, emitter, library):
    run = record("--", "strace", "-f", "-o", "calls", *emitter("emit=1001", "fork", "emit=1002"),
                 env={"LD_LIBRARY_PATH": library.parent})
    assert tags(run.events) == [1001, 1002] and not run.events.of("lost")
    assert run.events.of("adump.register").field("result") == [-1, -1]


def test_return_probes_are_unsafe_where_a_filter_hides_the_answer(root, accelsnoop, build):
    """As under the service's own filter, on a kernel whose filters see a return probe's call."""
    if "_sys_uretprobe" not in Path("/proc/kallsyms").read_text():
        pytest.skip("this kernel's return probes make no system call")
    shim = build("filtered.so", "-shared", "-fPIC", "-D_GNU_SOURCE", "collector/filtered.c")
    report = accelsnoop("check", "/bin/true", status=1, env={"LD_PRELOAD": shim}).stdout
    assert "could kill a sandboxed program" in report


@pytest.mark.slow
def test_a_job_leaves_its_storage_free(mount, cleanup, start_record, spawn, emitter, tmp_path):
    source = emitter.copy_library(tmp_path / "source").parent
    shutil.copy(emitter.program, source)
    folders = [mount(tmp_path / "tmpfs", "-t", "tmpfs", "none")]
    shutil.copytree(source, folders[0], dirs_exist_ok=True)
    lower = shutil.copytree(source, tmp_path / "lower")
    folders.append(mount(tmp_path / "overlay", "-t", "overlay", "-o",
                         f"lowerdir={lower}:{source}", "none"))
    daemon = cleanup.enter_context(fuse_mount(spawn, source, tmp_path / "fuse"))
    folders.append(tmp_path / "fuse")

    def start_job(folder):
        return spawn(folder / "emitter", "pause", "emit=1001", env={"LD_LIBRARY_PATH": folder})
    keeper, jobs = spawn("cat"), [start_job(folder) for folder in folders]
    for job in jobs:
        job.wait_output("paused")
    run = start_record("-p", ",".join(str(p.pid) for p in [keeper, *jobs]))
    for job in jobs:
        job.wait()
    assert all(e["caller"].startswith("emitter.c:") for e in run.wait_event("adump.register", 3))
    for folder in folders:
        wait_until(lambda: not subprocess.run(["umount", folder], capture_output=True).returncode,
                   f"{folder} to be free")
    for folder in folders[:2]:  # for the fixture to unmount
        tool("mount", "-t", "tmpfs", "none", folder)
    wait_until(lambda: daemon.status is not None, "the end of the FUSE file system")
    run.wait_event("detach", 3)
    assert not losses(run, "library")


@pytest.mark.slow
def test_files_are_released_under_all(start_record, paused, emitter, library, pid_namespace):
    program = shutil.copy(emitter.program, library.parent)
    job = paused(program, "pause", "emit=1001", env={"LD_LIBRARY_PATH": library.parent},
                 namespace=pid_namespace)
    run = start_record("-a", namespace=pid_namespace)
    job.send()
    run.wait_event("adump.register")
    assert program in held_files(run)
    run.wait_event("detach", library=str(library), cause="unused")
    wait_until(lambda: str(library.parent) not in held_files(run), "the files to be released")
    run.stop()


def test_a_library_that_was_never_used_does_not_keep_its_mount(start_record, emitter, tmp_path,
                                                               root):
    folder = tmp_path / "software"
    folder.mkdir()
    tool("mount", "-t", "tmpfs", "none", folder)
    library = emitter.copy_library(folder)
    run = start_record("--lib", library, "--", "cat")
    tool("umount", folder)
    run.wait_event("detach", library=str(library))
    run.wait()
