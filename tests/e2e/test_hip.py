# SPDX-License-Identifier: BSD-2-Clause
"""Each HIP build, over its own ROCr and the simulated driver."""
import os
import re
import signal

import pytest

from harness import jitdump
from harness.builder import line_of
from harness.gpu import (BUILT, DEBIAN, SONAME, Rocr, answers_in, code_object, folders_with, plain,
                         report_of, symbols_in, verdict_of)
from harness.process import tool

WAYS = pytest.mark.parametrize("way", ["file", "memory"])


@pytest.fixture(params=[pytest.param(None, id="debian-hip")] + [
    pytest.param(libs, id=name, marks=pytest.mark.matrix)
    for name, libs in folders_with("libamdhip64.so")])
def libs(request):
    return request.param


@pytest.fixture
def hip(libs, build):
    """hip(PROGRAM, ARG...) is what `record` needs to run that fixture on this HIP."""
    def arguments(name, *args, **setting):
        flags, rocr = ["-lamdhip64"], DEBIAN
        if libs:
            headers = libs.parents[libs.name != "lib"] / "include"
            flags = [libs / "libamdhip64.so", "-I", headers,
                     "-Wl,--allow-shlib-undefined"]
            rocr = Rocr(libs / SONAME, libs)
        program = build(name, f"hsa/{name}.c", "-D__HIP_PLATFORM_AMD__", *flags)
        known = ["--lib", libs / "libamdhip64.so"] if libs else []
        return [*rocr.options, *known, "--", *rocr.command(program, *args, **setting)]
    return arguments


@pytest.fixture
def hip_driver(hip):
    return lambda way, name: hip("hip-driver", way, BUILT / name, "saxpy")


@WAYS
@pytest.mark.parametrize("name", ["blas-gfx900.co", "blas.bundle"])
def test_module_is_traced(record, hip_driver, way, name):
    run = record(*hip_driver(way, name))
    assert answers_in(run.stdout).field("status") == ["hipSuccess"] * 4

    code = code_object(BUILT / "blas-gfx900.co")
    saxpy = run.events.one("hsa.kernel", name="saxpy")
    load = run.events.one("hsa.load", base=saxpy["base"])
    assert (run.dir / load["object"]).read_bytes() == code.bytes
    assert load["caller"].startswith("hip-driver.c:")
    assert "main" in symbols_in(load["stack"])
    assert run.events.one("hsa.unload", base=load["base"])["cause"] == "destroy"

    [dumped] = [r for r in jitdump.read(run.dir, load["pid"]) if r.name == "saxpy"]
    assert hex(dumped.address) == saxpy["address"]
    assert bytes(dumped.code) == code.functions["saxpy"].code


@WAYS
def test_bundle_with_no_binary_for_the_gpu(record, accelsnoop, hip_driver, way):
    run = record(*hip_driver(way, "foreign.bundle"), status=None)
    # HIP 5 aborts rather than return its answer, and so does HIP 6.3 for a file.
    [answer] = re.findall(r"hipError\w+", run.stdout) or ["hipErrorNoBinaryForGpu"]
    assert run.status == (1 if answer in run.stdout else 128 + signal.SIGABRT)
    listed = tool("clang-offload-bundler-14", "-list", "-type=o", f"-inputs={BUILT}/foreign.bundle")
    held = [entry.rpartition("--")[2] for entry in listed.split() if entry.startswith("hip")]

    refusal = run.events.one("hsa.call", status=answer)
    assert sorted(refusal["targets"]) == sorted(held) == ["gfx1030", "gfx90a"]
    assert all(target in refusal["reason"] for target in held)
    assert refusal["caller"].startswith("hip-driver.c:")
    assert "1 failed load" in accelsnoop("report", run.dir).stdout


def test_bare_object_for_another_gpu(record, hip_driver):
    run = record(*hip_driver("file", "blas-gfx90a.co"), status=1)
    [refusal] = [call for call in run.events.of("hsa.call") if "reason" in call]
    assert "gfx90a" in refusal["reason"]


def test_fat_binary_with_no_binary_for_the_gpu(record, build):
    program = build("fat-binary", "hsa/fat-binary.c", "-lamdhip64")
    run = record("--", "env", f"LD_PRELOAD={BUILT}/libsimkfd.so", program, BUILT / "foreign.bundle",
                 status=128 + signal.SIGABRT)
    refusal = run.events.one("hsa.call", status="hipErrorNoBinaryForGpu")
    assert sorted(refusal["targets"]) == ["gfx1030", "gfx90a"]
    assert refusal["function"] == "hipGetDeviceCount"


