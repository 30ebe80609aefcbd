# SPDX-License-Identifier: BSD-2-Clause
"""Faults that the simulated driver delivers to ROCr's real handlers."""
import os
import re
import signal
import sys

import pytest

from harness.builder import line_of
from harness.events import parse
from harness.gpu import BLAS, BUILT, DEBIAN, Trace, answers_in, plain, report_of, verdict_of
from harness.node import losses
from harness.paths import ACCELSNOOP, ROOT
from harness.process import tool

ABORTED = 128 + signal.SIGABRT
READY = ["file", BLAS, "freeze", "queue", "launch", "reverse", 3, "finish"]
# 4 MiB and 40 bytes past saxpy's y.
ADDRESS = 0x7e0000a00028
EXCEPTIONS = ["SIMKFD_EXCEPTIONS=1"]


def failing(how, detail=0):
    return ["fail", "saxpy", how, detail, "finish"]


def check_gpu(gpu, answers, index):
    answer = answers.of("gpu")[index]
    bus, device = divmod(answer["bdf"], 256)
    assert (gpu["index"], gpu["target"], gpu["node"]) == (index, answer["name"], answer["node"])
    assert gpu["pci_address"] == f"{answer['domain']:04x}:{bus:02x}:{device >> 3:02x}.{device & 7}"


def check_kernel(kernel, answers):
    launched = answers.one("failing")
    assert (kernel["name"], plain(kernel["descriptor"])) == ("saxpy", launched["descriptor"])
    assert (kernel["grid"], kernel["workgroup"]) == ([launched["grid"], 2, 1], [64, 1, 1])
    assert kernel["file"].endswith("blas.cl")
    assert 0 <= kernel["line"] - line_of("kernels/blas.cl", "kernel void saxpy") <= 1
    assert [(argument["type"], plain(argument["value"])) for argument in kernel["arguments"]] == [
        ("float", launched["a"]), ("float*", launched["x"]), ("float*", launched["y"])]


def needs(rocr, text):
    if text not in rocr.library.read_bytes():
        pytest.skip("this ROCr does not listen for that")


@pytest.mark.parametrize("env", [[], EXCEPTIONS], ids=["firmware", "driver"])
def test_memory_fault(trace, accelsnoop, env):
    other = BUILT / "blas-gfx90a.co"
    run = trace("gpu", 1, "file", other, "freeze", "queue", "launch", "reverse", 3, "finish",
                *failing("page", ADDRESS), gpus="gfx900+gfx90a", env=env, status=ABORTED)
    fault = run.events.one("hsa.fault")
    [(node, address)] = re.findall(r"fault by GPU node-(\d+) .* on address (\w+)", run.stderr)
    assert (fault["kind"], fault["address"], fault["gpu"]["node"]) == ("memory", address, int(node))
    assert fault["reason"] == "page not present"
    check_gpu(fault["gpu"], run.answers, 1)
    [kernel] = fault["in_flight"]
    check_kernel(kernel, run.answers)
    assert [kernel["name"] for kernel in fault["just_before"]] == ["reverse"] * 2

    nearest = fault["nearest_argument"]
    assert (nearest["kernel"], nearest["index"]) == ("saxpy", 2)
    assert nearest["distance"] == int(address, 16) - run.answers.one("failing")["y"]
    verdict = verdict_of(run.dir)
    assert verdict["kind"] == "gpu_fault"
    assert all(word in verdict["summary"] for word in (address, "saxpy", "in flight", "gfx90a"))
    # In the verdict, and in the event below it.
    assert accelsnoop("report", run.dir).stdout.count("in flight") == 2


def test_write_to_a_read_only_page_far_from_any_argument(trace_once):
    fault = trace_once(*READY, *failing("read-only", 0x1000), status=ABORTED).events.one(
        "hsa.fault")
    assert (fault["address"], fault["reason"]) == ("0x1000", "write to a read-only page")
    assert "nearest_argument" not in fault


def check_abort(run):
    fault = run.events.one("hsa.fault")
    [(queue, status)] = re.findall(r"Queue at (\w+) inactivated.*\n\t(\w+):", run.stderr)
    assert (fault["kind"], fault["status"]) == ("queue", status)
    [kernel] = fault["in_flight"]
    assert kernel["queue"] == queue
    check_kernel(kernel, run.answers)
    check_gpu(fault["gpu"], run.answers, 0)
    assert verdict_of(run.dir)["kind"] == "gpu_fault"


def test_queue_abort(trace):
    check_abort(trace("queue", "unqueue", *READY, *failing("queue", 0x20000000), status=ABORTED))


@pytest.mark.parametrize("bits", [0x2, 0x4, 0x8, 0x20, 0x40, 0x40000000, 0x80000000])
def test_status_of_each_abort(trace_once, bits):
    check_abort(trace_once(*READY, *failing("queue", bits), status=ABORTED))


@pytest.mark.parametrize("bits", [0x2, 0x8])
def test_queue_abort_that_the_driver_reports(trace, rocr, bits):
    needs(rocr, b"HW Exception by GPU")
    check_abort(trace("queue", "unqueue", *READY, *failing("wave", bits), env=EXCEPTIONS,
                      status=ABORTED))


