# SPDX-License-Identifier: BSD-2-Clause
"""`make install` and `make deb` from a clone, and what they install, with the clone gone."""
import os
import re
import shutil

import pytest

from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP, ROOT
from harness.process import tool

COMMANDS = ["record", "report", "resolve", "export", "check"]
SOURCES = ["Makefile", "LICENSE", "README.md", "bpf", "debian", "deploy", "docs", "include", "mk",
           "tools", "user", "vmlinux"]


@pytest.fixture(scope="module")
def installed(scratch):
    """The prefixes. The repository is made from the working tree, which need not be one."""
    folder = scratch / "install"
    origin, clone = folder / "origin", folder / "clone"
    origin.mkdir(parents=True)
    tool("cp", "-r", *(ROOT / name for name in SOURCES if (ROOT / name).exists()), origin)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in [["init"], ["add", "."], ["commit", "-m", "test"]]:
        tool(*git, *step)
    tool("git", "clone", origin.as_uri(), clone)

    jobs = os.cpu_count()
    tool("make", "-C", clone, "deb", env={"DEB_BUILD_OPTIONS": f"noopt parallel={jobs}"})
    [package] = clone.glob("build/accelsnoop_*.deb")
    tool("dpkg", "-x", shutil.copy(package, folder / "package.deb"), folder / "package")
    # The objects of the package's build save a second one.
    tool("make", "-C", clone, "BUILD=build/deb/source/build", "install",
         f"PREFIX={folder}/my prefix")
    shutil.rmtree(origin)
    shutil.rmtree(clone)
    return {"package": folder / "package/usr", "clone": folder / "my prefix"}


@pytest.mark.parametrize("way", ["package", "clone"])
def test_the_installed_binary_traces_a_job(root, installed, spawn, build, way):
    binary = installed[way] / "bin/accelsnoop"
    job = OPENMPI.launch(2, OPENMPI.compile(build, "mpi/lifecycle.c"), "bad_send")
    spawn(binary, "record", "-o", "run", "--", *job, env=OPENMPI.env).wait(None)
    assert re.search(r"First failure: rank 1 .*\n +MPI_Send failed .* at lifecycle\.c:",
                     spawn(binary, "report", "run").wait().stdout)
    for name in ["bin/accelsnoop-objdump", "share/man/man1/accelsnoop.1*",
                 "share/bash-completion/completions/accelsnoop",
                 "share/accelsnoop/grafana/dashboard.json", "share/doc/accelsnoop/events.md"]:
        assert any(installed[way].glob(name)), name


def test_the_package_can_be_installed_and_starts_nothing(installed, accelsnoop, tmp_path):
    package = installed["package"].parents[1] / "package.deb"
    assert tool("dpkg", "-f", package, "Version").strip() == \
        accelsnoop("--version").stdout.split()[1]
    assert "libbpf" in tool("dpkg", "-f", package, "Depends")
    assert "Inst accelsnoop" in tool("apt-get", "install", "--simulate", "--reinstall", package)
    tool("dpkg", "-e", package, tmp_path / "control")
    assert "deb-systemd-invoke start" not in (tmp_path / "control/postinst").read_text()


def test_make_names_a_missing_package_and_builds_nothing(spawn, tmp_path):
    run = spawn("make", "-C", ROOT, f"BUILD={tmp_path}/build", "BPFTOOL=no-such-program").wait(2)
    assert "without these packages: bpftool (run: sudo make" in run.stderr
    assert not list(tmp_path.glob("build/**/*.o"))


@pytest.mark.parametrize("group", ["adm", "root"], ids=["debian", "suse"])
def test_the_service(installed, spawn, pid_namespace, build, tmp_path, group):
    if group != "adm":
        spawn("sh", "-c", "grep -v ^adm: /etc/group >group && mount --bind group /etc/group",
              namespace=pid_namespace).wait()
    unit = (installed["package"].parent / "lib/systemd/system/accelsnoop.service").read_text()
    unit = unit.replace("/usr/bin/accelsnoop", str(ACCELSNOOP)).replace("0.0.0.0", "127.0.0.1")
    unit = unit.replace("/var/log/accelsnoop", str(tmp_path))
    (tmp_path / "accelsnoop.service").write_text(unit)
    verified = spawn("systemd-analyze", "verify", "--man=no", "./accelsnoop.service").wait()
    assert "accelsnoop.service" not in verified.stderr

    settings = dict(re.findall(r"^(\w+)=(.*)", unit.replace("\\\n", ""), re.M))
    assert "--no-jitdump" in settings["ExecStart"].split()
    capabilities = settings["CapabilityBoundingSet"].lower().replace("cap_", ",+")
    command = ["setpriv", "--no-new-privs", "--bounding-set=-all" + "".join(capabilities.split()),
               "sh", "-c", f"{settings['Environment']}; exec {settings['ExecStart']}"]
    events = tmp_path / "recording/events.jsonl"
    job = OPENMPI.launch(2, OPENMPI.compile(build, "mpi/lifecycle.c"), "bad_send")
    for starts in [1, 2]:
        service = spawn(*command, namespace=pid_namespace)
        service.wait_while_running(
            lambda: events.exists() and events.read_text().count('"mode":') == starts, "start")
        spawn(*job, env=OPENMPI.env, namespace=pid_namespace).wait(None)
        service.popen.terminate()
        service.wait()
    errors = [line for line in events.read_text().splitlines() if '"type":"mpi.error"' in line]
    assert len(errors) == 2 and all('"caller":"lifecycle.c:' in line for line in errors)
    assert (events.group(), events.stat().st_mode & 0o777) == (group, 0o640)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_and_completion_have_every_option(installed, accelsnoop, command):
    options = set(re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", accelsnoop(command, "--help").stdout,
                             re.M))
    manual = tool("man", "-l", installed["clone"] / "share/man/man1/accelsnoop.1",
                  env={"MANWIDTH": "1000"})
    assert options and options - {"--help"} <= set(re.findall(r"--[a-z-]+", manual))
    assert set(complete(command, "--")) == options
    assert complete(command[:5]) == [command]


def complete(*words):
    return tool("bash", "-c", """
        source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _accelsnoop "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
        """, ROOT / "deploy/accelsnoop.bash", ACCELSNOOP, *words).split()


def test_completion_of_values():
    assert complete("export", "--format", "f") == ["folded"]
    assert "mpirun" in complete("record", "--", "mpiru")
    assert complete("record", "--", "ls", "--") == []
