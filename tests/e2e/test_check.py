# SPDX-License-Identifier: BSD-2-Clause
"""`check`, against what binutils and the libraries' own tools say."""
import os
import re
import shutil

import pytest

from harness.mpi import MPICH
from harness.paths import ACCELSNOOP
from harness.process import tool

ENTRIES = {"openmpi": "ompi_errhandler_invoke", "mpich": "MPIR_Err_return_comm"}


def address_in(report, name):
    [line] = [line for line in report.splitlines() if name in line.split()]
    return int(re.findall(r"0x\w+", line)[0], 16)


def function_starts(library):
    frames = tool("readelf", "--debug-dump=frames", library)
    return {int(start, 16) for start in re.findall(r" FDE .* pc=(\w+)\.\.", frames)}


def test_product_version_and_probes(mpi, accelsnoop):
    report = accelsnoop("check", mpi.library).stdout
    assert f"{mpi.product} {mpi.version}" in report

    entry = ENTRIES[mpi.family]
    symbols = tool("nm", "-D", mpi.library) + tool("nm", mpi.library)
    address = re.findall(rf"^(\w+) [Tt] {entry}$", symbols, re.M)[0]
    assert address_in(report, entry) == int(address, 16)


def test_hidden_functions_are_found_at_the_start_of_a_function(root, accelsnoop):
    report = accelsnoop("check", MPICH.library).stdout
    starts = function_starts(MPICH.library)
    for name in ["MPIO_Err_return_file", "MPIR_Err_Uninitialized", "MPIR_Handle_fatal_error"]:
        assert address_in(report, name) in starts
        assert re.search(rf"scan +{name}$", report, re.M)


def test_an_address_inside_a_function_is_refused(root, accelsnoop):
    name = "MPIO_Err_return_file"
    start = address_in(accelsnoop("check", MPICH.library).stdout, name)
    assert "by hand" in accelsnoop("check", "--locate", f"{name}={start:#x}", MPICH.library).stdout
    run = accelsnoop("check", "--locate", f"{name}={start + 1:#x}", MPICH.library, status=None)
    assert "by hand" not in run.stdout and name in run.stdout + run.stderr


def test_what_cannot_be_found_is_named_and_not_guessed(root, accelsnoop, record, tmp_path):
    """A derivative that has changed the text by which a hidden function is found."""
    original = MPICH.library.read_bytes()
    copy = tmp_path / "libmpich.so.12"
    copy.write_bytes(original.replace(b" MPI routine", b" mpi ROUTINE"))
    assert copy.read_bytes() != original
    assert re.search(r"MPIR_Err_Uninitialized.*missing|missing.*MPIR_Err_Uninitialized",
                     accelsnoop("check", copy, status=None).stdout)
    attach = record("--lib", copy, "--", "true").events.one("attach", library=str(copy))
    assert attach["missing"] == ["MPIR_Err_Uninitialized"]


def test_without_arguments_it_covers_the_kernel_and_the_installed_libraries(root, accelsnoop):
    report = accelsnoop("check").stdout
    assert all(word in report for word in [os.uname().release, "BTF", "Open MPI", "MPICH"])


def test_it_needs_no_root(root, spawn, emitter, tmp_path):
    binary = shutil.copy(ACCELSNOOP, tmp_path)
    run = spawn(binary, "check", emitter.library, user="daemon", group="daemon").wait()
    assert "adump" in run.stdout and "AdumpRegHeadProcess" in run.stdout


@pytest.mark.parametrize("name", ["/bin/true", "/etc/passwd", "/nonexistent", "/tmp", "/dev/null"])
def test_an_unusable_library_fails_and_the_others_are_still_shown(accelsnoop, emitter, name):
    run = accelsnoop("check", name, emitter.library, status=1)
    assert name in run.stdout + run.stderr and "AdumpRegHeadProcess" in run.stdout


def test_the_breakpoints_of_another_collector_are_not_taken_for_code(accelsnoop, start_record,
                                                                     emitter, tmp_path):
    """The kernel writes them into every private, read-only mapping of a probed file."""
    copy = shutil.copy(MPICH.library, tmp_path)
    alone = accelsnoop("check", copy).stdout
    other = start_record("--lib", copy, "--", *emitter("pause"))
    assert accelsnoop("check", copy).stdout == alone
    other.wait()
