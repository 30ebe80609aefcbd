# SPDX-License-Identifier: BSD-2-Clause
"""What a real node has: containers, cgroups, upgrades under running jobs, and many processes."""
import contextlib
import os
import platform
import shutil
import struct
import uuid
from pathlib import Path

import pytest

from harness.emitter import BULK_TAG, accounted, emitted, made, recorded, tags
from harness.gpu import BLAS, DEBIAN, FILL, Trace
from harness.namespaces import PidNamespace
from harness.process import descendants, tool, wait_until
from harness.resources import descriptor_details, descriptors, footprint


@pytest.fixture
def cgroup(root, cleanup):
    """cgroup(NAME) makes one below the test's own, and returns its folder."""
    mounted = tool("findmnt", "-nft", "cgroup2", "-o", "TARGET").strip()
    own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()

    def make(name, parent=None):
        folder = (parent or top) / name
        folder.mkdir()
        cleanup.callback(folder.rmdir)
        return folder
    top = make(f"accelsnoop-test-{uuid.uuid4()}", Path(mounted + own))
    return make


@pytest.fixture
def upgrade(build):
    """The emitter's library with its functions at other offsets."""
    return build("libascend_dump.so", "-O0", "-shared", "-fPIC", "adump/tensors.cpp", cc="g++")


def inside(cgroup_folder, *command):
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup_folder, *command]


@pytest.mark.parametrize("last_step", ["", "exec=image/successor"], ids=["itself", "successor"])
def test_a_target_in_mount_pid_and_user_namespaces(start_record, emitter, tmp_path, last_step):
    """
    Its files exist only there, and its pid there is 1. Once its library has probes, it and its
    mounts may be gone before the collector gets to run again.
    """
    (tmp_path / "image").mkdir()
    script = ('mount -t tmpfs none image && cp "$@" image && cp "$1" image/successor && '
              f'LD_LIBRARY_PATH=$PWD/image exec image/emitter pause {last_step} emit=1001 exit=0')
    run = start_record("--", "unshare", "-Urmpf", "sh", "-c", script, "sh", emitter.program,
                       emitter.library)
    run.wait_event("attach", library=f"{tmp_path}/image/libascend_dump.so")
    with run.stopped():
        [pid] = [pid for pid in descendants(run.pid)
                 if Path(f"/proc/{pid}/comm").read_text() == "emitter\n"]
        mounts = os.stat(f"/proc/{pid}/ns/mnt").st_ino
        os.unlink(f"/proc/{pid}/root{tmp_path}/image/emitter")
        run.send()
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "the target's end")
    event = run.wait().events.one("adump.register", pid=pid, tid=pid, container=f"mnt:{mounts}")
    assert emitted(run) == [(1001, 1, 1)] and event["caller"].startswith("emitter.c:")


def test_the_container_id_comes_from_the_cgroup(cgroup, record, emitter):
    container = uuid.uuid4().hex * 2
    folder = cgroup(f"docker-{container}.scope")
    run = record("--", *inside(folder, "unshare", "-m", *emitter("emit=1001", "exit=0")))
    assert run.events.one("adump.register", container=container)


def test_cgroup_option(cgroup, pid_namespace, start_record, spawn, paused, emitter):
    job, other = cgroup("job_1"), cgroup("job_10")
    present = paused(*inside(job, *emitter("pause", "emit=1001")), namespace=pid_namespace)
    run = start_record("-a", "--cgroup", job, namespace=pid_namespace)
    step = cgroup("step_0", job)
    for folder, tag in [(job, 1002), (step, 1003), (other, 2001), (job.parent, 2002)]:
        spawn(*inside(folder, *emitter(f"emit={tag}")), namespace=pid_namespace).wait()
    present.wait()
    assert tags(run.stop().events) == [1001, 1002, 1003]
    assert len(run.events.of("process.exit")) == 3


def test_two_containers_that_share_a_lower_layer(mount, cleanup, start_record, paused, emitter,
                                                 tmp_path):
    lower = mount(tmp_path / "lower", "-t", "tmpfs", "none")
    layers = mount(tmp_path / "layers", "-t", "tmpfs", "none")
    emitter.copy_library(lower)
    shutil.copy(emitter.program, lower)
    roots = []
    for name in "ab":
        for part in ("upper", "work"):
            (layers / name / part).mkdir(parents=True)
        options = f"lowerdir={lower},upperdir={layers}/{name}/upper,workdir={layers}/{name}/work"
        roots.append(mount(tmp_path / name, "-t", "overlay", "-o", options, "none"))
    namespace = cleanup.enter_context(contextlib.closing(PidNamespace()))  # sees those mounts
    targets = [paused("unshare", "-m", folder / "emitter", "pause", f"emit={tag}",
                      env={"LD_LIBRARY_PATH": folder}, namespace=namespace)
               for tag, folder in enumerate([*roots, lower], 1001)]
    run = start_record("-a", namespace=namespace)
    for target in targets:
        target.wait()
    assert recorded(run.stop().events) == emitted(*targets)
    events = run.events.of("adump.register")
    assert all(event["caller"].startswith("emitter.c:") for event in events)
    assert len(set(events.field("container"))) == 3


