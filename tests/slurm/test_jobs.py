# SPDX-License-Identifier: BSD-2-Clause
"""What an ordinary user finds after each kind of job, having done nothing for it."""
import os
import shutil

import pytest

from cluster import ADMIN, HOOK, NODES, documented
from harness.accounts import ALICE, BOB
from harness.builder import line_of
from harness.mpi import MPICH
from harness.process import wait_until

FOUR_RANKS = "-N2 --ntasks-per-node=2"


def place(name):
    return f"batch.c:{line_of('mpi/batch.c', f'/* {name} */')}"


def verdicts(report):
    return [job["verdict"] for job in report["jobs"] if "verdict" in job]


def blame(report):
    return [(v["kind"], v.get("ranks"), v.get("caller")) for v in verdicts(report)]


def ranks_on_nodes(cluster, job):
    return {name: sorted(e["rank"] for e in recording.of("mpi.init"))
            for name, recording in cluster.recordings(job).items()}


def start_hanging(cluster, options=FOUR_RANKS, ranks=4):
    job = cluster.submit(options, "srun solver hang")
    cluster.wait_output(job, "is up", ranks)
    return job


@pytest.mark.parametrize("launch", ["srun -K solver", "mpiexec.openmpi --bind-to none solver",
                                    "mpiexec.mpich solver_mpich"])
def test_a_crash_on_the_second_node(cluster, launch):
    job = cluster.submit(FOUR_RANKS, f"{launch} crash")
    report = cluster.report(job)
    assert ranks_on_nodes(cluster, job) == {"n1": [0, 1], "n2": [2, 3]}
    assert blame(report) == [("crash", "3", place("crash"))] and report["complete"]
    assert place("crash") in cluster.verdict(job) and "Warning" not in cluster.verdict(job)
    assert cluster.recordings(job)["n2"].one("process.crash")["scheduler_job"] == job


def test_srun_without_a_batch_script(cluster):
    run = cluster.run(f"srun {FOUR_RANKS} sh -c 'echo job $SLURM_JOB_ID; exec solver bad_send'",
                      status=None)
    job = run.stdout.split("job ")[1].split()[0]
    assert blame(cluster.report(job)) == [("mpi_error", "3", place("bad_send"))]


def test_a_hanging_job_is_looked_at_and_cancelled(cluster):
    job = start_hanging(cluster)
    stacks = cluster.run(documented("srun --jobid|accelsnoop report stacks").replace("777", job))
    assert place("hang") in stacks.stdout and place("wait") in stacks.stdout

    cluster.run(f"scancel {job}")
    report = cluster.report(job)
    assert [(v["kind"], v.get("ranks")) for v in verdicts(report)] == [("terminated", None)]
    assert sorted((group["ranks"], group["caller"]) for group in report["jobs"][0]["groups"]) == \
        [("0-2", place("wait")), ("3", place("hang"))]


def test_a_job_that_hangs_to_its_limit(cluster):
    """Slurm looks at limits twice a minute."""
    cluster.configure(OPTIONS="--stall 2s")
    job = start_hanging(cluster, options="-N2 --time=5", ranks=2)
    wait_until(lambda: "job.stall" in cluster.so_far("n1", job)
               and "job.stall" in cluster.so_far("n2", job), "the stall")
    cluster.run(f"scontrol update JobId={job} EndTime=now", ADMIN)
    cluster.wait_output(job, "DUE TO TIME LIMIT", 1)
    assert [(v["kind"], v["suspects"]) for v in verdicts(cluster.report(job))] == [("hang", "1")]


def test_each_task_of_an_array_has_its_own_verdict(cluster):
    job = cluster.submit("-N2 --array=1-3", """
        ways=(- healthy crash bad_send); srun -K solver ${ways[$SLURM_ARRAY_TASK_ID]}""")
    assert blame(cluster.report(f"{job}_2")) == [("crash", "1", place("crash"))]
    assert blame(cluster.report(f"{job}_3")) == [("mpi_error", "1", place("bad_send"))]
    assert "batch.c" not in cluster.verdict(f"{job}_1")
    assert {e["scheduler_job"] for recording in cluster.recordings(f"{job}_2").values()
            for e in recording.of("mpi.init")} == {f"{job}_2"}


