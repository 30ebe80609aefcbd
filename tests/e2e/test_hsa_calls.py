# SPDX-License-Identifier: BSD-2-Clause
"""The calls of the HSA loader, and how its hidden functions are found."""
import re

import pytest

from harness.builder import line_of
from harness.gpu import BLAS, DEBIAN, FILL, LOADER, Trace, answers_in, plain, symbols_in
from harness.process import tool

LOADED = ["file", BLAS, "freeze", "describe"]


def true_locations(rocr):
    return {answer["name"]: answer["address"]
            for answer in answers_in(tool(*rocr.driver())).of("location")}


def check_lines(output):
    """The lines of `check` that name a probe, by that name."""
    return {line.split()[-1]: line for line in output.splitlines() if re.match(r"\s+0x", line)}


def is_entry(shown, address):
    """A probe goes behind an endbr64."""
    return int(shown, 16) - address in (0, 4)


def test_attach_names_every_probe(trace, rocr):
    run = trace()
    attach = run.events.one("attach", runtime="hsa", library=str(rocr.library.resolve()))
    assert set(run.answers.of("location").field("name")) <= set(attach["probes"])
    assert (attach["missing"], attach["late"]) == ([], False)


def test_loader_extension_calls(trace):
    run = trace(*LOADED, "clock", "query", "clock")
    calls = run.check_calls()
    assert len({call["function"] for call in calls}) == 6

    infos = [call for call in calls if call["function"].endswith("get_info")]
    assert all(call["args"]["attribute"].startswith("HSA_VEN_AMD_LOADER_") for call in infos)
    assert infos[1]["out"]["value"] == "HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_KIND_AGENT"


def test_nested_calls_lie_within_their_callers(trace):
    run = trace(*LOADED, "clock", "query", "clock")
    *_, info, objects, executables = run.timed_calls()
    spans = [(call["mono_ns"] - call["duration_ns"], call["mono_ns"])
             for call in (executables, objects, info)]
    start, end = run.answers.of("clock").field("ns")
    moments = [start, *(span[0] for span in spans), *(span[1] for span in reversed(spans)), end]
    assert moments == sorted(set(moments))


def test_segment_descriptors(trace):
    run = trace(*LOADED, "keep", "memory", FILL, "freeze", "query")
    counting, filling = run.events.of("hsa.call", function=LOADER + "query_segment_descriptors")
    assert "segment_descriptors" not in counting["out"]

    expected = [{key: value for key, value in answer.items() if key not in ("type", "pid", "tid")}
                for answer in run.answers.of("segment")]
    assert len(expected) == 2
    assert [{key: plain(value) for key, value in descriptor.items()}
            for descriptor in filling["out"]["segment_descriptors"]] == expected


def test_reader_create_load_freeze_and_destroy_calls(trace):
    ways = [["file", BLAS], ["slice", BLAS, 0, BLAS.stat().st_size], ["freed", BLAS],
            ["deserialize", BLAS]]
    steps = [step for way in ways for step in (*way, "freeze", "destroy")]
    calls = trace("clock", *steps, "clock").check_calls()
    assert len({call["function"] for call in calls}) == 10


def test_failed_calls_have_a_reason_and_a_stack(trace):
    calls = trace(*LOADED, "clock", "misquery", "clock").check_calls()
    assert len(calls) == 5
    for call in calls:
        assert call["reason"]
        assert {"query_badly", "main"} <= set(symbols_in(call["stack"]))
    line = line_of("hsa/query.c", "status = LOADER(query_host_address)")
    assert calls[0]["caller"] == f"query.c:{line}"


@pytest.mark.parametrize("mode, on_success, on_failure",
                         [("default", False, True), ("all", True, True), ("none", False, False)])
def test_stacks_option(trace_once, mode, on_success, on_failure):
    run = trace_once(*LOADED, "query", "misquery", options=["--stacks", mode])
    good, bad = run.events.of("hsa.call", function=LOADER + "query_executable")
    assert ("stack" in good, "stack" in bad) == (on_success, on_failure)
    assert ("stack" in run.events.one("hsa.load")) == on_failure


def test_stack_of_a_nested_call_crosses_the_pending_return_probes(trace):
    run = trace(*LOADED, "clock", "query", "clock", options=["--stacks", "all"])
    *_, info, _, _ = run.timed_calls()
    ours = ["query_object", "query_objects", "query_first_executable", "query", "main"]
    assert [symbol for symbol in symbols_in(info["stack"]) if symbol in ours] == ours


def test_every_call_of_every_thread_is_recorded(trace):
    run = trace(*LOADED, "calls", 2000, 4)
    calls = run.events.of("hsa.call", function=LOADER + "query_executable")
    threads = calls.field("tid")
    assert [threads.count(tid) for tid in set(threads)] == [2000] * 4
    owner = hex(run.answers.one("object")["executable"])
    assert {call["out"]["executable"] for call in calls} == {owner}


