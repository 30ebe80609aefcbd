# SPDX-License-Identifier: BSD-2-Clause
"""A probe can sleep or be preempted, and another thread then runs it on the same CPU."""
import ctypes
import re
import struct

import pytest

from harness.emitter import accounted, made
from harness.node import losses
from harness.resources import bpf_objects, descriptor_details

PROGRAM_KPROBE = 2  # which uprobes are too
# add %gs:this_cpu_off, %r9
TO_CPU_STACK = re.compile(rb"\x49\xb9.{8}\x65\x4c\x03\x0c\x25", re.S)


def machine_code(pid, cleanup):
    """The type, name and compiled code of each of the process's BPF programs."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    for number in [number for kind, number in bpf_objects(pid) if kind == "prog"]:
        program = cleanup.enter_context(open(libbpf.bpf_prog_get_fd_by_id(number), "rb"))
        code, info = ctypes.create_string_buffer(1 << 20), ctypes.create_string_buffer(80)
        struct.pack_into("16xI4xQ", info, 0, len(code), ctypes.addressof(code))
        assert not libbpf.bpf_obj_get_info_by_fd(program.fileno(), info,
                                                 ctypes.byref(ctypes.c_uint(len(info))))
        kind, size, name = struct.unpack("I12xI44x16s", info)
        yield kind, name.rstrip(b"\0").decode(), code.raw[:size]


def test_no_probe_has_one_stack_for_each_cpu(start_record, cleanup):
    run = start_record("--", "cat")
    with run.stopped():
        sharing = [(kind, name) for kind, name, code in machine_code(run.pid, cleanup)
                   if TO_CPU_STACK.search(code)]
    run.wait()
    # The tracepoints keep theirs, as the kernel lets only one thread into them on a CPU.
    if not sharing:
        pytest.skip("this kernel shows no per-CPU stacks (x86-64 has them from Linux 6.13)")
    assert [name for kind, name in sharing if kind == PROGRAM_KPROBE] in ([], ["on_do_exit"])


def test_threads_that_come_and_go_together(start_record, spawn, emitter):
    """Every call is recorded, unless the kernel has skipped a fork and that is admitted."""
    shell = spawn("sh", "-c", 'read x; for i in $(seq 16); do "$0" burst=20 crowd=20 & done; '
                  "wait; echo over; read x", emitter.program)
    run = start_record("-q", "--stacks", "none", "--lib", emitter.library, "-p", shell.pid)
    shell.send()
    shell.wait_output("over")
    with run.stopped():
        details = "".join(descriptor_details(run.pid))
    skipped = sum(map(int, re.findall(r"^recursion_misses:\s+(\d+)", details, re.M)))
    said = re.findall(r"hid (\d+) forks or exits", losses(run.stop(), "process"))
    assert sum(map(int, said)) >= skipped
    assert said or accounted(run.events) == made(shell)
