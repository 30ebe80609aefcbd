# SPDX-License-Identifier: BSD-2-Clause
"""The hook when things go wrong. The fixture checks after each test that no node is drained."""
import os
import time

from cluster import ADMIN, HOOK
from harness.accounts import ALICE
from harness.process import wait_until


def state_of(cluster, job):
    cluster.wait_until_idle()
    return cluster.run(f"squeue -h -t all -j {job} -o %T").stdout.strip()


def test_a_collector_that_fails_is_admitted(cluster):
    cluster.configure(OPTIONS="--no-such-option")
    job = cluster.submit("-w n2", "true")
    assert "on n2, recording failed" in cluster.verdict(job)
    assert "--no-such-option" in cluster.verdict(job) and state_of(cluster, job) == "COMPLETED"


def test_a_job_does_not_wait_for_a_slow_collector(cluster):
    """It finds those that are running once it has started."""
    cluster.configure(START_WAIT=0.001)
    job = cluster.submit("-w n1", "solver_mpich hang")
    cluster.wait_output(job, "is up", 1)
    wait_until(lambda: "process.start" in cluster.so_far("n1", job), "the process to be found")
    cluster.run(f"scancel {job}")
    assert "before the probes were live" in cluster.verdict(job)


def test_a_folder_that_users_can_write_to_is_not_used(cluster):
    folder = cluster.folder / "open"
    folder.mkdir()
    folder.chmod(0o1777)
    cluster.configure(FOLDER=folder)
    job = cluster.submit("-w n1", "true")
    wait_until(lambda: '"type":"end"' in cluster.so_far("n1", job), "the recording's end")
    assert state_of(cluster, job) == "COMPLETED" and not list(folder.iterdir())


def test_a_spool_that_cannot_be_made_does_not_stop_the_job(cluster):
    cluster.configure(SPOOL="/proc/none")
    assert state_of(cluster, cluster.submit("-w n1", "true")) == "COMPLETED"


def test_root_follows_no_link_that_the_user_has_planted(cluster):
    """As the user of a requeued job could, who already has its folder."""
    job = cluster.submit("-w n1 --hold", "solver_mpich bad_send")
    recordings, closed = cluster.results / job, cluster.home(ADMIN) / "closed"
    cluster.run(f"accelsnoop record -o {closed} -- solver_mpich crash", ADMIN, status=None)
    recordings.mkdir(parents=True)
    os.chown(recordings, ALICE.uid, ALICE.uid)
    before = sorted(closed.rglob("*"))
    cluster.run(f"ln -s {closed} {recordings}/n1 && scontrol release {job}")
    verdict = cluster.verdict(job)
    assert "could not be copied" in verdict and "batch.c" not in verdict
    assert sorted(closed.rglob("*")) == before


def test_a_node_that_sends_nothing_is_named(cluster):
    cluster.configure(NODE_WAIT=1)
    job = cluster.submit("-N2", "echo started; until [ -e go ]; do sleep 0.1; done; rm go\n"
                         "solver_mpich bad_send")
    cluster.wait_output(job, "started", 1)
    wait_until(lambda: list(cluster.results.glob(f".pending/{job}/running/n2*")), "n2's keeper")
    cluster.hosts["n2"].shell(f"""
        keeper=$(pgrep -of '[k]eep /var/spool/accelsnoop/{job}[.]')
        kill -KILL $(pgrep -s $(ps -o sid= $keeper)) || true  # Some end by themselves.""")
    cluster.run("touch go")
    verdict = cluster.verdict(job)
    assert "no recording has come from n2" in verdict and "MPI_Send" in verdict


def test_a_keeper_whose_epilog_never_comes_ends_by_itself(cluster):
    cluster.configure(CHECK_EVERY=1)
    cluster.hosts["n1"].shell(HOOK, env=dict(
        SLURM_SCRIPT_CONTEXT="prolog_slurmd", SLURM_JOB_ID=9000, SLURMD_NODENAME="n1",
        SLURM_JOB_UID=ALICE.uid, SLURM_JOB_GID=ALICE.uid))
    assert "Warning" not in cluster.verdict("9000")


def test_old_jobs_are_removed_and_settings_may_be_untidy(cluster):
    old, recent = cluster.results / "9001", cluster.results / "9002"
    for folder, days in [(old, 3.1), (recent, 2.9)]:
        (folder / "n1").mkdir(parents=True)
        folder.with_suffix(".txt").touch()
        for path in [folder / "n1", folder, folder.with_suffix(".txt")]:
            os.chown(path, ALICE.uid, ALICE.uid)
            os.utime(path, (0, time.time() - days * 86400))
    (cluster.results / ".pending/cleaned").unlink(missing_ok=True)
    (cluster.folder / "job-hook.conf").write_text(
        f'\ufeff folder = "{cluster.results}"\r\n\r\nKeep_Days=3 # or so\r\nSPOOL=\r\n'
        "START_WAIT=60\r\nKEEP_HEALTHY=Yes")
    job = cluster.submit("-w n1", "true")
    wait_until(lambda: not list(cluster.results.glob("9001*")), "the old job to go")
    assert (recent / "n1").exists() and recent.with_suffix(".txt").exists()
    assert list(cluster.recordings(job)) == ["n1"]
