# SPDX-License-Identifier: BSD-2-Clause
"""The HSA probes hold no program up, and admit each object that they miss."""
import pytest

from harness.gpu import BLAS, DEBIAN, Trace, answers_in, report_of
from harness.paths import FIXTURES
from harness.process import tool

LOADED = ["file", BLAS, "freeze"]


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_callback_that_yields_to_another_coroutine(trace, rocr, where):
    steps = [*LOADED, "clock", "coroutine", where, "clock"]
    run = trace(*steps)
    assert len(run.check_calls()) == 2
    untraced = answers_in(tool(*rocr.driver(*steps)))
    assert run.answers.one("backtrace")["frames"] == untraced.one("backtrace")["frames"]


def test_bystander_that_yields(start_record, spawn):
    start_record("--", "sleep", 1000)
    spawn(*DEBIAN.driver(*LOADED, "coroutine", "elsewhere")).wait()


@pytest.fixture(scope="module")
def large(scratch):
    tool(FIXTURES / "kernels/many.sh", scratch / "21M.co", 21, 1 << 20)
    return scratch / "21M.co"


def test_load_waits_at_most_50_ms_for_a_stopped_collector(start_record, spawn, tmp_path):
    """
    A probe waits by spinning, so the thread's own CPU time is compared, which other work does not
    add to. The object is too large for this ring, but so small that loading it costs little.
    """
    def cost(program):
        began, ended = answers_in(program.stdout).of("clock").field("cpu_ns")
        return ended - began

    def traced():
        collector = start_record("--buffer-size", "4M", "--",
                                 *DEBIAN.driver("pause", *steps, "pause"))
        with collector.stopped():
            collector.send()
            collector.wait_output("paused", 2)
        return cost(collector.wait())

    tool(FIXTURES / "kernels/many.sh", tmp_path / "2M.co", 2, 1 << 20)
    steps = ["clock", "memory", tmp_path / "2M.co", "clock"]
    untraced = min(cost(spawn(*DEBIAN.driver(*steps)).wait()) for _ in range(3))
    assert min(traced() for _ in range(3)) - untraced < 50e6


def test_objects_that_are_missed_are_admitted(start_record, accelsnoop, large):
    collector = start_record("--", "sh", "-c", '"$@"; echo gone', "sh",
                             *DEBIAN.driver("pause", "memory", large, "freeze", "exit"))
    with collector.stopped():
        collector.send()
        collector.wait_output("gone")
    events = collector.wait().events
    load = events.one("hsa.load")
    lost = events.one("lost", where="object", process=load["pid"])
    assert "kernels" not in load and load["uri"] in lost["message"]
    assert events.one("end")["lost"] == 1
    assert not report_of(collector.dir)["complete"]
    assert "No events were lost" not in accelsnoop("report", collector.dir).stdout


def test_object_that_does_not_fit_on_the_disk_is_admitted(record, mount, tmp_path, large):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=2M", "none")
    events = record("--", *DEBIAN.driver("file", large, "freeze"), output=disk / "run",
                    status=None).events
    assert events.of("lost", where="object") or events.of("lost", where="disk")
    assert not report_of(disk / "run")["complete"]


def test_events_of_a_process_stay_in_order_behind_a_large_object(start_record, large):
    collector = start_record("--", *DEBIAN.driver("file", large, "freeze", "describe", "pause",
                                                  "destroy", *LOADED, "describe"))
    collector.wait_event("hsa.load")
    run = Trace(collector.wait())
    run.check_loads(large, BLAS)
    times = [event["mono_ns"] for event in run.events if event["type"].startswith("hsa.")]
    assert times == sorted(times)


def test_other_processes_do_not_wait_behind_it(start_record, paused, emitter, large):
    """The copy may by chance be over at once, so one run in which it is overtaken will do."""
    def is_overtaken():
        loader = paused(*DEBIAN.driver("pause", "file", large, "freeze", "pause"))
        other = paused(*emitter("pause", "emit=1001", "pause"))
        collector = start_record("--stacks", "none", "-p", f"{loader.pid},{other.pid}")
        with collector.stopped():
            for process in loader, other:
                process.send()
                process.wait_output("paused", 2)
        collector.wait_event("hsa.load")
        types = collector.stop().events.field("type")
        return types.index("adump.register") < types.index("hsa.load")
    assert any(is_overtaken() for _ in range(3))
