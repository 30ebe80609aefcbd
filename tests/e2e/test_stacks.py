# SPDX-License-Identifier: BSD-2-Clause
"""Stacks of a process that is already dead. libgcc gives the addresses, and addr2line the rest."""
import re
import shutil
from pathlib import Path

import pytest

from harness.builder import line_of
from harness.mpi import MPICH
from harness.process import tool
from harness.stacks import build_stacks, by_build_id, own_frames, split_debug

CALLER = f"stacks.cc:{line_of('collector/stacks.cc', 'if (emit(')}"


@pytest.fixture
def original(build, emitter):
    return build_stacks(build, emitter)


def addr2line(program, address):
    """The function, file and line of the call before an address, inlined calls first."""
    lines = tool("llvm-addr2line", "-Cfie", program, hex(address - 1)).splitlines()
    places = [re.match(r"(.*):(\d+)", place).groups() for place in lines[1::2]]
    return [(name, file, int(line)) for name, (file, line) in zip(lines[0::2], places)]


def short(function):
    """Without a linkage name, tools differ in how much of the scope they give."""
    return function.split("(")[0].split("::")[-1]


def check_stack(run, program, with_debug):
    event = run.events.one("adump.register")
    truth = [line.split() for line in run.stdout.splitlines()]
    physical = [frame for frame in event["stack"] if not frame.get("inlined")]
    assert physical[0]["symbol"].startswith("Adx::AdumpRegHeadProcess(")
    assert physical[1]["symbol"].startswith("mesh::Cell<long>::refine")
    assert [(f["address"], Path(f["module"]).resolve()) for f in physical[2:]] == [
        (address, Path(module).resolve()) for address, _, module in truth]
    assert event["caller"] == CALLER and not event.get("stack_truncated")

    relocated = "DYN" in tool("readelf", "-h", program)
    base = int(truth[0][1], 16) * relocated
    for frame in own_frames(run.events, program):
        if frame.get("inlined") or frame["symbol"] == "_start":
            continue
        same = [f for f in event["stack"] if f["address"] == frame["address"]]
        expected = addr2line(with_debug, int(frame["address"], 16) - base)
        assert [(short(f["symbol"]), Path(f["file"]).resolve(), f["line"]) for f in same] == [
            (short(name), Path(file).resolve(), line) for name, file, line in expected]
    assert [short(f["symbol"]) for f in event["stack"] if f.get("inlined")][:2] == [
        "split", "balance"]
    return base


@pytest.mark.parametrize("cc, flags", [
    ("g++", []),
    ("g++", ["-no-pie", "-gdwarf-4", "-gz", "-fcf-protection"]),
    ("g++", ["-flto"]),
    ("clang++", ["-fuse-ld=lld"]),
], ids=["gcc", "gcc-fixed-dwarf4-compressed", "gcc-lto", "clang-lld"])
def test_frames_agree_with_libgcc_and_addr2line(record, build, emitter, cc, flags):
    program = build_stacks(build, emitter, *flags, cc=cc)
    run = record("--", program)
    base = check_stack(run, program, program)
    [main] = [frame for frame in own_frames(run.events, program) if frame["symbol"] == "main"]
    [start] = re.findall(r"^(\w+) T main$", tool("nm", program), re.M)
    assert int(str(main["offset"]), 0) == int(main["address"], 16) - base - int(start, 16)


def test_a_stripped_library_has_module_and_offset_and_no_guessed_name(record, original):
    run = record("--", original)
    stack = run.events.one("adump.register")["stack"]
    inner, outer = [frame for frame in stack if frame["module"].endswith("librelay.so")]
    [base] = {line.split()[1] for line in run.stdout.splitlines() if "librelay" in line}
    assert "symbol" not in inner and "line" not in inner and outer["symbol"] == "relay"
    assert int(str(inner["offset"]), 0) == int(inner["address"], 16) - int(base, 16)


def test_every_run_is_symbolised_wherever_it_was_loaded(record, original):
    run = record("--", "sh", "-c", 'for i in $(seq 20); do "$0"; done', original)
    events = run.events.of("adump.register")
    assert events.field("caller") == [CALLER] * 20


