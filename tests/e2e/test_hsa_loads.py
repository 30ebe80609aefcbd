# SPDX-License-Identifier: BSD-2-Clause
"""Every way in for a code object gives the right events, stored object and jitdump."""
import os
import shutil
import urllib.parse

import pytest

from harness.builder import line_of
from harness.gpu import BLAS, BUILT, DEBIAN, FILL, Trace, answers_in, code_object, symbols_in
from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP, FIXTURES
from harness.process import tool, wait_until

SEEN = ["freeze", "describe"]
SMALL_RING = ["--buffer-size", "256K"]


def trace_running(spawn, start_record, command):
    """Attaches at the command's `pause`."""
    program = spawn(*command)
    program.wait_output("paused")
    collector = start_record("-p", program.pid)
    collector.wait_event("hsa.load", existing=True)
    program.wait()
    return Trace(collector.wait(), program)


def embedded_in_file(folder, offset):
    path = folder / "archive"
    path.write_bytes(b"\xff" * offset + BLAS.read_bytes() + FILL.read_bytes())
    return ["slice", path, offset, BLAS.stat().st_size]


def test_the_kernels_differ_in_what_is_compared():
    kernels = code_object(BLAS).kernels
    assert kernels["reverse"]["lds_bytes"] and kernels["spill"]["vgpr_spills"]
    assert kernels["spill"]["scratch_bytes"]
    assert code_object(BLAS).functions.keys() - kernels.keys() == {"clamp_to_unit"}


@pytest.mark.parametrize("way", ["file", "memory", "mapped", "freed", "deserialize"])
def test_way_in(trace, way):
    run = trace(way, BLAS, *SEEN, "destroy")
    [load] = run.check_loads(BLAS)
    [call] = [c for c in run.events.of("hsa.call") if "_load_" in c["function"]]
    assert not load["existing"]
    assert load["duration_ns"] == call["duration_ns"]
    assert "main" in symbols_in(load["stack"])
    assert load["caller"].startswith("load.c:")

    unload = run.events.one("hsa.unload", cause="destroy")
    assert (unload["uri"], unload["base"]) == (load["uri"], load["base"])


@pytest.mark.parametrize("offset", [100, 8192])
def test_slice_of_a_file(trace, tmp_path, offset):
    [load] = trace(*embedded_in_file(tmp_path, offset), *SEEN).check_loads(BLAS)
    assert f"#offset={offset}&" in load["uri"]


def test_the_runtimes_own_load(trace, rocr, tmp_path):
    run = trace("image", "describe")
    path, _, fragment = run.answers.one("object")["uri"].removeprefix("file://").partition("#")
    assert os.path.samefile(path, rocr.library)
    place = {key: int(value, 0) for key, value in urllib.parse.parse_qsl(fragment)}
    embedded = tmp_path / "embedded.co"
    embedded.write_bytes(rocr.library.read_bytes()[place["offset"]:][:place["size"]])
    run.check_loads(embedded)


def test_several_objects_in_one_executable(trace):
    run = trace("memory", BLAS, "freed", FILL, *SEEN, "destroy")
    loads = run.check_loads(BLAS, FILL)
    assert sorted(run.events.of("hsa.unload").field("base")) == sorted(loads.field("base"))


def test_one_object_on_two_gpus(trace):
    run = trace("memory", BLAS, "gpu", 1, "file", BLAS, *SEEN, gpus="gfx900+gfx900")
    assert run.check_loads(BLAS, BLAS).field("agent") == [
        hex(gpu["agent"]) for gpu in run.answers.of("gpu")]


def test_two_gpus_of_different_targets(trace):
    other = BUILT / "blas-gfx90a.co"
    run = trace("file", BLAS, "freeze", "keep", "gpu", 1, "file", other, *SEEN,
                gpus="gfx900+gfx90a")
    assert run.check_loads(BLAS, other).field("target") == run.answers.of("gpu").field("name")


def test_loads_from_several_threads(trace):
    run = trace("threads", BLAS, 12, "describe")
    loads = run.check_loads(*[BLAS] * 12)
    frozen = run.answers.of("call", function="hsa_executable_freeze")
    assert {(load["tid"], load["executable"]) for load in loads} == {
        (call["tid"], hex(call["args.executable"])) for call in frozen}


def test_address_reused_after_an_unload(trace):
    other = BUILT / "blas-v3.co"
    run = trace(*["file", BLAS, *SEEN, "destroy", "file", other, *SEEN, "destroy"] * 2)
    bases = run.check_loads(BLAS, other, BLAS, other).field("base")
    assert len(set(bases)) < len(bases)
    assert [e["type"] for e in run.events if e["type"] in ("hsa.load", "hsa.unload")] == [
        "hsa.load", "hsa.unload"] * 4


