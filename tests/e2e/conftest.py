# SPDX-License-Identifier: BSD-2-Clause
"""
The fixtures of the end-to-end tests.

    def test_something(record, start_record, spawn, accelsnoop, build):
        app = build("app", "app.c", "-O2")
        error = record("--", app, status=1).events.one("mpi.error", rank=0)

        target = spawn(app)
        run = start_record("-p", target.pid)
        target.send("go")
        run.wait_event("mpi.error")
        assert "MPI_Send" in accelsnoop("report", run.stop().dir).stdout

After each test, what it left running is ended, every recording is validated, and a sanitizer's
report fails it.
"""
import contextlib
import os
import re
import shutil
import signal
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import mpi as mpi_builds, namespaces  # noqa: E402
from harness.builder import Builder  # noqa: E402
from harness.collector import Collector  # noqa: E402
from harness.emitter import Emitter  # noqa: E402
from harness.paths import ACCELSNOOP  # noqa: E402
from harness.process import Process, adopt_orphans, descendants, end_orphans, tool  # noqa: E402

pytest_plugins = ["harness.gpu"]


def pytest_sessionstart():
    os.umask(0o022)
    # Under nohup or in the background these are ignored, and children would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    adopt_orphans()
    if os.geteuid() == 0:
        namespaces.isolate()


def pytest_sessionfinish():
    end_orphans(spared=set())


def pytest_collection_modifyitems(items):
    """Marks the tests of builds that are not Debian's, for `-m matrix`, and draws the sample."""
    one_in = int(os.environ.get("ONE_IN", 1))
    for item in items:
        if zlib.crc32(item.nodeid.encode()) % one_in:
            item.add_marker(pytest.mark.skip(reason=f"outside the sample of ONE_IN={one_in}"))
        params = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(isinstance(p, mpi_builds.Mpi) and p.prefix for p in params):
            item.add_marker("matrix")


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def scratch(request):
    """Unlike pytest's own folder, open to other users. It is kept when a test has failed."""
    folder = Path(tempfile.mkdtemp(prefix="accelsnoop-test-")).resolve()
    folder.chmod(0o755)
    yield folder
    if not request.session.testsfailed:
        shutil.rmtree(folder)


@pytest.fixture
def tmp_path(scratch, request):
    """The test's folder, and the working directory of its processes."""
    name = re.sub(r"\W+", "-", request.node.name)[5:45]
    folder = Path(tempfile.mkdtemp(prefix=name, dir=scratch))
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def build(scratch):
    """build(NAME, ARG..., cc="gcc") compiles once a run, and returns the file."""
    (scratch / "built").mkdir()
    return Builder(scratch / "built")


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds after the test."""
    with contextlib.ExitStack() as stack:
        stack.callback(end_orphans, spared=set(descendants(os.getpid())))
        yield stack


@pytest.fixture
def own(cleanup):
    def adopt(process):
        cleanup.callback(process.verify)
        cleanup.callback(process.close)
        return process
    return adopt


@pytest.fixture
def spawn(tmp_path, own):
    """spawn(ARG..., env=, namespace=, ...) starts a Process."""
    return lambda *argv, **options: own(Process(tmp_path, argv, **options))


@pytest.fixture
def accelsnoop(spawn):
    """accelsnoop(ARG..., status=0) runs the binary under test to its end."""
    return lambda *args, status=0, **options: spawn(ACCELSNOOP, *args, **options).wait(status)


@pytest.fixture
def spawn_record(root, tmp_path, own):
    """spawn_record(ARG..., output=, wrapper=, env=, ...) starts a Collector, and does not wait."""
    def start(*args, **options):
        assert "-a" not in args or options.get("namespace"), "-a needs namespace=pid_namespace"
        return own(Collector(tmp_path, args, **options))
    return start


@pytest.fixture
def start_record(spawn_record):
    """Like spawn_record, but returns once the probes are live."""
    def start(*args, **options):
        run = spawn_record(*args, **options)
        run.wait_event("start")
        return run
    return start


@pytest.fixture
def record(spawn_record):
    """Like spawn_record, but returns once it has ended with `status` (None for any)."""
    return lambda *args, status=0, **options: spawn_record(*args, **options).wait(status)


@pytest.fixture
def pid_namespace(root, cleanup):
    """Pass it as `namespace=` to the collector and to its targets."""
    return cleanup.enter_context(contextlib.closing(namespaces.PidNamespace()))


@pytest.fixture(scope="session", params=mpi_builds.builds(), ids=lambda build: build.name)
def mpi(root, request):
    """Each MPI build in turn."""
    return request.param


@pytest.fixture(scope="session")
def emitter(build):
    """emitter(STEP...) is the command line of a program that makes events on demand."""
    return Emitter(build)


@pytest.fixture
def paused(spawn):
    """Like spawn, for a program that is to print "paused" first."""
    def start(*argv, **options):
        process = spawn(*argv, **options)
        process.wait_output("paused")
        return process
    return start


@pytest.fixture
def mount(root, cleanup):
    """mount(FOLDER, ARG...) makes the folder and mounts on it, unseen outside the test run."""
    def run(folder, *args):
        folder.mkdir(parents=True, exist_ok=True)
        tool("mount", *args, folder)
        cleanup.callback(tool, "umount", "--lazy", folder)
        return folder
    return run
