# SPDX-License-Identifier: BSD-2-Clause
"""
Debian's Slurm on three hosts: the controller, where users log in, and two nodes. Each has its own
name, processes, network, /etc, /run and /var. They share `folder`, and a bridge that leads nowhere.
"""
import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from harness import events
from harness.accounts import ALICE, BOB, User, add_users
from harness.namespaces import PidNamespace
from harness.paths import ACCELSNOOP, ROOT
from harness.process import Process, tool, wait_until

NODES = ["n1", "n2"]
ADDRESSES = {"login": "10.0.0.10", "n1": "10.0.0.1", "n2": "10.0.0.2"}
ADMIN = User("root", 0)
# The page's commands are for a package, and the test installs below /usr/local.
PAGE = (ROOT / "docs/clusters.md").read_text().replace("/usr/share/", "/usr/local/share/")
HOOK = "/usr/local/share/accelsnoop/slurm/job-hook.sh"

SLURM_CONF = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=cred_expire=5
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
MpiDefault=pmix
TmpFS=/var/tmp
NodeName=n[1-2] CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""
ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin", "TMPDIR": "/var/tmp",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_mtl": "^ofi,psm,psm2",
    "OMPI_MCA_osc": "^ucx", "OMPI_MCA_mpi_yield_when_idle": "1", "UCX_TLS": "tcp,self",
}


def documented(pattern: str) -> str:
    """The lines of docs/clusters.md that start so."""
    return "".join(re.findall(rf"^(?:{pattern}).*\n", PAGE, re.M))


class Host:
    def __init__(self, name: str, top: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self._cleanup = top / name, cleanup
        self._namespace = cleanup.enter_context(contextlib.closing(PidNamespace()))
        self.folder.mkdir()
        holder = Process(self.folder, ["unshare", "-nu", "sh", "-ec", f"""
            hostname {name}
            mkdir var var-work
            mount -t overlay -o lowerdir=/var,upperdir=var,workdir=var-work none /var
            mount -t tmpfs none /dev/shm
            mount --bind {top}/installed /usr/local
            echo ready; exec cat"""], namespace=self._namespace)
        cleanup.callback(holder.close)
        holder.wait_output("ready")
        self._enter = ["nsenter", "--net", "--uts", "-t", holder.inner_pid]
        add_users(self._namespace, self.folder, documented("ALL ALL="))
        tool("ip", "link", "add", name, "up", "master", "switch", "type", "veth",
             "peer", "eth0", "netns", holder.pid)
        self.shell(f"""
            ip link set lo up; ip link set eth0 up; ip address add {ADDRESSES[name]}/24 dev eth0
            mkdir -p /var/spool/slurmctld /var/spool/slurmd /etc/accelsnoop /run/munge
            cp {top}/slurm.conf /etc/slurm
            ln -sf {top}/job-hook.conf /etc/accelsnoop
            mount --bind {top}/hosts /etc/hosts
            munged --force --key-file={top}/munge.key""")

    def start(self, *argv: Any, **options: Any) -> Process:
        process = Process(self.folder, [*self._enter, *argv], namespace=self._namespace, **options)
        self._cleanup.callback(process.close)
        return process

    def shell(self, script: str, **options: Any) -> str:
        return self.start("sh", "-ec", script, **options).wait().stdout


class Cluster:
    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.results = folder, folder / "shared"
        self._write_files()
        self.configure()
        tool("ip", "link", "add", "switch", "up", "type", "bridge")
        self.hosts = {name: Host(name, folder, cleanup) for name in ADDRESSES}
        self.hosts["login"].start("slurmctld", "-D")
        for name in NODES:
            self.hosts[name].start("slurmd", "-D")
        self.wait_until_idle()

    def _write_files(self) -> None:
        folder = self.folder
        tool("make", "-C", ROOT, f"BUILD={os.path.relpath(ACCELSNOOP.parent, ROOT)}", "install",
             f"PREFIX={folder}/installed")
        (folder / "slurm.conf").write_text(SLURM_CONF + documented("Prolog=|Epilog=|PrologFlags="))
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {name}\n" for name, address in ADDRESSES.items()))
        (folder / "munge.key").write_bytes(os.urandom(128))
        for user in [ADMIN, ALICE, BOB]:
            self.home(user).mkdir(0o700, parents=True)
            shutil.chown(self.home(user), user.uid, user.uid)

    def home(self, user: User = ALICE) -> Path:
        return self.folder / "home" / user.name

    def configure(self, **settings: Any) -> None:
        """On a loaded machine, the probes may take longer than the hook waits by default."""
        settings = {"FOLDER": self.results, "START_WAIT": 60} | settings
        (self.folder / "job-hook.conf").write_text(
            "".join(f"{name}={value}\n" for name, value in settings.items()))

    def run(self, script: str, user: User = ALICE, status: Any = 0) -> Process:
        """In that user's shell on the login host."""
        argv = user.runs("env", "-C", self.home(user), "bash", "-c", script)
        return self.hosts["login"].start(*argv, env=ENVIRONMENT).wait(status)

    def submit(self, options: str, script: str, user: User = ALICE) -> str:
        """Returns the job's number."""
        path = self.home(user) / f"job{len(list(self.home(user).glob('job*')))}.sh"
        path.write_text(f"#!/bin/bash\n{script}\n")
        return self.run(f"sbatch --parsable {options} {path}", user).stdout.strip()

    def wait_output(self, job: str, text: str, count: int) -> None:
        path = self.home() / f"slurm-{job}.out"
        wait_until(lambda: path.exists() and path.read_text().count(text) >= count, text)

    def wait_until_idle(self) -> None:
        """No job is left, and no node is drained."""
        wait_until(lambda: self.run("squeue -h; sinfo -h -o '%D %t'; sleep 0.1", status=None).stdout
                   == f"{len(NODES)} idle\n", "idle nodes")

    def so_far(self, node: str, job: str) -> str:
        """What the node's spool holds of the job's events."""
        return self.hosts[node].shell(
            f"sleep 0.1; cat /var/spool/accelsnoop/{job}.*/recording/events.jsonl || :")

    def verdict(self, job: str, user: User = ALICE) -> str:
        """Waits for it, and reads it as its user."""
        path = self.results / f"{job}.txt"
        wait_until(path.exists, f"{path}")
        return self.run(f"cat {path}", user).stdout

    def report(self, job: str, user: User = ALICE) -> dict:
        self.verdict(job, user)
        return json.loads(self.run(f"accelsnoop report --json {self.results}/{job}/*", user).stdout)

    def recordings(self, job: str) -> dict[str, events.Events]:
        return {path.name: events.parse(events.read_folder(path))
                for path in (self.results / job).iterdir()}