def test_a_library_deleted_before_the_start(start_record, paused, emitter, tmp_path):
    library = emitter.copy_library(tmp_path / "lib")
    program = shutil.copy(emitter.program, library.parent)
    target = paused(program, "pause", "emit=1001", env={"LD_LIBRARY_PATH": library.parent})
    shutil.rmtree(library.parent)
    run = start_record("-p", target.pid)
    target.wait()
    assert run.wait().events.one("adump.register")["caller"].startswith("emitter.c:")


def test_a_library_replaced_while_in_use(pid_namespace, start_record, paused, upgrade, emitter,
                                         tmp_path):
    library = emitter.copy_library(tmp_path / "lib")
    options = dict(env={"LD_LIBRARY_PATH": library.parent}, namespace=pid_namespace)
    old = paused(*emitter("pause", "emit=1001"), **options)
    run = start_record("-a", namespace=pid_namespace)
    library.unlink()
    shutil.copy(upgrade, library)
    new = paused(*emitter("pause", "emit=1002"), **options)
    attached = run.wait_event("attach", 2, library=str(library))
    expected = emitted(old.wait(), new.wait())
    assert recorded(run.stop().events) == expected
    innermost = [event["stack"][0] for event in run.events.of("adump.register")]
    assert [frame["build_id"] for frame in innermost] == attached.field("build_id")


def test_a_library_overwritten_in_place_is_probed_anew(start_record, upgrade, emitter, tmp_path):
    """The old probes would land in the middle of the new file's instructions."""
    library = emitter.copy_library(tmp_path / "lib")
    run = start_record("--lib", library, "--", emitter.unlinked, "pause", f"open={library}",
                       "pause", "emit=1001")
    library.write_bytes(upgrade.read_bytes())
    run.wait_event("detach", library=str(library), cause="modified")
    run.send()
    run.wait_event("attach", 2, library=str(library))
    assert tags(run.wait().events) == [1001]


def test_a_library_without_section_headers(record, emitter, tmp_path):
    library = emitter.copy_library(tmp_path / "lib")
    image = bytearray(library.read_bytes())
    struct.pack_into("Q", image, 0x28, 0)  # e_shoff
    struct.pack_into("HH", image, 0x3c, 0, 0)  # e_shnum, e_shstrndx
    library.write_bytes(image)
    run = record("--", *emitter("emit=1001"), env={"LD_LIBRARY_PATH": library.parent})
    event = run.events.one("adump.register")
    assert event["stack"][0]["module"] == str(library) and event["caller"].startswith("emitter.c:")


NEXT_PID = ["sh", "-c", 'echo 4999 > /proc/sys/kernel/ns_last_pid; "$@"; :', "sh"]


def test_processes_with_the_same_pid_do_not_share_a_jitdump(pid_namespace, start_record, spawn):
    run = start_record("-a", namespace=pid_namespace)
    for rank, code in enumerate([BLAS, FILL]):
        spawn(*NEXT_PID, *DEBIAN.driver("file", code, "freeze"), env={"PMI_RANK": rank},
              namespace=pid_namespace).wait()
        run.wait_event("process.exit", rank + 1)
    first, second = run.stop().events.of("hsa.load", pid=5000)
    assert (first["rank"], second["rank"]) == (0, 1) and first["jitdump"] != second["jitdump"]
    for load, other in [(first, second), (second, first)]:
        dump = (run.dir / load["jitdump"]).read_bytes()
        for kernel in run.events.of("hsa.kernel"):
            assert (kernel["name"].encode() + b"\0" in dump) == (kernel["rank"] != other["rank"])


def test_a_stranger_with_the_pid_of_a_dead_target(pid_namespace, start_record, spawn, paused,
                                                  emitter):
    keeper = paused(*emitter("pause"), namespace=pid_namespace)
    target = paused(*NEXT_PID, *emitter("pause", "emit=1001"), namespace=pid_namespace)
    run = start_record("-p", f"5000,{keeper.inner_pid}", namespace=pid_namespace)
    target.wait()
    stranger = spawn(*NEXT_PID, *emitter("emit=2001"), namespace=pid_namespace).wait()
    keeper.wait()
    assert emitted(stranger) == [(2001, 5000, 5000)]
    assert recorded(run.wait().events) == [(1001, 5000, 5000)]


def test_exec_changes_the_names_of_frames(record, emitter, tmp_path):
    other = shutil.copy(emitter.program, tmp_path / "successor")
    before, after = record("--", *emitter("emit=1001", f"exec={other}", "emit=1002")).events.of(
        "adump.register")
    assert before["pid"] == after["pid"]
    assert (before["comm"], before["stack"][1]["module"]) == ("emitter", str(emitter.program))
    assert (after["comm"], after["stack"][1]["module"]) == ("successor", str(other))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the 32-bit program is for x86")
