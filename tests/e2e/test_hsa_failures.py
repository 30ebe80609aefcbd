# SPDX-License-Identifier: BSD-2-Clause
"""Loads that fail say why, and a corrupt code object harms nothing."""
import random
import re
import struct
import zlib

import pytest

from harness import jitdump
from harness.builder import line_of
from harness.gpu import BLAS, BUILT, FILL, code_object, plain, symbols_in
from harness.paths import FIXTURES
from harness.process import tool

LOAD = "hsa_executable_load_agent_code_object"
# Offsets in an ELF header.
E_FLAGS, E_SHSTRNDX = 0x30, 0x3e


def failed_load(run):
    call = run.events.one("hsa.call", function=LOAD)
    assert plain(call["status"]) == run.answers.one("call", function=LOAD)["status"] != 0
    assert "main" in symbols_in(call["stack"])
    assert call["caller"] == f"load.c:{line_of('hsa/load.c', f'status = {LOAD}(')}"
    assert call["reason"] in run.stderr
    assert not run.events.of("hsa.load")
    return call


def patched(folder, offset, replacement):
    data = bytearray(BLAS.read_bytes())
    data[offset:offset + len(replacement)] = replacement
    path = folder / f"patched-{offset}.co"
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("way", ["file", "freed"])
@pytest.mark.parametrize("name, words", [
    ("blas-gfx90a.co", ["gfx90a", "gfx900"]),
    ("blas-gfx1030.co", ["gfx1030", "gfx900"]),
    ("blas-xnack.co", [r"xnack\+"]),
    ("blas.o", ["link"]),
    ("blas.bundle", ["bundle"]),
])
def test_reason(trace, way, name, words):
    reason = failed_load(trace(way, BUILT / name, "exit"))["reason"]
    assert all(re.search(word, reason) for word in words), reason


def test_targets_of_object_and_gpu(trace):
    run = trace("gpu", 1, "file", BLAS, gpus="gfx900+gfx90a")
    call = failed_load(run)
    assert (call["uri"], call["target"]) == (BLAS.as_uri(), "gfx900")
    assert call["gpu_target"].partition(":")[0] == run.answers.of("gpu")[1]["name"]


def test_version_from_the_future(trace, tmp_path):
    assert "version 11" in failed_load(trace("file", patched(tmp_path, 8, b"\x09")))["reason"]


def test_compressed_bundle(trace, tmp_path):
    bundle = (BUILT / "blas.bundle").read_bytes()
    path = tmp_path / "compressed"
    path.write_bytes(struct.pack("<4sHHIQ", b"CCOB", 1, 0, len(bundle), 0) + zlib.compress(bundle))
    assert "bundle" in failed_load(trace("memory", path))["reason"]


def test_not_an_elf_file(trace, tmp_path):
    path = tmp_path / "source.cl"
    path.write_text("kernel void nothing() {}\n" * 10)
    assert "not an ELF" in failed_load(trace("file", path))["reason"]


def test_host_program_as_a_code_object(trace):
    call = failed_load(trace("file", BUILT / "adump-host"))
    assert re.search("GPU", call["reason"]) and "target" not in call


def test_good_load_after_a_failed_one(trace):
    run = trace("memory", BUILT / "blas-gfx90a.co", "memory", FILL, "freeze", "describe")
    run.check_loads(FILL)


def test_corrupt_metadata_gives_a_warning(trace_once, tmp_path):
    """The runtime does not read the metadata, and so loads the object."""
    metadata = code_object(BLAS).sections[".note"]["Offset"] + 20
    path = patched(tmp_path, metadata, b"\xdd\xff\xff\xff\xff" * 8)
    run = trace_once("file", path, "freeze", "describe", options=["-q"])
    assert path.name in run.stderr
    kernels = run.events.of("hsa.kernel")
    assert {plain(kernel["descriptor"]) for kernel in kernels} == set(
        run.answers.of("kernel").field("descriptor"))
    assert kernels.field("vgpr_spills") == [None] * 4


def test_corrupt_line_table_keeps_the_code(trace_once, tmp_path):
    path = patched(tmp_path, code_object(BLAS).sections[".debug_line"]["Offset"], b"\xfe" * 64)
    run = trace_once("file", path, "freeze")
    assert {record.name: bytes(record.code) for record in jitdump.read(run.dir, run.pid)} == {
        function.name: function.code for function in code_object(BLAS).functions.values()}


