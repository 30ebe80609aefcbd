# SPDX-License-Identifier: BSD-2-Clause
"""adump's hooks, in the stand-in library, used by a plugin that is opened with dlopen."""
import json
import re
import time

import pytest

from harness.gpu import BUILT, answers_in, symbols_in
from harness.node import losses
from harness.process import tool

LIBRARY, PLUGIN = BUILT / "libascend_dump.so", BUILT / "adump_plugin.so"
TENSOR_TYPES = dict(enumerate([
    "INVALID_TENSOR", "GENERAL_TENSOR", "INPUT_TENSOR", "OUTPUT_TENSOR", "WORKSPACE_TENSOR",
    "ASCENDC_LOG", "MC2_CTX", "TILING_DATA", "L1", "L2", "OVERFLOW_ADDRESS", "FFTS_ADDRESS",
    "SHAPE_TENSOR"])) | {101: "ARGS", 102: "STACK", 103: "DEVICE_KERNEL_OBJECT",
                         104: "SIMT_STACK"}


def host(*steps, program="adump-host"):
    return [BUILT / program, PLUGIN, *steps]


def registrations(run, program=None):
    """The events, each held to the result and line that the plugin printed."""
    events, results = run.events.of("adump.register"), answers_in((program or run).stdout)
    assert [(event["result"], event["caller"]) for event in events] == [
        (result["value"], f"plugin.cpp:{result['line']}") for result in results.of("result")]
    return events


def check_callback(frame, name):
    assert frame["symbol"].partition("(")[0] == f"plugin::{name}"
    assert frame["module"] == str(PLUGIN)
    [start] = re.findall(rf"^(\w+) t plugin::{name}\(", tool("nm", "-C", PLUGIN), re.M)
    assert f"{frame['file']}:{frame['line']}" == tool("addr2line", "-e", PLUGIN, start).strip()


def test_registration(record):
    run = record("--", *host("AdumpPluginInit"))
    attach = run.events.one("attach", runtime="adump")
    assert (attach["library"], attach["late"], attach["missing"]) == (str(LIBRARY), False, [])

    head, tensor = registrations(run)
    assert head["function"] == "AdumpRegHeadProcess"
    assert tensor["function"] == "AdumpRegTensorProcess"
    check_callback(head["callback"], "add_header")
    check_callback(tensor["callback"], "write_tensor")
    for event in head, tensor:
        assert (event["tensor_type"], event["replaced"]) == ("MC2_CTX", False)
        assert {"AdumpPluginInit", "main"} <= set(symbols_in(event["stack"]))
    assert "MC2_CTX" in run.stderr and "add_header" in run.stderr


def test_every_tensor_type(record):
    events = registrations(record("--", *host("register_every_type")))
    assert [str(name) for name in events.field("tensor_type")] == [
        TENSOR_TYPES.get(number, str(number)) for number in range(106)]


def test_garbage_above_the_16_bits_of_the_type(record):
    [event] = registrations(record("--", *host("register_with_garbage")))
    assert event["tensor_type"] == "INPUT_TENSOR"


def test_replaced_callback(record):
    *_, replacing = registrations(record("--", *host("AdumpPluginInit", "replace")))
    assert replacing["replaced"]
    check_callback(replacing["callback"], "keep_header")
    check_callback(replacing["previous"], "add_header")


def test_null_callback_fails_and_replaces_nothing(record):
    run = record("--", *host("AdumpPluginInit", "register_null", "replace"))
    _, _, null, replacing = registrations(run)
    assert (null["result"], null.get("callback"), null.get("replaced", False)) == (-1, None, False)
    check_callback(replacing["previous"], "add_header")


def test_processes_do_not_replace_each_others_callbacks(record):
    run = record("--", "sh", "-c", '"$@"; "$@"', "sh", *host("AdumpPluginInit"))
    assert registrations(run).field("replaced") == [False] * 4


def test_other_entries(record):
    events = registrations(record("--", *host("register_hooks", "unregister_hook")))
    assert events.field("function") == [
        *["AdumpRegExceptionDumpCallback"] * 2, "AdumpRegisterCallback",
        *["acldumpRegCallback"] * 2, "AdumpUnregExceptionDumpCallback"]
    exception, null, switch, chunk, bad_flag, removal = events
    check_callback(exception["callback"], "on_exception")
    check_callback(removal["callback"], "on_exception")
    assert "callback" not in null
    assert switch["module_id"] == 61
    check_callback(switch["callback"], "enable")
    check_callback(switch["disable_callback"], "disable")
    check_callback(chunk["callback"], "on_chunk")
    assert (chunk["flag"], bad_flag["flag"]) == (0, 1)


def test_library_with_only_the_two_registration_entries(record):
    minimal = BUILT / "minimal" / LIBRARY.name
    run = record("--", *host("AdumpPluginInit"), env={"LD_LIBRARY_PATH": minimal.parent})
    assert len(run.events.one("attach", library=str(minimal))["probes"]) == 2
    assert len(registrations(run)) == 2


