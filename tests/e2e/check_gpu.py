# SPDX-License-Identifier: BSD-2-Clause
"""
`make check-gpu`: a load and a memory fault on this machine's own GPU, held to what the runtime
says of them. With ROCM=simulated it runs on the simulated driver, which is how it is tested.
"""
import os
import re
from pathlib import Path

import pytest

from harness.gpu import BUILT, DEBIAN, SONAME, Trace, answers_in, plain
from harness.paths import FIXTURES
from harness.process import tool

ROCM = os.environ.get("ROCM", "")


def driver(*steps):
    if ROCM == "simulated":
        return DEBIAN.driver(*steps)
    if not Path("/dev/kfd").exists():
        pytest.fail("this machine has no /dev/kfd, and so no AMD GPU that can be used", False)
    return ["env", *([f"LD_LIBRARY_PATH={ROCM}/lib"] if ROCM else []), BUILT / "hsa-driver", *steps]


@pytest.fixture
def run(record):
    library = Path(ROCM, "lib", SONAME)
    known = ["--lib", library] if library.exists() else []
    return lambda *steps: Trace(record(*known, "--", *driver(*steps), status=None))


@pytest.fixture
def kernels(tmp_path):
    """The tests' kernels, built for the first GPU by ROCm's own compiler if there is one."""
    target = answers_in(tool(*driver())).of("gpu")[0]["name"]
    own = Path(ROCM, "llvm/bin")
    clang, lld = (own / "clang", own / "ld.lld") if own.exists() else ("clang-19", "ld.lld-19")
    tool(clang, "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-cl-std=CL2.0",
         "-mcode-object-version=5", "-O2", "-g", "-w", "-c", FIXTURES / "kernels/blas.cl",
         "-o", tmp_path / "blas.o")
    tool(lld, "-shared", tmp_path / "blas.o", "-o", tmp_path / "blas.co")
    return tmp_path / "blas.co"


def test_load(run, kernels):
    done = run("memory", kernels, "freeze", "describe")
    answer = done.answers.one("object")
    load = done.events.one("hsa.load", base=hex(answer["base"]))
    assert (load["uri"], load["size"]) == (answer["uri"], answer["size"])
    assert (done.dir / load["object"]).read_bytes() == kernels.read_bytes()
    assert {(f"{kernel['symbol']}.kd", plain(kernel["descriptor"]))
            for kernel in done.events.of("hsa.kernel", base=load["base"])} == {
        (kernel["symbol"], kernel["descriptor"]) for kernel in done.answers.of("kernel")}
    gpu = done.answers.of("gpu")[0]
    assert (load["gpu"]["target"], load["gpu"]["node"]) == (gpu["name"], gpu["node"])
    assert load["gpu"]["pci_address"].startswith(f"{gpu['domain']:04x}:{gpu['bdf'] >> 8 & 255:02x}")


def test_memory_fault(run, kernels):
    done = run("file", kernels, "freeze", "queue", "fail", "saxpy", "page", 0x7e0000000000,
               "finish")
    [(node, address)] = re.findall(r"fault by GPU node-(\d+) .* on address (0x[0-9a-f]+)",
                                   done.stderr)
    fault, launched = done.events.one("hsa.fault"), done.answers.one("failing")
    assert (fault["address"], fault["gpu"]["node"]) == (address, int(node))
    [kernel] = fault["in_flight"]
    assert (kernel["name"], plain(kernel["descriptor"])) == ("saxpy", launched["descriptor"])
    assert plain(fault["nearest_argument"]["value"]) in (launched["x"], launched["y"])