def test_random_damage_to_what_the_runtime_ignores(trace_once, tmp_path):
    generator = random.Random(1)
    parts = [(section["Offset"] + 20, section["Offset"] + section["Size"])
             for name, section in code_object(BLAS).sections.items()
             if name in (".note", ".debug_line", ".debug_info", ".debug_abbrev")]
    steps = []
    for number in range(100):
        data = bytearray(BLAS.read_bytes())
        for _ in range(generator.randint(1, 30)):
            data[generator.randrange(*generator.choice(parts))] = generator.randrange(256)
        (tmp_path / f"{number}.co").write_bytes(data)
        steps += ["memory", f"{number}.co", "freeze", "destroy"]

    run = trace_once(*steps, options=["-q"])
    assert run.events.of("hsa.load").field("kernels") == [4] * 100
    assert len(jitdump.read(run.dir, run.pid)) == 100 * len(code_object(BLAS).functions)


@pytest.mark.parametrize("size", [1, 63, 64, 2000])
def test_truncated_object(trace_once, tmp_path, size):
    """The runtime itself may crash on one."""
    run = trace_once("slice", BLAS, 0, size, "freeze", status=None)
    assert run.events[-1]["type"] == "end"
    assert not run.events.of("hsa.kernel")
    for answer in run.answers.of("call", function=LOAD):
        assert plain(run.events.one("hsa.call", function=LOAD)["status"]) == answer["status"]


def test_gpu_of_a_failed_load_is_named(trace):
    run = trace("gpu", 1, "file", BLAS, gpus="gfx900+gfx90a")
    assert "GPU 1 (gfx90a at 0001:02:00.0)" in failed_load(run)["reason"]


def test_override_is_named_as_the_cause(trace):
    run = trace("file", BLAS, env=["HSA_OVERRIDE_GFX_VERSION=9.0.6"])
    if not run.answers.one("call", function=LOAD)["status"]:
        pytest.skip("this ROCr still loads code for the real GPU")
    call = failed_load(run)
    assert run.answers.one("gpu")["name"] == call["gpu"]["target"] == "gfx906"
    assert call["gpu"].get("true_target", "gfx900") == "gfx900"
    assert re.search("HSA_OVERRIDE_GFX_VERSION=9.0.6 .* Unset", call["reason"])


def test_version_6_is_too_new_only_for_a_runtime_that_refuses_it(trace, tmp_path):
    whole = BUILT / "blas-v6.co"
    data = bytearray(whole.read_bytes())
    data[E_SHSTRNDX:E_SHSTRNDX + 2] = b"\xf0\x00"
    (tmp_path / "damaged.co").write_bytes(data)
    run = trace("file", "damaged.co", "destroy", "file", whole)
    damaged, intact = run.events.of("hsa.call", function=LOAD)
    assert ("too new" in damaged["reason"]) == ("reason" in intact)


@pytest.mark.parametrize("machine, target", [(0x5f, "gfx9-4-generic"), (0x58, "gfx1153")])
def test_recent_targets(trace_once, tmp_path, machine, target):
    call = failed_load(trace_once("file", patched(tmp_path, E_FLAGS, bytes([machine]))))
    assert call["target"] == target


@pytest.mark.parametrize("kernels", [1, 200])
def test_target_that_only_the_metadata_names(trace_once, tmp_path, kernels):
    """With many kernels, it lies far behind the header."""
    path = tmp_path / "next.co"
    tool(FIXTURES / "kernels/many.sh", path, kernels, 256)
    data = bytearray(path.read_bytes().replace(b"--gfx900", b"--gfxabc"))
    data[E_FLAGS] = 0xee
    path.write_bytes(data)
    assert failed_load(trace_once("file", path))["target"] == "gfxabc"


def test_bundle_of_spirv(trace_once, tmp_path):
    entry = b"hip-spirv64-amd-amdhsa--amdgcnspirv"
    header = struct.pack("<24s4Q", b"__CLANG_OFFLOAD_BUNDLE__", 1, 4096, 0, len(entry))
    (tmp_path / "spirv").write_bytes(header + entry + bytes(4096))
    assert "(of amdgcnspirv)" in failed_load(trace_once("file", "spirv"))["reason"]