@pytest.mark.parametrize("option, pattern", [
    ("--strip-debug", r"mesh::Cell<long>::refine.*\+0x\w+"),
    ("--strip-all", r"stacks\+0x\w+"),
], ids=["symbols", "nothing"])
def test_the_caller_without_debug_information(record, original, tmp_path, option, pattern):
    tool("strip", option, original, "-o", tmp_path / "stacks")
    run = record("--", tmp_path / "stacks")
    assert re.fullmatch(pattern, run.events.one("adump.register")["caller"])
    assert len(own_frames(run.events, tmp_path / "stacks")) == 4


@pytest.mark.parametrize("place, link, option", [
    ("bin/stacks.debug", True, False),
    ("bin/.debug/stacks.debug", True, False),
    ("symbols/stacks.debug", True, True),
    ("symbols/{id}", False, True),
])
def test_separate_debug_files(record, original, tmp_path, place, link, option):
    program = tmp_path / "bin/stacks"
    split_debug(original, program, tmp_path / place.format(id=by_build_id(original)), link)
    options = ["--symbol-path", "bin", "--symbol-path", "symbols"] * option
    check_stack(record(*options, "--", program), program, original)


def test_a_debug_file_in_the_systems_folder(mount, record, original, tmp_path):
    program = tmp_path / "stacks"
    folder = mount(Path("/usr/lib/debug"), "-t", "tmpfs", "-o", "mode=755", "none")
    split_debug(original, program, folder / by_build_id(original), link=False)
    check_stack(record("--", program), program, original)


def test_debug_information_shared_by_dwz(record, original, tmp_path):
    program, twin = (shutil.copy(original, tmp_path / name) for name in ("stacks", "twin"))
    tool("dwz", "-m", tmp_path / "common.debug", program, twin)
    assert ".gnu_debugaltlink" in tool("readelf", "-SW", program)
    check_stack(record("--", program), program, original)


def test_the_debug_file_of_another_build_is_not_used(record, build, emitter, original, tmp_path):
    program, debug_file = tmp_path / "stacks", tmp_path / "stacks.debug"
    split_debug(original, program, debug_file, link=True)
    tool("objcopy", "--only-keep-debug", build_stacks(build, emitter, "-flto"), debug_file)
    frames = own_frames(record("--", program).events, program)
    assert frames and not any("line" in frame or "symbol" in frame for frame in frames)


def test_a_module_without_debug_information_is_looked_at_once(record, original, tmp_path):
    """strace counts the searches for its debug file, over many processes and addresses."""
    split_debug(original, tmp_path / "stacks", tmp_path / "absent.debug", link=True)
    (tmp_path / "absent.debug").unlink()

    def searches(runs):
        log = tmp_path / "opens"
        run = record("--", "sh", "-c", f'for i in $(seq {runs}); do "$0"; done', "./stacks",
                     wrapper=["strace", "-f", "--seccomp-bpf", "-e", "openat2", "-o", log],
                     env={"ASAN_OPTIONS": "detect_leaks=0"})
        callers = run.events.of("adump.register").field("caller")
        assert len(callers) == runs and all(name.startswith("stacks+0x") for name in callers)
        return log.read_text().count("absent.debug")
    assert searches(1) == searches(20) > 0


def test_a_stack_beyond_the_limit_is_marked(record, emitter):
    run = record("--", *emitter("deep=40", "deep=400"))
    whole, cut = run.events.of("adump.register")
    assert "main" in [f.get("symbol") for f in whole["stack"]] and "stack_truncated" not in whole
    assert cut["stack_truncated"] and len(cut["stack"]) > 40
    assert record("--stack-size", "8K", "--", *emitter("deep=40")).events.one(
        "adump.register", stack_truncated=True)


@pytest.mark.parametrize("choice, with_stack", [
    ("none", set()),
    ("default", {"process.exit", "mpi.error"}),
    ("all", {"process.exit", "mpi.init", "mpi.error"}),
])
def test_stacks_option(record, build, choice, with_stack):
    command = MPICH.launch(1, MPICH.compile(build, "mpi/lifecycle.c"), "bad_send")
    run = record("--stacks", choice, "--", *command, env=MPICH.env, status=None)
    assert run.events.one("mpi.error", function="MPI_Send", class_="MPI_ERR_RANK")
    assert {event["type"] for event in run.events if "stack" in event} == with_stack
