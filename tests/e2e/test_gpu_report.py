# SPDX-License-Identifier: BSD-2-Clause
"""What the report says of GPU code: of a real library, and of what is costly."""
import pytest

from harness.gpu import BLAS, check_library, library_loader, report_of
from harness.mpi import DEBIAN_LIBS
from harness.process import tool

ROCRAND = (DEBIAN_LIBS / "librocrand.so.1").resolve()


@pytest.mark.slow
def test_every_kernel_of_rocrand(record, accelsnoop, tmp_path):
    run = record("--", *library_loader(ROCRAND))
    count = check_library(run.events, ROCRAND, tmp_path)
    assert count > 50

    hsa = report_of(run.dir)["hsa"]
    [library] = hsa["libraries"]
    assert (library["library"], library["kernels"]) == (str(ROCRAND), count)
    assert hsa["load_ns"] == library["total_ns"] == sum(
        call["duration_ns"] for call in run.events.of("hsa.call")
        if call["function"].endswith(("_freeze", "_load_agent_code_object")))

    longest = max(run.events.of("hsa.kernel"), key=lambda kernel: len(kernel["name"]))
    assert longest["name"] in accelsnoop("resolve", run.dir, longest["descriptor"]).stdout


@pytest.mark.parametrize("second_gpu, repeats", [(1, 0), (0, 1)])
def test_one_load_for_each_gpu_is_no_repeat(trace_once, second_gpu, repeats):
    run = trace_once("file", BLAS, "freeze", "keep", "gpu", second_gpu, "file", BLAS, "freeze",
                     gpus="gfx900+gfx900")
    assert [load["gpu"]["index"] for load in run.events.of("hsa.load")] == [0, second_gpu]
    assert len(report_of(run.dir)["hsa"]["repeated_objects"]) == repeats


def test_scratch_and_agprs(trace_once, accelsnoop, build, tmp_path):
    built = build("hungry.o", "kernels/hungry.cl", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a",
                  "-nogpulib", "-O2", "-c", cc="clang-19")
    tool("ld.lld-19", "-shared", built, "-o", tmp_path / "hungry.co")
    run = trace_once("gpu", 1, "file", "hungry.co", "freeze", gpus="gfx900+gfx90a")
    table, accumulate = run.events.of("hsa.kernel")
    assert (accumulate["agprs"], "agprs" in table) == (16, False)
    assert table["scratch_bytes"] >= 8192 and not table["vgpr_spills"]
    assert "8.0 KiB of scratch" in accelsnoop("report", run.dir).stdout
    assert table["name"] not in accelsnoop("report", run.dir).stdout
    assert table["name"] in accelsnoop("report", "--all", run.dir).stdout


def test_object_that_was_missed_is_not_counted_again(trace_once):
    run = trace_once("memory", BLAS, "freeze", "keep", "memory", BLAS, "freeze",
                     options=["--max-object-size", "4K"])
    assert len(set(run.events.of("hsa.load").field("uri"))) == 2
    assert report_of(run.dir)["hsa"]["distinct_objects"] == 1