def test_buffer_reused_for_another_object(trace, tmp_path):
    """The two have the same size and, being freed in turn, the same URI."""
    changed = tmp_path / "changed.co"
    changed.write_bytes(BLAS.read_bytes().replace(b"blas.cl", b"BLAS.cl"))
    run = trace(*["freed", BLAS, *SEEN, "destroy", "freed", changed, *SEEN, "destroy"] * 2)
    uris = run.check_loads(BLAS, changed, BLAS, changed).field("uri")
    assert set(uris[::2]) & set(uris[1::2])


def test_executable_that_is_never_frozen(trace):
    run = trace("memory", FILL, "destroy", "memory", BLAS, *SEEN, "keep", "memory", FILL)
    run.check_loads(BLAS)
    assert run.events.one("hsa.unload")["cause"] == "exit"


@pytest.mark.parametrize("way", ["file", "memory", "mapped", "freed", "deserialize"])
@pytest.mark.parametrize("end", ["exit", "shutdown"])
def test_process_that_ends_at_once(trace, way, end):
    run = trace(way, BLAS, *SEEN, end)
    [load] = run.check_loads(BLAS)
    assert "main" in symbols_in(load["stack"])
    assert run.events.one("hsa.unload")["base"] == load["base"]


def test_file_that_is_deleted_before_freezing(rocr, start_record, tmp_path):
    path = shutil.copy(BLAS, tmp_path)
    collector = start_record(*rocr.options, "--", *rocr.driver("file", path, "pause", *SEEN))
    collector.wait_output("paused")
    os.unlink(path)
    Trace(collector.wait()).check_loads(BLAS)


@pytest.fixture
def large(tmp_path):
    """Beside SMALL_RING it is large, so no probe sends its bytes."""
    tool(FIXTURES / "kernels/many.sh", tmp_path / "large.co", 100, 10240)
    return tmp_path / "large.co"


def test_large_file_that_is_deleted_before_its_process_ends_at_once(start_record, large, tmp_path):
    path = shutil.copy(large, tmp_path / "deleted.co")
    collector = start_record(*SMALL_RING, "--",
                             *DEBIAN.driver("file", path, "pause", *SEEN, "exit"))
    collector.wait_event("hsa.call", function="hsa_executable_load_agent_code_object")
    os.unlink(path)
    Trace(collector.wait()).check_loads(large)


@pytest.mark.parametrize("way", ["freed", "deserialize"])
def test_large_buffer_of_a_process_that_ends_at_once(record, large, way):
    """The call gives up on a collector that has not finished in 30 ms, so that run is repeated."""
    def unhurried():
        run = Trace(record(*SMALL_RING, "--",
                           *DEBIAN.driver("clock", way, large, "clock", *SEEN, "exit")))
        began, ended = run.answers.of("clock").field("ns")
        return run if ended - began < 30e6 else None
    wait_until(unhurried, "a load that did not wait in vain").check_loads(large)


@pytest.mark.parametrize("ring", ["256K", "8M"])
def test_large_buffer_while_the_collector_is_stopped(start_record, large, ring):
    """The probe sends what fits in the ring. Otherwise the runtime's own copy has to do."""
    collector = start_record("--buffer-size", ring, "--",
                             *DEBIAN.driver("pause", "freed", large, *SEEN, "pause"))
    with collector.stopped():
        collector.send()
        collector.wait_output("paused", 2)
    collector.wait_event("hsa.load")
    run = Trace(collector.wait())
    (run.check_loads if ring == "8M" else run.check_loaded_image)(large)


@pytest.mark.parametrize("name", [b"two words 100%25 #offset=8&size=1?.co", "größe.co".encode(),
                                  b'\xff\xfe"\\\n\x1b[2J.co', b"/".join([b"\xe9" * 200] * 4)],
                         ids=["reserved", "utf-8", "any-bytes", "long"])
def test_path_of_any_bytes(trace, tmp_path, name):
    path = bytes(tmp_path) + b"/" + name
    os.makedirs(os.path.dirname(path), exist_ok=True)
    shutil.copy(bytes(BLAS), path)
    run = trace("file", path, *SEEN)
    [load] = run.check_loads(BLAS)
    assert urllib.parse.unquote_to_bytes(load["uri"]) == b"file://" + path
    assert "\x1b" not in run.stderr


@pytest.mark.parametrize("version", [3, 4, 5, 6])
def test_code_object_version(trace, version):
    """What the runtime makes of a version is its own affair; the recording has to agree."""
    path = BLAS if version == 4 else BUILT / f"blas-v{version}.co"
    run = trace("file", path, *SEEN)
    if run.answers.of("object"):
        assert run.check_loads(path).field("code_object_version") == [version]
    else:
        assert version == 6
        call = run.events.one("hsa.call", function="hsa_executable_load_agent_code_object")
        assert "version 6" in call["reason"]


def test_target_id(trace_once):
    assert trace_once("file", BUILT / "blas-v3.co", "freeze").events.one("hsa.load")[
        "target_id"] == "gfx900:xnack-"