def test_a_requeued_job_keeps_both_runs(cluster):
    job = cluster.submit("-N2 --requeue", """
        if [ "$SLURM_RESTART_COUNT" ]; then srun -K solver crash; else srun solver hang; fi""")
    cluster.wait_output(job, "is up", 2)
    cluster.run(f"scontrol requeue {job}")
    wait_until(lambda: place("crash") in cluster.verdict(job), "the second run's verdict")
    assert ranks_on_nodes(cluster, job) == {"n1": [0], "n2": [1], "n1.2": [0], "n2.2": [1]}
    assert sorted(v["kind"] for v in verdicts(cluster.report(job))) == ["crash", "terminated"]


def submit_heterogeneous(cluster, script):
    """Returns the numbers of both components."""
    job = cluster.submit("-w n1 -n1 : -w n2 -n2", script)
    return job, str(int(job) + 1)


def assert_one_verdict(cluster, job, second):
    assert blame(cluster.report(job)) == [("crash", "2", place("crash"))]
    assert ranks_on_nodes(cluster, job) == {"n1": [0], "n2": [1, 2]}
    assert not list(cluster.results.glob(f"{second}*"))


def test_a_heterogeneous_job_has_one_verdict(cluster):
    job, second = submit_heterogeneous(
        cluster, "srun -K --mpi=pmi2 solver_mpich crash : solver_mpich crash")
    assert_one_verdict(cluster, job, second)


def test_a_heterogeneous_job_with_pmix_has_one_verdict(cluster):
    """
    Traced or not, Slurm 22.05's srun can hang once these ranks have gone: each component joins the
    same thread in pmixp_abort_agent_stop. So the job's end does not depend on srun's.
    """
    job, second = submit_heterogeneous(cluster, "srun -K solver crash : solver crash; sleep inf")
    wait_until(lambda: (cluster.so_far("n1", job) + cluster.so_far("n2", second))
               .count('"type":"process.exit"') == 3, "the ranks' ends")
    cluster.run(f"scancel {job}")
    assert_one_verdict(cluster, job, second)


def test_a_healthy_job_leaves_one_small_file(cluster):
    job = cluster.submit(FOUR_RANKS, "srun solver healthy")
    verdict = cluster.verdict(job)
    assert "0-3" in verdict and len(verdict) < 2000
    # Unlike rglob, walk passes over a folder that goes meanwhile.
    wait_until(lambda: [name for _, folders, files in os.walk(cluster.results)
                        for name in folders + files if name.startswith(job)] == [f"{job}.txt"],
               "the rest to go")
    for name in NODES:
        assert cluster.hosts[name].shell(f"find /var/spool/accelsnoop -name '{job}.*'") == ""


def test_jobs_that_share_a_node_stay_apart(cluster):
    """Bob's job claims to be Alice's, and hers that there is no Slurm."""
    hanging = cluster.submit("-w n1", "env -u SLURM_JOB_ID -u SLURM_JOBID solver_mpich hang")
    cluster.wait_output(hanging, "is up", 1)
    shutil.copy(MPICH.library, cluster.home())
    own = cluster.submit("-w n1", "LD_LIBRARY_PATH=$PWD solver_mpich bad_send")
    cluster.verdict(own)
    bobs = cluster.submit("-w n1", f"""export SLURM_JOB_ID={hanging}
        exec -a 'slurmstepd: [{hanging}.0]' bash -c 'solver_mpich crash; exit'""", BOB)
    cluster.verdict(bobs, BOB)
    refused = cluster.run(f"srun -w n1 sudo -n {HOOK.replace('hook', 'stacks')} {hanging}", BOB, 1)
    assert "no process of yours" in refused.stderr and not refused.stdout
    cluster.run(f"scancel {hanging}")

    for job, user, other, way in [(hanging, ALICE, BOB, "hang"), (own, ALICE, BOB, "bad_send"),
                                  (bobs, BOB, ALICE, "crash")]:
        cluster.verdict(job, user)
        recording = cluster.recordings(job)["n1"]
        start = recording.one("process.start")
        assert (start["user"], start["command"][1]) == (user.name, way)
        assert {e["pid"] for e in recording if "pid" in e} == {start["pid"]}
        assert str(cluster.home(other)) not in str(recording)
        for path in [f"{job}.txt", f"{job}/n1/events.jsonl"]:
            assert "denied" in cluster.run(f"cat {cluster.results}/{path}", other, 1).stderr
            assert cluster.run(f"cat {cluster.results}/{path}", ADMIN).stdout
