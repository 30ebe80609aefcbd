# SPDX-License-Identifier: BSD-2-Clause
"""`make dist`: the archive in roots that have no libc or an old one, and the RPM."""
import json
import os
import re
import shutil

import pytest

from harness import events
from harness.accounts import ALICE, PROJECT_GID, add_users
from harness.builder import line_of
from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP, ROOT, prefixes_with
from harness.process import tool

pytestmark = pytest.mark.slow

SYSROOTS = [pytest.param(next(prefix.glob("*/sysroot")), id=prefix.name, marks=pytest.mark.matrix)
            for prefix in prefixes_with("*/sysroot/lib64/libc.so.6")]
INSIDE = "/opt/any place/bin/accelsnoop"


@pytest.fixture(scope="module")
def dist(scratch):
    folder = scratch / "dist"
    folder.mkdir()
    tool("make", "-C", ROOT, f"BUILD={os.path.relpath(ACCELSNOOP.parent, ROOT)}",
         f"DIST_DIR={folder}", "dist-files")
    shutil.rmtree(folder / "dist")
    return folder


def unpack(dist, folder):
    folder.mkdir(parents=True)
    [archive] = dist.glob("accelsnoop-*.tar.gz")
    tool("tar", "-C", folder, "--strip-components=1", "-xf", archive)
    return folder


@pytest.fixture
def enter(dist, tmp_path, pid_namespace, spawn):
    """enter(SYSROOT) makes a root of it and the archive, and returns what runs accelsnoop there."""
    def make(sysroot):
        top = tmp_path / "root"
        unpack(dist, top / "opt/any place")
        (top / "tmp").mkdir()
        if sysroot:
            tool("cp", "-a", "--parents", "lib64", "usr/bin", "etc", top, cwd=sysroot)
        spawn("sh", "-ec", "for top in proc sys dev; do mkdir root/$top; "
              "mount --rbind /$top root/$top; done", namespace=pid_namespace).wait()
        return lambda *args: spawn("chroot", top, INSIDE, *args, namespace=pid_namespace)
    return make


@pytest.mark.parametrize("sysroot", [pytest.param(None, id="empty"), *SYSROOTS])
def test_the_archive_finds_the_failing_line(enter, spawn, pid_namespace, build, tmp_path, sysroot):
    inside = enter(sysroot)
    run = inside("record", "-a", "-o", "/run", "--group", "4242", "--listen", "9464",
                 "--lib", f"/proc/1/root{OPENMPI.library.resolve()}")
    written = tmp_path / "root/run/events.jsonl"
    run.wait_while_running(lambda: written.exists() and written.stat().st_size, "its start")
    assert tool("ps", "-o", "comm=", run.pid) == "accelsnoop\n"
    solver = OPENMPI.compile(build, "mpi/batch.c")
    spawn(*OPENMPI.launch(2, solver, "bad_send"), env=OPENMPI.env,
          namespace=pid_namespace).wait(None)
    run.popen.terminate()
    run.wait()

    error = events.parse(events.read_folder(written.parent)).one("mpi.error", rank=1)
    assert "main" in [frame.get("symbol") for frame in error["stack"]]
    assert written.stat().st_gid == 4242
    report = inside("report", "/run").wait().stdout
    assert f"batch.c:{line_of('mpi/batch.c', '/* bad_send */')}" in report
    [job] = json.loads(inside("report", "--json", "/run").wait().stdout)["jobs"]
    assert job["verdict"]["kind"] == "mpi_error"
    inside("export", "--format", "perf", "-o", "/perf.data", "/run").wait()
    assert "BTF" in inside("check").wait().stdout

    hanging = spawn(*OPENMPI.launch(1, solver, "hang"), env=OPENMPI.env, namespace=pid_namespace)
    hanging.wait_output("is up")
    assert "main (batch.c:" in inside("stacks", "-p", hanging.inner_pid).wait().stdout
    if sysroot:
        (tmp_path / "root/etc/group").write_text("staff:x:50:\n")
        run = inside("record", "-q", "--group", "staff", "--", "getconf", "GNU_LIBC_VERSION")
        assert run.wait().stdout == "glibc 2.28\n"


def test_the_loaders_variables_reach_the_command_alone(root, dist, spawn, build, tmp_path):
    (tmp_path / "link").symlink_to(unpack(dist, tmp_path / "tree") / "bin/accelsnoop")
    (tmp_path / "libelf.so.1").write_text("of another system")
    env = {"LD_PRELOAD": build("who.so", "-shared", "-fPIC", "collector/who.c"),
           "LD_LIBRARY_PATH": tmp_path}
    untraced = spawn("env", env=env).wait()
    run = spawn("./link", "record", "-q", "--", "env", env=env).wait()
    assert (run.stdout, run.stderr) == (untraced.stdout, untraced.stderr)


def test_the_archive_knows_sudo_and_the_nodes_name_service(dist, spawn, pid_namespace, tmp_path):
    binary = unpack(dist, tmp_path / "tree") / "bin/accelsnoop"
    add_users(pid_namespace, tmp_path, f"alice ALL=(root) NOPASSWD: {binary}")
    script = f"A=1 sudo {binary} record -q --group project -o run -- printenv A; exit"
    run = spawn(*ALICE.runs("sh", "-c", script), namespace=pid_namespace).wait()
    assert (run.stdout, run.stderr) == ("1\n", "")
    assert (tmp_path / "run/events.jsonl").stat().st_gid == PROJECT_GID


def test_a_launcher_on_its_own_says_what_it_lacks(dist, spawn, tmp_path):
    alone = shutil.copy(unpack(dist, tmp_path / "tree") / "bin/accelsnoop", tmp_path)
    assert "keep the archive's bin and lib together" in spawn(alone, "--version").wait(125).stderr


def test_each_bundled_library_has_its_licence(dist, tmp_path):
    tree = unpack(dist, tmp_path / "tree")
    licences = tree / "share/doc/accelsnoop/licences"
    linked = dict(re.findall(r"(\S+) => (\S+)", tool("ldd", ACCELSNOOP)))
    assert set(linked) <= {path.name for path in tree.glob("lib/accelsnoop/*")}
    owners = tool("sh", "-c", 'for path; do echo $path /usr$path; done | xargs dpkg-query -S || :',
                  "sh", *linked.values())
    packages = re.findall(r"^(\S+): ", owners, re.M)
    assert len(packages) == len(linked)
    sources = tool("dpkg-query", "-W", "-f", "${source:Package}\n", "libiberty-dev",
                   *packages).split()
    assert {"glibc", "libiberty"} <= set(sources) <= {path.name for path in licences.iterdir()}
    assert (licences / "common-licenses/LGPL-2.1").exists()


def test_the_rpm_installs_into_an_empty_root_and_leaves_nothing(root, dist, spawn, tmp_path):
    [package] = dist.glob("accelsnoop-*.rpm")
    rpm = ["rpm", "--root", tmp_path / "root", "--dbpath", "/db"]
    tool(*rpm, "-i", package)
    usr = tmp_path / "root/usr"
    assert "runtime mpi" in spawn(usr / "bin/accelsnoop", "check", OPENMPI.library).wait().stdout
    assert "=/usr/bin/accelsnoop " in (usr / "lib/systemd/system/accelsnoop.service").read_text()
    assert os.access(usr / "share/accelsnoop/slurm/job-hook.sh", os.X_OK)
    assert tool(*rpm, "-q", "--provides", "accelsnoop").count(".so") == 0
    tool(*rpm, "-e", "accelsnoop")
    assert not list(usr.rglob("*accelsnoop*"))
