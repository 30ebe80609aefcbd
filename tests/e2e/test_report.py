# SPDX-License-Identifier: BSD-2-Clause
"""What `report` concludes from events that the tests write out. Needs no root."""
import json
import random
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM

import pytest

from harness.written import Node, hung_job, stack

SCREEN = 60


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def report(accelsnoop):
    """The summary as JSON, with the text under "text"."""
    def run(*nodes):
        folders = [n.save() if isinstance(n, Node) else n for n in nodes]
        summary = json.loads(accelsnoop("report", "--json", *folders).stdout)
        return summary | {"text": accelsnoop("report", *folders).stdout}
    return run


def sites(job):
    return {(s.get("caller"), s["fatal"]): (s["count"], s["ranks"]) for s in job["sites"]}


@pytest.mark.parametrize("job", ["77.0", None])
def test_first_failure_across_hosts_goes_by_wall_clock(tmp_path, report, job):
    old, new = Node(tmp_path, "old", booted=-9e6), Node(tmp_path, "new", booted=-5)
    for rank in range(8):
        process = (old if rank < 4 else new).process(100 + rank % 4, rank, job).init(1, 8)
        if rank in (2, 5):
            process.error(5 + rank / 100, line=rank, fatal=True).exit(5.2, 6)
        else:
            process.die(5.3, SIGTERM)
    summary = report(new, old)
    [found] = summary["jobs"]
    assert (found["ranks"], found["first_failure"]["rank"]) == ("0-7", 2)
    assert (found["also_failed"], found["killed_afterwards"]) == ("5", "0-1,3-4,6-7")
    assert found["without_finalize"] == "0-7"
    for expected in ["First failure: rank 2 on old (pid 102) at 2026-03-01T12:00:05.020000000Z",
                     "MPI_Send failed with MPI_ERR_RANK on MPI_COMM_WORLD at solver.c:2",
                     "invalid rank", "main (solver.c:3)", "depends on their clocks",
                     "Killed afterwards: ranks 0-1,3-4,6-7"]:
        assert expected in summary["text"]


def test_a_victim_on_a_slow_clock_is_not_blamed(tmp_path, report):
    right, slow = Node(tmp_path, "right"), Node(tmp_path, "slow")
    right.process(1, 0, "j").init(1, 2).error(5, fatal=True).exit(5.1, 6)
    slow.process(1, 1, "j").init(0.5, 2).die(4.7, SIGKILL)
    summary = report(right, slow)
    [job] = summary["jobs"]
    assert (job["first_failure"]["rank"], job["earlier_exit"]["rank"]) == (0, 1)
    assert "Earlier, by its host's clock: rank 1 on slow" in summary["text"]


@pytest.mark.parametrize("fail, sentence", [
    (lambda p: p.add("mpi.abort", 4, exit_code=3, caller="solver.c:9").exit(4.5, 3),
     "called MPI_Abort with exit code 3 at solver.c:9"),
    (lambda p: p.die(4, SIGSEGV), "died of signal 11 (SIGSEGV)"),
    (lambda p: p.die(4, SIGKILL), "died of signal 9 (SIGKILL)"),
    (lambda p: p.exit(4, 2), "exited with status 2"),
    (lambda p: p.exit(4), "exited with status 0, without MPI_Finalize"),
    (lambda p: p.die(4.5, SIGABRT).error(4, fatal=True, tid=99), "MPI_Send failed"),
], ids=["abort", "crash", "killed", "status", "unfinalized", "error written after the exit"])
def test_kinds_of_first_failure(node, report, fail, sentence):
    node.process(10, 0).init(1, 3).error(5, line=7, fatal=True).exit(5.1, 1)
    fail(node.process(11, 1).init(1, 3))
    node.process(12, 2).init(1, 3).die(6, SIGTERM)
    summary = report(node)
    [job] = summary["jobs"]
    assert (job["first_failure"]["rank"], job["also_failed"], job["killed_afterwards"]) == \
        (1, "0", "2")
    assert f"\n    {sentence}" in summary["text"]