def test_object_without_symbol_table_or_lines(trace_once):
    stripped = BUILT / "blas-stripped.co"
    assert not code_object(stripped).lines
    trace_once("file", stripped, *SEEN).check_loads(stripped)


def test_caller_of_a_load(trace_once):
    lines = [line_of("hsa/load.c", f"status = hsa_executable_{call}(")
             for call in ("load_agent_code_object", "freeze")]
    load = trace_once("file", BLAS, "freeze").events.one("hsa.load")
    assert load["caller"] in [f"load.c:{line}" for line in lines]


def test_existing_objects(rocr, spawn, start_record, tmp_path):
    before = ["file", BLAS, "memory", FILL, "freeze", "keep", "deserialize", FILL, "freeze", "keep",
              *embedded_in_file(tmp_path, 100), "freeze"]
    run = trace_running(spawn, start_record,
                        rocr.driver(*before, "pause", "keep", "memory", BLAS, *SEEN))
    loads = run.check_loads(BLAS, FILL, FILL, BLAS, BLAS)
    assert loads.field("existing") == [True] * 4 + [False]


def test_existing_object_is_unloaded(rocr, spawn, start_record):
    run = trace_running(spawn, start_record, rocr.driver("file", BLAS, *SEEN, "pause", "destroy"))
    [load] = run.check_loads(BLAS)
    assert run.events.one("hsa.unload", cause="destroy")["base"] == load["base"]


def test_existing_object_whose_buffer_is_gone(rocr, spawn, start_record):
    run = trace_running(spawn, start_record, rocr.driver("freed", BLAS, *SEEN, "pause"))
    run.check_loaded_image(BLAS)


def test_attaching_between_load_and_freeze(rocr, spawn, start_record):
    steps = ["file", FILL, "freeze", "keep", "memory", BLAS, "pause", *SEEN]
    run = trace_running(spawn, start_record, rocr.driver(*steps))
    assert run.check_loads(FILL, BLAS).field("existing") == [True, False]


def test_existing_objects_of_every_process(spawn, start_record, pid_namespace):
    programs = [spawn(*DEBIAN.driver("memory", path, *SEEN, "pause"), namespace=pid_namespace)
                for path in (BLAS, FILL)]
    for program in programs:
        program.wait_output("paused")
    collector = start_record("-a", namespace=pid_namespace)
    collector.wait_event("hsa.load", 2, existing=True)
    run = Trace(collector.stop())
    run.answers = answers_in("".join(program.stdout for program in programs))
    run.check_loads(BLAS, FILL)


def test_ranks_share_one_stored_object(record):
    """Each rank prints to a file of its own, because the launcher would mix their lines."""
    rank = ["sh", "-c", '"$@" > rank$OMPI_COMM_WORLD_RANK', "sh",
            *DEBIAN.driver("memory", BLAS, *SEEN)]
    run = Trace(record("--", *OPENMPI.launch(4, *rank), env=OPENMPI.env))
    run.answers = answers_in("".join((run.dir.parent / f"rank{n}").read_text() for n in range(4)))
    assert run.check_loads(*[BLAS] * 4).field("rank") == [0, 1, 2, 3]


@pytest.mark.parametrize("way", ["file", "memory"])
def test_object_past_the_size_limit(trace, way):
    assert FILL.stat().st_size < 8192 < BLAS.stat().st_size
    run = trace(way, BLAS, way, FILL, *SEEN, options=["-q", "--max-object-size", "8K"])
    large, small = (run.events.one("hsa.load", base=hex(answer["base"]), uri=answer["uri"])
                    for answer in run.answers.of("object"))
    assert "object" not in large
    assert "--max-object-size" in run.stderr
    assert list((run.dir / "objects").iterdir()) == [run.dir / small["object"]]


@pytest.fixture(scope="module")
def huge(scratch):
    path = scratch / "huge.co"
    tool(FIXTURES / "kernels/many.sh", path, 20000, 10240)
    yield path
    code_object.cache_clear()
    path.unlink()


@pytest.mark.parametrize("way", ["file", "freed"])
def test_200_mb_object_of_20000_kernels(start_record, huge, way):
    """On a busy machine, a freed one may be known only from what the runtime keeps."""
    collector = start_record("-q", "--", *DEBIAN.driver(way, huge, *SEEN, "pause"))
    collector.wait_output("paused")
    collector.wait_event("hsa.kernel", 20000)
    with open(f"/proc/{collector.pid}/status") as status:
        [peak_kib] = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
    run = Trace(collector.wait())
    if way == "file":
        run.check_loads(huge)
    else:
        run.check_loaded_image(huge)
    # AddressSanitizer keeps freed memory aside.
    if "libasan" not in tool("readelf", "-d", ACCELSNOOP):
        assert peak_kib * 1024 < 2 * huge.stat().st_size
    shutil.rmtree(collector.dir)