def test_a_32_bit_process_is_ignored_with_a_note(start_record, build, emitter):
    program = build("i386", "-m32", "-nostdlib", "-static", "collector/i386.s")
    run = start_record("--", "sh", "-c", '"$0" && "$1" emit=1001', program, emitter.program)
    run.wait_while_running(lambda: "32-bit" in run.stderr, "the note")
    run.send()
    assert tags(run.wait().events) == [1001]


def test_a_target_under_a_seccomp_allow_list(record, emitter):
    run = record("--", *emitter("confine", "emit=1001", "emit=1002"))
    assert run.events.of("adump.register").field("result") == [-1, -1]


def test_a_kernel_whose_return_probes_could_kill_it(start_record, paused, build, emitter):
    kernel = build("old_seccomp.so", "-shared", "-fPIC", "collector/old_seccomp.c")
    hooks = paused(*emitter("pause", "confine", "emit=1001"))
    loader = paused(*DEBIAN.driver("pause", "freed", BLAS, "freeze", "describe", "destroy"))
    run = start_record("--buffer-size", "256K", "-p", f"{hooks.pid},{loader.pid}",
                       env={"LD_PRELOAD": kernel})
    if not run.so_far()[0]["degraded"]:
        pytest.skip("this kernel's return probes make no system call")
    links = descriptor_details(run.pid)
    assert any("uprobe_multi" in link for link in links)
    assert not any("uretprobe" in link for link in links)
    hooks.wait()
    loader.wait()
    Trace(run.wait(), loader).check_loads(BLAS)
    assert tags(run.events) == [1001] and run.events.one("hsa.unload", cause="destroy")


def test_two_collectors_at_once(start_record, paused, emitter):
    target = paused(*emitter("pause", "emit=1001", "fork", "emit=1002", "pause", "emit=1003"))
    first, second = start_record("-p", target.pid), start_record("-p", target.pid)
    target.send()
    target.wait_output("paused", 2)
    first.stop()
    target.wait()
    assert tags(first.events) == [1001, 1002] and recorded(second.wait().events) == emitted(target)
    for event in first.events.of("adump.register") + second.events.of("adump.register"):
        assert "main" in [frame.get("symbol") for frame in event["stack"]]


def test_thousands_of_short_lived_processes(start_record, emitter):
    run = start_record("-q", "--", *emitter("churn=200", "pause", "churn=2000", "pause"))
    run.wait_event("process.exit", 200)
    before, _ = footprint(run)
    run.send()
    run.wait_output("paused", 2)
    wait_until(lambda: footprint(run)[0] <= before, "the descriptors to be closed")
    assert accounted(run.wait().events) == made(run) == 2200 and not run.events.of("lost")
    assert len(run.events.of("process.exit")) == 2201
    events = run.events.of("adump.register", tensor_type=BULK_TAG)
    assert all(event["caller"].startswith("emitter.c:") for event in events)


def test_libraries_that_nobody_maps_are_released(start_record, emitter, tmp_path):
    copies = [emitter.copy_library(tmp_path / f"copy{n}") for n in range(20)]
    steps = [step for copy in copies for step in (f"open={copy}", "pause", "emit=1001", "exec")]
    run = start_record("--", emitter.unlinked, *steps, "pause")
    for copy in copies:
        run.wait_event("attach", library=str(copy))
        run.send()
    run.wait_event("detach", len(copies) - 8, cause="unused")
    for copy in copies:
        copy.unlink()
    run.wait_event("detach", len(copies))
    wait_until(lambda: not any("/copy" in name for pid in [run.pid, *descendants(run.pid)]
                               for name in descriptors(pid)), "the deleted files to be closed")
    assert len(tags(run.wait().events)) == len(copies)


def test_a_library_in_use_is_kept_while_others_come_and_go(start_record, paused, emitter, tmp_path):
    """Only a forked child, which has mapped nothing itself, still has the first one."""
    copies = [emitter.copy_library(tmp_path / f"copy{n}") for n in range(12)]
    user = paused(emitter.unlinked, "pause", f"open={copies[0]}", "pause", "orphan=0",
                  "signals=done", "emit=1001")
    steps = [step for copy in copies[1:] for step in (f"open={copy}", "pause", "exec")]
    others = paused(emitter.unlinked, "pause", *steps, "pause")
    run = start_record("-p", f"{user.pid},{others.pid}")
    user.send()
    run.wait_event("attach", library=str(copies[0]))
    with contextlib.ExitStack() as finish:
        finish.callback((tmp_path / "done").touch)
        user.wait()
        for copy in copies[1:]:
            others.send()
            run.wait_event("attach", library=str(copy))
        run.wait_event("detach")
    others.wait()
    assert tags(run.wait().events) == [1001]
