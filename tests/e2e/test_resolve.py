# SPDX-License-Identifier: BSD-2-Clause
"""`accelsnoop resolve` on real recordings."""
import json
import shutil

import pytest

from harness.gpu import BLAS, DEBIAN, FILL, Trace, code_object, plain
from harness.process import tool

SCALE = "_ZN4blas5scaleIfEEvPT_S1_"


@pytest.fixture
def loaded(trace_once):
    return trace_once("file", BLAS, "memory", FILL, "freeze", "describe")


def inside(run, symbol, path=BLAS, index=0):
    """An address well inside a function, with its offset and its line."""
    code = code_object(path)
    function = code.functions[symbol]
    known = [address for address in function.instructions if address in code.lines]
    address = known[len(known) // 2]
    return (hex(run.answers.of("object")[index]["delta"] + address),
            hex(address - function.address), "%s:%d" % code.lines[address])


@pytest.mark.parametrize("symbol", ["saxpy", SCALE, "clamp_to_unit"])
def test_code_address(loaded, accelsnoop, symbol):
    address, offset, line = inside(loaded, symbol)
    output = accelsnoop("resolve", loaded.dir, address).stdout
    name = code_object(BLAS).functions[symbol].name
    for part in str(loaded.pid), str(BLAS), f"{name}+{offset}", line:
        assert part in output


def test_json(loaded, accelsnoop):
    address, offset, line = inside(loaded, "saxpy")
    found = json.loads(accelsnoop("resolve", "--json", loaded.dir, address).stdout)
    assert (found["address"], found["pid"], found["uri"]) == (address, loaded.pid, BLAS.as_uri())
    assert (found["name"], hex(found["offset"])) == ("saxpy", offset)
    assert f"{found['file']}:{found['line']}".endswith(line)


def test_descriptor_address(loaded, accelsnoop):
    descriptor = loaded.answers.one("kernel", symbol="reverse.kd")["descriptor"]
    output = accelsnoop("resolve", loaded.dir, hex(descriptor)).stdout
    assert "reverse" in output and "descriptor" in output and "saxpy" not in output


def test_address_in_an_object_but_in_no_function(loaded, accelsnoop):
    output = accelsnoop("resolve", loaded.dir, hex(loaded.answers.of("object")[0]["base"])).stdout
    assert str(BLAS) in output
    assert not any(name in output for name in code_object(BLAS).kernels)


def test_address_that_no_load_held(loaded, accelsnoop):
    last = max(loaded.answers.of("object"), key=lambda answer: answer["base"])
    beyond = hex(last["base"] + last["size"])
    done = accelsnoop("resolve", loaded.dir, beyond, inside(loaded, "spill")[0], status=1)
    assert beyond in done.stdout + done.stderr
    assert "spill" in done.stdout


def test_addresses_as_people_type_them(loaded, accelsnoop):
    address = inside(loaded, "saxpy")[0]
    expected = accelsnoop("resolve", loaded.dir, address).stdout
    for spelling in address.upper(), address[2:], f"0x{int(address, 16):016x}", f"{address},":
        assert accelsnoop("resolve", loaded.dir, spelling).stdout == expected
    assert "daxpy" in accelsnoop("resolve", loaded.dir, "daxpy", status=2).stderr
    assert "0x1g" in accelsnoop("resolve", loaded.dir, "0x1g", status=2).stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fault_log_on_standard_input(loaded, accelsnoop, tmp_path, newline):
    pc, _, line = inside(loaded, "fill", FILL, 1)
    descriptor = loaded.answers.one("kernel", symbol="spill.kd")["descriptor"]
    log = tmp_path / "fault.log"
    log.write_text(newline.join([
        "Memory access fault by GPU node-1 (Agent handle: 0x55d0c0ffee00) on address "
        "0x7f0000001000. Reason: Page not present or supervisor privilege.",
        "",
        "grid=[256, 1, 1], workgroup=[64, 1, 1], private_seg_size=0, "
        f"kernel_obj={descriptor:#x}, kernarg_address=0x7f0000400000, completion_signal=0x0",
        f"wave_0: pc={pc} (stopped, reason: MEMORY_VIOLATION)"]))
    with log.open() as stdin:
        output = accelsnoop("resolve", loaded.dir, stdin=stdin).stdout
    assert "spill" in output and line in output and "saxpy" not in output


def test_log_with_no_known_address(loaded, accelsnoop, tmp_path):
    (tmp_path / "fault.log").write_text("Memory access fault on address 0x7f0000001000.\n")
    with (tmp_path / "fault.log").open() as stdin:
        done = accelsnoop("resolve", loaded.dir, stdin=stdin, status=1)
    assert done.stdout + done.stderr


def test_address_that_several_loads_held(trace_once, accelsnoop, tmp_path):
    renamed = tmp_path / "renamed.co"
    renamed.write_bytes(BLAS.read_bytes().replace(b"saxpy", b"daxpy"))
    run = trace_once(*[step for path in (BLAS, BLAS, renamed)
                       for step in ("file", path, "freeze", "describe", "destroy")])
    address = inside(run, "saxpy", index=1)[0]
    assert address == inside(run, "daxpy", renamed, 2)[0]

    output = accelsnoop("resolve", run.dir, address).stdout
    assert output.index("saxpy") < output.index("daxpy")
    for load in run.events.of("hsa.load")[1:]:
        assert load["time"][11:23] in output


def test_pid_option(record, accelsnoop):
    """Without address randomisation, two processes load at the same address."""
    command = ["setarch", "-R", *DEBIAN.driver("file", BLAS, "freeze", "describe")]
    run = Trace(record("--", "sh", "-c", '"$@"; "$@"', "sh", *command))
    first, second = (str(pid) for pid in run.answers.of("object").field("pid"))
    address = inside(run, "saxpy")[0]
    assert accelsnoop("resolve", run.dir, address).stdout.count("saxpy") == 2
    output = accelsnoop("resolve", run.dir, "--pid", second, address).stdout
    assert output.count("saxpy") == 1 and second in output
    accelsnoop("resolve", run.dir, "--pid", int(first) + int(second), address, status=1)


def test_moved_recording_whose_original_is_gone(trace_once, accelsnoop, tmp_path):
    original = shutil.copy(BLAS, tmp_path / "gone.co")
    run = trace_once("file", original, "freeze", "describe")
    original.unlink()
    moved = shutil.copytree(run.dir, tmp_path / "moved elsewhere")
    shutil.rmtree(run.dir / "objects")
    address, _, line = inside(run, "saxpy")
    assert line in accelsnoop("resolve", moved, address).stdout
    assert "saxpy" in accelsnoop("resolve", run.dir, address).stdout


def test_folder_that_is_no_recording(accelsnoop, tmp_path):
    assert str(tmp_path) in accelsnoop("resolve", tmp_path, "0x1000", status=1).stderr


def test_bare_addresses_on_standard_input(loaded, accelsnoop, tmp_path):
    (tmp_path / "pcs").write_text(f"{inside(loaded, 'saxpy')[0][2:]}\r\n\r\n"
                                  f"pc {inside(loaded, 'spill')[0][2:].upper()}, 12")
    with (tmp_path / "pcs").open() as stdin:
        output = accelsnoop("resolve", loaded.dir, stdin=stdin).stdout
    assert "kernel saxpy+" in output and "kernel spill+" in output


@pytest.mark.parametrize("pattern, symbol", [("saxpy", "saxpy"), ("blas::scale<float>", SCALE),
                                             (SCALE, SCALE), ("f?l*", "fill")])
def test_kernel_by_name(loaded, accelsnoop, pattern, symbol):
    found = json.loads(accelsnoop("resolve", "--json", loaded.dir, pattern).stdout)
    answer = loaded.answers.one("kernel", symbol=f"{symbol}.kd")
    assert (plain(found["descriptor"]), found["offset"]) == (answer["descriptor"], 0)
    assert found["file"].endswith(".cl") and "unloaded" in found


def test_inlined_calls_are_those_of_llvm_symbolizer(trace_once, accelsnoop, build, tmp_path):
    built = build("inlined.o", "kernels/inlined.cl", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx900",
                  "-nogpulib", "-c", cc="clang")
    path = tmp_path / "inlined.co"
    tool("ld.lld", "-shared", built, "-o", path)
    run = trace_once("file", path, "freeze", "describe")
    offsets = code_object(path).functions["norms"].instructions
    addresses = [hex(run.answers.one("object")["delta"] + offset) for offset in offsets]

    expected = [[(frame["FunctionName"], frame["FileName"], frame["Line"])
                 for frame in answer["Symbol"]] for answer in json.loads(
        tool("llvm-symbolizer", "--output-style=JSON", "--obj", path, *map(hex, offsets)))]
    found = [[(frame["symbol"], frame["file"], frame.get("line", 0))
              for frame in json.loads(line)["frames"]] for line in
             accelsnoop("resolve", "--json", run.dir, *addresses).stdout.splitlines()]
    assert found == expected

    deepest = max(expected, key=len)
    assert len(deepest) == 3
    text = accelsnoop("resolve", run.dir, addresses[expected.index(deepest)]).stdout.splitlines()
    assert text[0].endswith("%s:%d" % deepest[-1][1:])
    assert [line.split()[-3] for line in text[1:4]] == [name for name, _, _ in deepest]