def test_library_that_comes_with_the_plugin(start_record):
    """The plugin is not named on the command line, where it would give the library away."""
    late = host("pause", "AdumpPluginInit", program="adump-host-late")
    run = start_record("--", "sh", "-c", " ".join(map(str, late)))
    run.wait_event("attach", library=str(LIBRARY), late=True)
    assert len(registrations(run.wait())) == 2


def test_running_process(spawn, start_record):
    program = spawn(*host("pause", "AdumpPluginInit", program="adump-host-late"))
    program.wait_output("paused")
    run = start_record("-p", program.pid)
    program.wait()
    assert len(registrations(run.wait(), program)) == 2


def probed(start_record, *steps):
    """Runs the steps once the plugin's six callbacks have their probes."""
    run = start_record("-v", "--", *host("AdumpPluginInit", "register_hooks", "pause", *steps))
    run.wait_while_running(lambda: run.stderr.count("probing an adump callback") == 6, "probes")
    return run.wait()


def test_calls_of_registered_callbacks(start_record):
    run = probed(start_record, "dump", "dump")
    calls = [a for a in answers_in(run.stdout) if a["type"] in ("head", "tensor")]
    events = run.events.of("adump.callback")
    assert len(calls) == 4
    assert [(e["kind"], e["device"], e["size"], e.get("fd")) for e in events] == [
        (call["type"], call["device"], call["size"], call.get("fd")) for call in calls]
    check_callback(events[0]["callback"], "add_header")
    check_callback(events[1]["callback"], "write_tensor")


def test_callback_registered_many_times_gives_one_event_a_call(start_record):
    run = start_record("--", *host("AdumpPluginInit", "register_every_type", "pause", "dump"))
    run.wait_event("adump.register", 108)
    assert run.wait().events.of("adump.callback").field("kind") == ["head", "tensor"]


def test_device_exception(start_record):
    run = probed(start_record, "fault")
    event, answers = run.events.one("adump.exception"), answers_in(run.stdout)
    for field in "task", "stream", "device", "code":
        assert event[field] == answers.one("exception")[field]
    assert event["caller"] == f"plugin.cpp:{answers.of('result')[-1]['line']}"
    assert {"fault", "main"} <= set(symbols_in(event["stack"]))
    check_callback(run.events.one("adump.callback", kind_="other")["callback"], "on_exception")
    assert not run.events.of("lost")


def test_the_report_says_that_early_calls_are_not_counted(paused, start_record, accelsnoop):
    program = paused(*host("pause", "AdumpPluginInit", "dump"))
    run = start_record("-p", program.pid)
    with run.stopped():
        program.wait()
    assert answers_in(program.stdout).of("head") and not run.wait().events.of("adump.callback")
    assert "in its first second may not be counted" in accelsnoop("report", run.dir).stdout


def test_a_second_without_the_callbacks_probes_is_admitted(paused, start_record, accelsnoop):
    program = paused(*host("pause", "AdumpPluginInit", "pause", "dump"))
    run = start_record("-p", program.pid)
    with run.stopped():
        program.send()
        program.wait_output("paused", 2)
        time.sleep(1.1)
        program.wait()
    assert answers_in(program.stdout).of("head") and not run.wait().events.of("adump.callback")
    assert "ran for a second" in losses(run, "probe")
    assert not json.loads(accelsnoop("report", "--json", run.dir).stdout)["complete"]


def test_a_long_life_with_the_probes_in_place_is_no_loss(start_record):
    run = start_record("-v", "--", *host("AdumpPluginInit", "pause", "dump"))
    run.wait_event("adump.register", 2)
    time.sleep(1.1)
    assert len(run.wait().events.of("adump.callback")) == 2 and not run.events.of("lost")


def test_exception_before_the_callbacks_have_probes_is_admitted(paused, start_record):
    program = paused(*host("pause", "register_hooks", "fault"))
    run = start_record("-p", program.pid)
    with run.stopped():
        program.wait()
    assert run.wait().events.one("adump.exception") and not run.events.of("adump.callback")
    assert "their calls may be missing" in losses(run, "probe")


def test_exception_from_the_runtimes_thread_is_the_verdict(record, accelsnoop):
    rank = ["env", "PMI_RANK=1", "PMI_SIZE=2", *host("fault_in_background")]
    run = record("--", *rank, status=1)
    event, answer = run.events.one("adump.exception"), answers_in(run.stdout).one("exception")
    assert (event["rank"], event["reason"]) == (1, "AI Core exception")
    assert "caller" not in event and "fault" in symbols_in(event["stack"])
    [job] = json.loads(accelsnoop("report", "--json", run.dir).stdout)["jobs"]
    assert job["verdict"]["kind"] == "npu_exception" and "caller" not in job["verdict"]
    assert job["verdict"]["summary"].startswith("Rank 1 ")
    assert f"task {answer['task']}" in job["verdict"]["summary"]


@pytest.mark.parametrize("events, traced", [("adump", True), ("mpi,hsa", False)])
def test_events_option(record, events, traced):
    run = record("-e", events, "--", *host("AdumpPluginInit"))
    assert bool(run.events.of("adump.register")) == traced