def test_queue_abort_that_only_a_callback_hears_of(start_record):
    steps = ["file", BLAS, "freeze", "relayed", "keep", "file", BLAS, "freeze", "pause",
             *failing("queue", 0x40000000)]
    collector = start_record("--", *DEBIAN.driver(*steps))
    collector.wait_event("hsa.load", 2)
    run = Trace(collector.wait(signal.SIGUSR1))
    fault = run.events.one("hsa.fault", kind_="queue")
    assert run.answers.one("aborted")["status"] == 42
    assert fault["status"] == "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"
    check_kernel(fault["in_flight"][0], run.answers)
    assert not run.events.of("lost")


def test_queue_abort_whose_callback_exits_needs_no_probe_on_it(paused, start_record):
    program = paused(*DEBIAN.driver("pause", "file", BLAS, "freeze", "watched",
                                    *failing("queue", 0x40000000)))
    run = start_record("-p", program.pid)
    with run.stopped():
        program.wait(3)
    assert run.wait().events.one("hsa.fault", kind_="queue") and not losses(run, "probe")


def test_queue_abort_before_the_callback_has_a_probe_is_admitted(paused, start_record):
    program = paused(*DEBIAN.driver("pause", "file", BLAS, "freeze", "relayed",
                                    *failing("queue", 0x40000000)))
    run = start_record("-p", program.pid)
    with run.stopped():
        program.wait(signal.SIGUSR1)
    assert not run.wait().events.of("hsa.fault")
    assert "GPU fault may be missing" in losses(run, "probe")


def test_reset(trace, rocr):
    needs(rocr, b"HW Exception by GPU")
    run = trace(*READY, *failing("reset"), status=ABORTED)
    fault = run.events.one("hsa.fault", kind_="hardware")
    assert "GPU Hang" in run.stderr and "hang" in fault["reason"]
    check_gpu(fault["gpu"], run.answers, 0)
    check_kernel(fault["in_flight"][0], run.answers)


@pytest.mark.parametrize("how, detail", [("page", ADDRESS), ("queue", 0x20000000)])
def test_fault_of_a_process_that_was_attached_late(rocr, spawn, start_record, how, detail):
    program = spawn(*rocr.driver(*READY, "pause", *failing(how, detail)))
    program.wait_output("paused")
    collector = start_record("-p", program.pid)
    collector.wait_event("hsa.load", existing=True)
    program.wait(-signal.SIGABRT)
    run = Trace(collector.wait(), program)
    fault = run.events.one("hsa.fault")
    check_kernel(fault["in_flight"][0], run.answers)
    check_gpu(fault["gpu"], run.answers, 0)


def test_fault_while_the_collector_is_stopped(start_record):
    collector = start_record("--", *DEBIAN.driver("pause", *READY, *failing("page", ADDRESS)))
    with collector.stopped():
        collector.send()
        collector.wait_while_running(lambda: "Assertion" in collector.stderr, "the abort")
    run = Trace(collector.wait(ABORTED))
    check_kernel(run.events.one("hsa.fault")["in_flight"][0], run.answers)


def test_healthy_program_has_no_fault(trace):
    run = trace(*READY, "launch", "saxpy", 2000, "finish", "status", 0x1008, "status", 41,
                "unqueue", env=EXCEPTIONS)
    assert not run.events.of("hsa.fault") and not run.events.of("lost")


HANGING = [*READY, "fail", "saxpy", "hang", 0]


def killed(start_record, *steps):
    """Returns the run, and the stack of the main thread when it was told to end."""
    collector = start_record("--", *DEBIAN.driver(*steps, "pause"))
    collector.wait_output("paused")
    pid = collector.wait_event("hsa.load")[0]["pid"]
    os.kill(pid, signal.SIGTERM)
    run = Trace(collector.wait(128 + signal.SIGTERM))
    return run, run.events.one("process.stack", trigger="kill", tid=pid)


def test_kill_names_the_kernels_that_wait(start_record):
    run, main = killed(start_record, *HANGING, "launch", "reverse", 20)
    check_kernel(main["in_flight"][0], run.answers)
    assert [kernel["name"] for kernel in main["in_flight"]] == ["saxpy"] + ["reverse"] * 15
    assert main["further_packets"] == 5


def test_unreadable_arguments_are_left_out(start_record):
    _, main = killed(start_record, *HANGING, "sealed", "spill")
    assert "value" not in main["in_flight"][1]["arguments"][0]
    assert "arguments" in main["in_flight_missing"]


def test_unreadable_queue_is_admitted(start_record):
    run, main = killed(start_record, *READY, "seal")
    assert (main["in_flight"], "could not be read" in main["in_flight_missing"]) == ([], True)
    assert not report_of(run.dir)["complete"]


def test_stacks_names_the_kernel_that_hangs(rocr, root, spawn, accelsnoop):
    program = spawn(*rocr.driver(*HANGING, "launch", "reverse", 1, "pause"))
    program.wait_output("paused")
    events = parse(accelsnoop("stacks", "--json", "-p", program.pid).stdout_bytes)
    first, second = events.one("process.stack", tid=program.pid)["in_flight"]
    check_kernel(first, answers_in(program.stdout))
    assert second["name"] == "reverse"
    assert "saxpy" in accelsnoop("stacks", "-p", program.pid).stdout
    program.wait()


@pytest.mark.slow
def test_the_check_for_owners_of_a_gpu(root):
    output = tool(sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider",
                  ROOT / "tests/e2e/check_gpu.py",
                  env={"ROCM": "simulated", "ACCELSNOOP": ACCELSNOOP, "ACCELSNOOP_FIXTURES": BUILT})
    assert "2 passed" in output