def test_a_healthy_job_and_one_that_still_runs(node, report):
    for rank in range(2):
        node.process(10 + rank, rank, "done").init(1, 2).finish(2)
        node.process(20 + rank, rank, "running").init(3, 2)
    summary = report(node.save(end=None))
    assert (summary["job_count"], summary["failed_job_count"]) == (2, 0)
    assert [job.get("still_running") for job in summary["jobs"]] == [None, "0-1"]
    assert "MPI_Finalize" not in summary["text"]
    assert "No end event" in summary["text"]


@pytest.mark.parametrize("job", ["one allocation", None])
def test_launches_in_a_row_are_told_apart_and_joined_across_hosts(tmp_path, report, job):
    nodes = [Node(tmp_path, "a"), Node(tmp_path, "b")]
    for launch in range(3):
        for rank in range(4):
            # An allocation places its ranks alike each time. Other launches need not.
            host = (rank // 2 + (0 if job else launch)) % 2
            at = 1 + 3 * launch + 0.2 * host
            process = nodes[host].process(50 + rank % 2, rank, job).init(at, 4)
            if rank == launch:
                process.error(at + 0.1, line=launch)
            process.finish(at + 0.5)
    jobs = report(*nodes)["jobs"]
    assert [job["ranks"] for job in jobs] == ["0-3"] * 3
    assert [sites(job) for job in jobs] == \
        [{(f"solver.c:{n}", False): (1, str(n))} for n in range(3)]


def test_nameless_jobs_side_by_side(node, report):
    for pid, (rank, comm) in enumerate([(0, "ocean"), (0, "ice"), (1, "ice"), (1, "ocean")], 10):
        process = node.process(pid, rank, comm=comm).init(1 + pid / 1000, 2)
        process.die(3 + rank, SIGSEGV) if comm == "ice" else process.finish(5)
    ice, ocean = report(node)["jobs"]
    assert (ice["comm"], ice["without_finalize"]) == ("ice", "0-1")
    assert (ocean["ranks"], "first_failure" in ocean) == ("0-1", False)


def test_what_a_rank_forks_is_not_the_rank(node, report):
    rank = node.process(10, 0).init(1, 1)
    node.process(11, 0).exit(2, 1)
    rank.finish(3)
    node.process(9, comm="mpirun").exit(4, 1)
    [job] = report(node)["jobs"]
    assert job["processes"] == 1 and not {"first_failure", "without_finalize"} & set(job)


def test_a_job_outlives_a_restart_of_the_collector(tmp_path, report):
    before, after = Node(tmp_path), Node(tmp_path)
    after.dir = tmp_path / "later"
    before.process(10, 0, "j").init(1, 1)
    after.process(10, 0, "j").finish(2000)
    [job] = report(before, after)["jobs"]
    assert not {"still_running", "without_finalize"} & set(job)


def test_storm_counts_go_to_their_call_site_unless_that_is_a_guess(node, report):
    node.process(10, 0, "j").init(1, 3).error(2).count(3, 999).finish(4).count(5, 1000)
    node.process(11, 1, "j").init(1, 3).error(2).error(2, line=90).count(3, 50).finish(4)
    node.process(12, 2, "j").init(1, 3).error(2).count(3, 7).error(4, 95, fatal=True).exit(5, 6)
    summary = report(node)
    [job] = summary["jobs"]
    assert sites(job) == {("solver.c:95", True): (1, "2"), ("solver.c:80", False): (2009, "0-2"),
                          ("solver.c:90", False): (1, "1"), (None, False): (50, "1")}
    assert "2061 errors (1 fatal, 2060 swallowed)" in summary["text"]


def test_a_bad_day_on_many_ranks_fits_on_a_screen(node, report, accelsnoop):
    order = random.Random(1).sample([*range(64), 128], 65)
    for job in range(20):
        for rank in order:
            process = node.process(1000 * job + rank + 1, rank, f"job{job}").init(job, 129)
            process.error(job + 0.1, line=rank % 16)
            process.error(job + 0.2, line=500, fatal=True, stack=stack(*["f"] * 20 * (rank == 0)))
    summary = report(node)
    assert summary["failed_job_count"] == 20
    assert "65 fatal      MPI_Send MPI_ERR_RANK at solver.c:500, ranks 0-63,128" in summary["text"]
    assert len(summary["text"].splitlines()) <= SCREEN + 10
    assert accelsnoop("report", "--all", node.dir).stdout.count("First failure") == 20


def test_gpu_objects_calls_and_spills(node, report):
    for rank in range(2):
        process = node.process(10 + rank, rank, "j")
        for name, size, ns in [("big", 9000, 10), ("slow", 100, 5000), *[("again", 10, 1)] * 3]:
            process.add("hsa.load", 1, uri=f"memory://{rank}{name}", object=f"objects/{name}.co",
                        target="gfx90a", size=size, duration_ns=ns, kernels=1)
        for name, spills in [("tidy", 0), ("fat", 12)]:
            process.add("hsa.kernel", 1, name=name, symbol=name, address="0x10",
                        vgpr_spills=spills, sgpr_spills=0, scratch_bytes=48)
        for status in ["SUCCESS", "INFO_BREAK"]:
            process.add("hsa.call", 2, function="iterate", status=f"HSA_STATUS_{status}",
                        duration_ns=100 + 200 * rank)
        process.add("hsa.call", 3, function="hsa_executable_load_agent_code_object",
                    status="HSA_STATUS_ERROR", reason="It is for gfx1030.", duration_ns=1)
    summary = report(node)
    hsa = summary["hsa"]
    assert (hsa["loads"], hsa["distinct_objects"], hsa["bytes"]) == (10, 3, 18260)
    assert hsa["slowest_objects"][0]["object"] == "objects/slow.co"
    assert hsa["largest_objects"][0]["object"] == "objects/big.co"
    assert [(o["loads"], o["processes"]) for o in hsa["repeated_objects"]] == \
        [(6, 2), (2, 2), (2, 2)]
    assert hsa["functions"][0] == dict(function="iterate", calls=4, failed=0, total_ns=800,
                                       mean_ns=200, max_ns=300)
    assert [(f["count"], f["ranks"]) for f in hsa["load_failures"]] == [(2, "0-1")]
    assert "It is for gfx1030." in summary["text"]
    assert "12 VGPRs and 0 SGPRs spilled, 48 B of scratch: fat" in summary["text"]
    assert "tidy" not in summary["text"]


def test_final_adump_table(node, report):
    def register(process, half, kind, symbol, result=0, **fields):
        process.add("adump.register", 1, function=f"AdumpReg{half}Process", tensor_type=kind,
                    callback={"address": "0x1", "symbol": symbol}, result=result, **fields)

    first, second = node.process(10), node.process(11)
    register(first, "Head", "MC2_CTX", "old_head")
    register(first, "Head", "MC2_CTX", "head", replaced=True)
    register(first, "Tensor", "MC2_CTX", "body")
    register(first, "Head", 999, "lonely")
    register(first, "Tensor", 999, "refused", result=-1)
    register(second, "Tensor", 999, "elsewhere")
    second.add("adump.exception", 2, device=3, code=507015)
    summary = report(node)
    table = [(t["tensor_type"], t.get("head"), t.get("tensor"), t["complete"])
             for t in summary["adump"]["tensor_types"]]
    assert table == [("999", "lonely", None, False), ("999", None, "elsewhere", False),
                     ("MC2_CTX", "head", "body", True)]
    assert "only one of its two callbacks\n      head    lonely\n      tensor  missing\n" in \
        summary["text"]
    assert "1 x code 507015 on device 3 of node1" in summary["text"]


def test_gaps_are_stated(node, report):
    assert "No events were lost" in report(node)["text"]
    node.add("attach", 1, runtime="mpi", library="/lib/libmpi.so", probes=[], late=False,
             missing=["ErrorRing"])
    node.add("lost", 2, count=30, where="ring")
    node.add("lost", 3, count=12, where="ring")
    summary = report(node)
    assert summary["lost"] == 42
    assert "42 lost (ring: the ring buffer was full; raise --buffer-size)" in summary["text"]
    assert "/lib/libmpi.so: ErrorRing" in summary["text"]


def test_text_from_a_program_stays_text(node, report):
    evil = "\x1b[2J\r\u202e%s%n"
    node.process(10, 0, evil, evil).error(1, fatal=True, message=evil, function=evil, caller=evil,
                                          stack=stack(evil))
    summary = report(node)
    assert summary["jobs"][0]["first_failure"]["message"] == evil
    assert all(c == "\n" or c.isprintable() for c in summary["text"])


def test_an_unknown_type_is_counted_and_named(node, report):
    node.process(10, 3).add("new.kind", 1).add("new.kind", 2).add('"odd"', 3, failed=True, code=7)
    summary = report(node)
    assert (summary["totals"]["new.kind"], summary["totals"]['"odd"']) == (2, 1)
    assert "2 x new.kind" in summary["text"]
    assert '1 x "odd", rank 3: failed=true code=7' in summary["text"]


@pytest.mark.parametrize("status", ["hipErrorInvalidKernelFile", "hipErrorSharedObjectInitFailed"])
def test_every_refusal_of_hip_in_an_old_recording_is_a_failed_load(node, report, status):
    node.process(10).add("hsa.call", 1, function="hipModuleLoad", status=status,
                         reason="It is text.")
    summary = report(node)
    assert summary["hsa"]["failed_loads"] == 1 and "It is text." in summary["text"]


def test_stacks_are_merged_with_the_odd_rank_first(node, report, accelsnoop):
    hung_job(node, 512)
    summary = report(node)
    [job] = summary["jobs"]
    assert [(g["ranks"], g["function"], g["caller"]) for g in job["groups"]] == \
        [("2", "MPI_Recv", "solver.c:88"), ("0-1,3-511", "MPI_Allreduce", "solver.c:140")]
    assert ("    rank 2 in MPI_Recv from rank 3, tag 41, at solver.c:88\n"
            "    ranks 0-1,3-511 in MPI_Allreduce at solver.c:140\n") in summary["text"]
    assert "verdict" not in job and len(summary["text"].splitlines()) < SCREEN / 2
    everything = accelsnoop("report", "--all", node.dir).stdout
    for folded in ["poll3", "epoll_wait"]:
        assert folded in everything and folded not in summary["text"]


def test_a_long_error_stack_keeps_its_cause_and_a_warning_stands_beside_it(node, report):
    levels = "".join(f"\nlevel{n}(1): failed" for n in range(20))
    node.process(10, 0).init(1, 1).add("nccl.warning", 2, count=1, message="the link is down") \
        .error(3, fatal=True, message=f"I/O error, error stack:{levels}\nopen(9): quota exceeded",
               detail="ask your admin", file="/scratch/out").exit(4, 1)
    summary = report(node)
    assert "/scratch/out: quota exceeded" in summary["jobs"][0]["verdict"]["summary"]
    for fact in ["more lines (see --all)", "open(9): quota exceeded", "    ask your admin",
                 "Warning: Rank 0 ", "the link is down"]:
        assert fact in summary["text"]


def test_flames_and_timelines_name_crashes_and_exceptions(node, accelsnoop):
    frame = {"address": "0x1", "symbol": "solve", "language": "python", "file": "a.py", "line": 3}
    node.process(10, 0).add("python.exception", 1, exception="KeyError", stack=[frame]) \
        .add("process.crash", 2, signal=int(SIGSEGV), code="SEGV_MAPERR", stack=stack("main"))
    assert accelsnoop("export", "-f", "folded", "-o", "-", node.save()).stdout.splitlines() == \
        ["solver;main;process.crash:SIGSEGV 1", "solver;solve;python.exception:KeyError 1"]
    trace = json.loads(accelsnoop("export", "-f", "trace", "-o", "-", node.dir).stdout)
    assert {"process.crash: SIGSEGV", "python.exception: KeyError"} < \
        {event["name"] for event in trace["traceEvents"]}
