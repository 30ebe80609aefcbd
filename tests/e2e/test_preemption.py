# SPDX-License-Identifier: BSD-2-Clause
"""A program can sleep or be preempted, and another thread then runs it on the same CPU."""
import ctypes
import re
import struct

import pytest

from harness.emitter import made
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
    # The other tracepoints keep theirs, as the kernel lets only one thread into them on a CPU.
    if not sharing:
        pytest.skip("this kernel shows no per-CPU stacks (x86-64 has them from Linux 6.13)")
    assert [name for kind, name in sharing
            if kind == PROGRAM_KPROBE or name in ("on_exec", "on_exit")] in ([], ["on_do_exit"])


def test_threads_that_come_and_go_together(record, emitter):
    run = record("-q", "--stacks", "none", "--lib", emitter.library, "--", "sh", "-c",
                 'for i in $(seq 16); do "$0" burst=20 crowd=20 & done; wait', emitter.program)
    assert len(run.events.of("adump.register")) == made(run) == 640
    assert len(run.events.of("process.exit")) == 16 and not run.events.of("lost")


@pytest.mark.parametrize("skipped", ["on_ex(ec|it)", "on_ex(ec|it)|exec_[12]|exit_[1-6]"])
def test_a_spare_takes_over(start_record, emitter, build, cleanup, skipped):
    """Each exec and exit is handled once, also if only the last spare is left."""
    detacher = build("detacher.so", "-shared", "-fPIC", "-D_GNU_SOURCE", "collector/detacher.c",
                     "-lbpf")
    steps = ["pause", "emit=1001", "exec=/usr/bin/env", "PMI_RANK=5", emitter.program, "emit=1002",
             "exec=/usr/bin/env", "PMI_RANK=6", emitter.program, "emit=1003", "exit=3"]
    run = start_record("--", *emitter(*steps),
                       env={"LD_PRELOAD": detacher, "DETACH": skipped})
    with run.stopped():
        names = [name for _, name, _ in machine_code(run.pid, cleanup)]
        attached = "".join(descriptor_details(run.pid)).count("sched_process_exit")
    if "spare_exit_1" not in names:
        pytest.skip("this kernel does not preempt tracepoints, so no spares are loaded")
    assert attached == (1 if "exit_" in skipped else 7)
    run.send()
    events = run.wait(3).events
    assert events.of("adump.register").field("rank") == [None, 5, 6]
    assert events.one("process.exit", exit_code=3)["stack"] and not events.of("lost")