def check_wrong_gpu(run):
    refusal = run.events.of("hsa.call", load_failed=True)[0]
    assert sorted(refusal["targets"]) == ["gfx1030", "gfx90a"]
    assert refusal["gpu"]["target"] == "gfx900"
    verdict = verdict_of(run.dir)
    assert verdict["kind"] == "gpu_code"
    assert all(word in verdict["summary"] for word in ("gfx1030", "gfx90a", "GPU 0 (gfx900"))


def test_program_that_is_built_for_other_gpus(record, hip):
    """HIP 5 aborts, HIP 6 fails the launch, and HIP 7.2 crashes in it."""
    run = record(*hip("hip-launch", BUILT / "foreign.bundle", 1), status=None)
    assert run.status
    check_wrong_gpu(run)
    for answer in answers_in(run.stdout).of("hip"):
        assert "gfx90a" in run.events.one("hip.error", status=answer["status"])["reason"]


@pytest.mark.parametrize("function", ["hipModuleLoadFatBinary", "hipLibraryLoadData",
                                      "hipLibraryLoadFromFile"])
def test_newer_ways_to_load(record, hip_driver, libs, function):
    if not libs or function not in tool("nm", "-D", libs / "libamdhip64.so"):
        pytest.skip("this HIP lacks that function")
    check_wrong_gpu(record(*hip_driver(function, "foreign.bundle"), status=None))


def test_override_that_hides_the_right_gpu(record, hip):
    run = record(*hip("hip-launch", BUILT / "blas.bundle", 1,
                      env=["HSA_OVERRIDE_GFX_VERSION=9.0.6"]), status=None)
    assert run.events.of("hsa.call", load_failed=True), run.stderr
    summary = verdict_of(run.dir)["summary"]
    assert "HSA_OVERRIDE_GFX_VERSION=9.0.6" in summary and "Unset" in summary


@pytest.mark.parametrize("how, detail, kind", [("page", 0, "memory"),
                                               ("queue", 0x20000000, "queue")])
def test_fault_names_the_kernel(record, hip, how, detail, kind):
    run = record(*hip("hip-launch", BUILT / "blas.bundle", 1, how, detail), status=None)
    fault, buffers = run.events.one("hsa.fault", kind_=kind), answers_in(run.stdout).one("buffers")
    [kernel] = fault["in_flight"]
    assert (kernel["name"], kernel["grid"]) == ("saxpy", [77 * 64, 1, 1])
    assert [plain(argument["value"]) for argument in kernel["arguments"]] == [
        "2.5", buffers["x"], buffers["y"]]
    assert verdict_of(run.dir)["kind"] == "gpu_fault"


def test_stall_names_the_kernel_that_hangs(start_record, accelsnoop, hip):
    run = start_record("--stall", "1", *hip("hip-launch", BUILT / "blas.bundle", 2, "hang", 0))
    pid = run.wait_event("job.stall")[0]["pid"]
    [main] = run.wait_event("process.stack", trigger="stall", tid=pid)
    assert [kernel["name"] for kernel in main["in_flight"]] == ["saxpy"] * 2
    os.kill(pid, signal.SIGKILL)
    assert "saxpy" in accelsnoop("report", run.wait(None).dir).stdout


def test_healthy_launches_give_no_error(record, hip):
    run = record(*hip("hip-launch", BUILT / "blas.bundle", 1000))
    assert not [event for event in run.events
                if event["type"] in ("hip.error", "hsa.fault", "lost") or event.get("failed")]


def test_errors_have_hips_own_names(record, hip):
    run = record("-q", "--stacks", "none", *hip("hip-errors", 0, 220, 1))
    *named, described = run.events.of("hip.error")
    answers = answers_in(run.stdout)[1:]
    assert len(named) == len(answers)
    for error, answer in zip(named, answers):
        if answer["status"] != "hipErrorUnknown":
            assert error["status"] == answer["status"]
    assert described["function"] == "hipGetErrorString" and "memory" in described["reason"]


def test_storm_of_errors_is_counted(record, hip):
    run = record("-q", *hip("hip-errors", 101, 101, 20000))
    errors = run.events.of("hip.error", status="hipErrorInvalidDevice")
    assert errors.total() == 20000 and len(errors) < 100
    assert errors[0]["caller"] == f"hip-errors.c:{line_of('hsa/hip-errors.c', '= hipGetErrorName')}"
    assert not any("verdict" in job for job in report_of(run.dir)["jobs"])