def test_other_runtimes_only(trace_once):
    run = trace_once(*LOADED, options=["-e", "mpi,adump"])
    assert run.answers.of("object")
    assert not [kind for kind in run.events.field("type") if kind.startswith("hsa.")]
    assert not list(run.dir.glob("jit-*"))


def test_table_fetched_before_attaching(rocr, spawn, start_record):
    program = spawn(*rocr.driver(*LOADED, "pause", "clock", "query", "clock"))
    program.wait_output("paused")
    collector = start_record("-p", program.pid)
    program.wait()
    assert Trace(collector.wait(), program).check_calls()


def test_library_that_is_first_seen_when_mapped(rocr, start_record, tmp_path):
    copy = rocr.stripped_into(tmp_path)
    steps = ["pause", *LOADED, "clock", "query", "clock"]
    collector = start_record("--", "sh", "-c", " ".join(map(str, copy.driver(*steps))))
    collector.wait_event("attach", library=str(copy.library), late=True, missing=[])
    run = Trace(collector.wait())
    assert run.check_calls()
    run.check_loads(BLAS)


def test_library_in_the_search_path_is_known_from_the_start(record, tmp_path):
    copy = DEBIAN.stripped_into(tmp_path)
    run = Trace(record("--", *copy.driver(*LOADED), env={"LD_LIBRARY_PATH": tmp_path}))
    assert not run.events.one("attach", library=str(copy.library))["late"]
    run.check_loads(BLAS)


def test_check_finds_the_true_addresses(rocr, accelsnoop):
    lines = check_lines(accelsnoop("check", rocr.library).stdout)
    named = "hsa_ven_amd_loader_query_executable" in tool("readelf", "-sW", rocr.library)
    for name, address in true_locations(rocr).items():
        assert is_entry(lines[name].split()[0], address)
        assert re.search("symbol" if named else "scan|relocation|debug file", lines[name])


def test_debug_file_comes_before_the_scan(rocr, accelsnoop, tmp_path):
    """Debian keeps its debug files in another archive, so this one is made up, but true."""
    stripped = rocr.stripped_into(tmp_path)
    locations = {name: at for name, at in true_locations(rocr).items() if name.startswith(LOADER)}
    [text] = re.findall(r" \.text +PROGBITS +(\w+)", tool("readelf", "-SW", stripped.library))
    named = tmp_path / "named"
    tool("objcopy", stripped.library, named, *(
        f"--add-symbol=_ZN4rocr{len(name)}{name}Ev=.text:{at - int(text, 16)},local,function"
        for name, at in locations.items()))
    debug = tmp_path / "debug/rocr.debug"
    debug.parent.mkdir()
    tool("objcopy", "--only-keep-debug", named, debug)
    tool("objcopy", "--remove-section=.gnu_debuglink", stripped.library)
    tool("objcopy", f"--add-gnu-debuglink={debug}", stripped.library)

    checked = accelsnoop("check", "--symbol-path", debug.parent, stripped.library)
    for name, address in locations.items():
        shown, *rest = check_lines(checked.stdout)[name].split()
        assert is_entry(shown, address) and rest == ["debug", "file", name]


def test_locate_by_hand(rocr, accelsnoop, trace):
    locations = true_locations(rocr)
    options = [f"--locate={name}={address:#x}" for name, address in locations.items()]
    lines = check_lines(accelsnoop("check", *options, rocr.library).stdout)
    assert all("by hand" in lines[name] for name in locations)

    run = trace(*LOADED, "clock", "query", "clock", options=options)
    assert run.check_calls()
    run.check_loads(BLAS)


def test_locate_refuses_the_middle_of_a_function(rocr, accelsnoop, trace):
    name = LOADER + "query_executable"
    wrong = f"{true_locations(rocr)[name] + 1:#x}"
    checked = accelsnoop("check", f"--locate={name}={wrong}", rocr.library, status=None)
    assert name not in check_lines(checked.stdout)
    assert re.search(f"{name}.*--locate", checked.stdout)

    run = trace(*LOADED, "query", options=[f"--locate={name}={wrong}"])
    assert run.events.one("attach", library=str(rocr.library.resolve()))["missing"] == [name]
    assert name in run.stderr
    assert run.answers.one("call", function=name)["status"] == 0


def test_fetched_table_refutes_a_wrong_location(trace_once):
    locations = true_locations(DEBIAN)
    one, other = LOADER + "query_executable", LOADER + "query_host_address"
    run = trace_once(*LOADED, options=["-q", f"--locate={one}={locations[other]:#x}",
                                       f"--locate={other}={locations[one]:#x}"])
    assert one in run.stderr or other in run.stderr


@pytest.mark.parametrize("value", ["r_brk", "r_brk=", "r_brk=here", "=0x10", "no_such_probe=0x10"])
def test_locate_with_a_bad_value(accelsnoop, value):
    refused = accelsnoop("check", "--locate", value, DEBIAN.library, status=2)
    assert "--locate" in refused.stderr
