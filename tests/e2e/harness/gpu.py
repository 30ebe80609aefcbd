# SPDX-License-Identifier: BSD-2-Clause
"""The ROCr builds under test, and runs of hsa-driver whose answers a recording is held to."""
import functools
import hashlib
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, Sequence

import pytest

from . import jitdump
from .codeobject import CodeObject
from .collector import Collector
from .events import Events
from .mpi import DEBIAN_LIBS
from .paths import ACCELSNOOP, ROOT, prefixes_with
from .process import Process, tool

# What `make fixtures` has built.
BUILT = Path(os.environ.get("ACCELSNOOP_FIXTURES", ROOT / "build/fixtures"))
BLAS, FILL = BUILT / "blas.co", BUILT / "fill.co"
SONAME = "libhsa-runtime64.so.1"
LOADER = "hsa_ven_amd_loader_"

code_object = functools.cache(CodeObject)


@functools.cache
def constants() -> dict[str, int]:
    """The enumerators of the HSA headers."""
    text = "".join(Path("/usr/include/hsa", name).read_text()
                   for name in ("hsa.h", "hsa_ven_amd_loader.h"))
    return {name: int(value, 0) for name, value in re.findall(r"(HSA_\w+) = (0x\w+|\d+)", text)}


def plain(value: Any) -> Any:
    """A number for an address, a handle or an enumerator, so that two spellings compare equal."""
    if isinstance(value, str) and re.fullmatch(r"0x[0-9a-f]+|-?\d+", value):
        return int(value, 0)
    return constants().get(value, value) if isinstance(value, str) else value


def answers_in(output: str) -> Events:
    """The lines `KIND KEY=VALUE...` that the fixture programs print."""
    found = Events()
    for kind, *pairs in map(str.split, filter(None, output.splitlines())):
        found.append({"type": kind} | {key: plain(value) for key, _, value in
                                       (pair.partition("=") for pair in pairs)})
    return found


def report_of(folder: Path) -> dict:
    return json.loads(tool(ACCELSNOOP, "report", "--json", folder))


def verdict_of(folder: Path) -> dict:
    [job] = report_of(folder)["jobs"]
    return job["verdict"]


def symbols_in(stack: list[dict]) -> list[Optional[str]]:
    return [frame.get("symbol") for frame in stack]


@dataclass(frozen=True)
class Rocr:
    library: Path
    libs: Optional[Path] = None  # the folder of its other libraries; None for Debian 12's

    @property
    def options(self) -> list:
        """What `record` needs to know this build before it starts."""
        return ["--lib", self.library] if self.libs else []

    def command(self, *argv: Any, gpus: str = "gfx900", env: Sequence[str] = ()) -> list:
        """Runs a program on this build and the simulated driver."""
        search = [self.library.parent, *([self.libs] if self.libs else [])]
        # A tree of a later Debian has a C library of its own.
        loader = list(self.libs.glob("ld-linux-*")) if self.libs else []
        return ["env", f"LD_PRELOAD={BUILT}/libsimkfd.so", f"SIMKFD_GPUS={gpus}", *env,
                "LD_LIBRARY_PATH=" + ":".join(map(str, search)), *loader, *argv]

    def driver(self, *steps: Any, **options: Any) -> list:
        return self.command(BUILT / "hsa-driver", *steps, **options)

    def stripped_into(self, folder: Path) -> "Rocr":
        tool("strip", "-o", folder / SONAME, self.library)
        return Rocr(folder / SONAME, self.libs)


DEBIAN = Rocr(DEBIAN_LIBS / SONAME)


def folders_with(name: str) -> list[tuple[str, Path]]:
    """The library folders in the matrix that hold this file, each with its prefix's name."""
    return [(prefix.name, prefix / folder) for folder in ("lib", DEBIAN_LIBS.relative_to("/"))
            for prefix in prefixes_with(f"{folder}/{name}")]


def _builds(with_symbols: bool) -> list:
    found = [pytest.param((None, None), id="debian-rocr")]
    for name, libs in folders_with(SONAME):
        # Debian's are stripped already.
        is_stripped = libs.name == DEBIAN_LIBS.name
        copies = [None] if is_stripped else [None] * with_symbols + [f"{name}-stripped"]
        found += [pytest.param((libs, copy), id=copy or name, marks=pytest.mark.matrix)
                  for copy in copies if "rccl" not in name]
    return found


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Symbols change only how functions are found, which is one module's subject."""
    if "rocr" in metafunc.fixturenames:
        metafunc.parametrize("rocr", _builds(metafunc.module.__name__ == "test_hsa_calls"),
                             indirect=True, scope="session")


@pytest.fixture(scope="session")
def rocr(request: pytest.FixtureRequest, scratch: Path) -> Rocr:
    """Each ROCr build in turn."""
    libs, copy = request.param
    build = Rocr(libs / SONAME, libs) if libs else DEBIAN
    if not copy:
        return build
    (scratch / copy).mkdir(exist_ok=True)
    return build.stripped_into(scratch / copy)


def library_loader(library: Path) -> list:
    """Has HIP load all the kernels of a library, and then waits for the end of its input."""
    script = ("import ctypes, sys; ctypes.CDLL(sys.argv[1]); "
              "ctypes.CDLL('libamdhip64.so.5').hipFree(None); print('loaded', flush=True); "
              "sys.stdin.read()")
    return DEBIAN.command(sys.executable, "-c", script, library,
                          env=["HIP_ENABLE_DEFERRED_LOADING=0"])


def check_library(events: Events, library: Path, folder: Path) -> int:
    """Holds one process's kernels to LLVM's reading of the library. Returns how many there are."""
    count = 0
    with library.open("rb") as file:
        for load in events.of("hsa.load"):
            offset, size = map(int, re.findall(r"#offset=(\d+)&size=(\d+)", load["uri"])[0])
            (folder / "slice.co").write_bytes(os.pread(file.fileno(), size, offset))
            code, base = CodeObject(folder / "slice.co"), int(load["base"], 16)
            kernels = {k["symbol"]: k for k in events.of("hsa.kernel", base=load["base"])}
            assert kernels.keys() == code.kernels.keys()
            for symbol, kernel in kernels.items():
                function = code.functions[symbol]
                expected = code.kernels[symbol] | {
                    "address": hex(base + function.address), "size": len(function.code),
                    "descriptor": hex(base + code.descriptors[symbol])}
                assert {key: kernel.get(key) for key in expected} == expected
            count += len(kernels)
    return count


class Trace:
    """A finished recording, beside what the traced program printed."""

    def __init__(self, collector: Collector, program: Optional[Process] = None) -> None:
        self.dir, self.events, self.stderr = collector.dir, collector.events, collector.stderr
        self.answers = answers_in((program or collector).stdout)

    @property
    def pid(self) -> int:
        return self.answers[0]["pid"]

    def timed_calls(self) -> list[dict]:
        """The `hsa.call` events between the program's two `clock` steps."""
        start, end = self.answers.of("clock").field("ns")
        return [call for call in self.events.of("hsa.call") if start < call["mono_ns"] < end]

    def check_calls(self) -> list[dict]:
        """The timed calls must be the program's, one for one. Returns them."""
        start, end = map(self.answers.index, self.answers.of("clock"))
        calls, answers = self.timed_calls(), Events(self.answers[start:end]).of("call")
        assert [call["function"] for call in calls] == answers.field("function")
        for call, answer in zip(calls, answers):
            assert call["status"].startswith("HSA_STATUS_")
            assert (plain(call["status"]), call["tid"]) == (answer["status"], answer["tid"]), call
            for key, value in answer.items():
                group, _, name = key.partition(".")
                if group == "args" or group == "out" and not answer["status"]:
                    assert plain(call[group][name]) == value, (key, call)
            if answer["status"] > constants()["HSA_STATUS_INFO_BREAK"]:
                assert not call.get("out"), "a call that failed wrote nothing"
        return calls

    def check_loads(self, *files: Path) -> Events:
        """
        The objects that the program described, which came from these files, must be all that the
        events, the stored objects and the jitdumps hold. Returns their `hsa.load` events.
        """
        described = self.answers.of("object")
        assert len(self.events.of("hsa.load")) == len(described) == len(files), self.stderr
        dumps = {pid: jitdump.read(self.dir, pid) for pid in set(described.field("pid"))}
        unclaimed, found = self.events.of("hsa.load"), Events()
        for answer, file in zip(described, files):
            load = unclaimed.of("hsa.load", pid=answer["pid"], base=hex(answer["base"]))[0]
            unclaimed.remove(load)
            self._check_load(load, answer, code_object(file))
            self._check_kernels(load, answer, code_object(file))
            self._check_code(dumps[answer["pid"]], load, answer, code_object(file))
            found.append(load)

        assert not any(dumps.values()), "the jitdump holds functions that were never loaded"
        assert len(list((self.dir / "objects").iterdir())) == len(set(found.field("object")))
        assert not self.events.of("lost")
        return found

    def check_loaded_image(self, file: Path) -> None:
        """
        For the one load, whose source was gone: what the runtime keeps of an object still gives
        every kernel and its code, though no helper's name and no line.
        """
        load, answer = self.events.one("hsa.load"), self.answers.one("object")
        code = code_object(file)
        assert (load["uri"], load["base"]) == (answer["uri"], hex(answer["base"]))
        self._check_kernels(load, answer, code)
        dumped = {r.address - answer["delta"]: r for r in jitdump.read(self.dir, self.pid)}
        for function in map(code.functions.get, code.kernels):
            record = dumped[function.address]
            assert (record.name, bytes(record.code)) == (function.name, function.code)

    def _check_load(self, load: dict, answer: dict, code: CodeObject) -> None:
        expected = {
            "uri": answer["uri"],
            "size": answer["size"],
            "kernels": len(code.kernels),
            "target": code.target,
            "code_object_version": code.version,
            "object_size": len(code.bytes),
            "object": f"objects/{hashlib.sha256(code.bytes).hexdigest()}.co",
            "jitdump": f"jit-{answer['pid']}.dump",
        }
        assert {key: load.get(key) for key in expected} == expected
        assert (self.dir / load["object"]).read_bytes() == code.bytes
        # A load that no call of the program made has nothing to take these from.
        if "duration_ns" in load:
            assert plain(load["executable"]) == answer["executable"]
            assert plain(load["agent"]) == answer["agent"]

    def _check_kernels(self, load: dict, answer: dict, code: CodeObject) -> None:
        after = self.events.index(load) + 1
        kernels = {k.get("symbol"): k for k in self.events[after:after + load["kernels"]]}
        descriptors = {(k["symbol"], k["descriptor"]) for k in self.answers.of("kernel")
                       if 0 <= k["descriptor"] - answer["base"] < answer["size"]}
        assert kernels.keys() == code.kernels.keys()
        for symbol, resources in code.kernels.items():
            function, kernel = code.functions[symbol], kernels[symbol]
            expected = resources | {
                "type": "hsa.kernel",
                "pid": load["pid"],
                "base": load["base"],
                "name": function.name,
                "address": hex(answer["delta"] + function.address),
                "size": len(function.code),
                "descriptor": hex(answer["delta"] + code.descriptors[symbol]),
            }
            assert {key: kernel.get(key) for key in expected} == expected
            # Some runtimes know only the kernels that .symtab names.
            if ".symtab" in code.sections:
                assert (f"{symbol}.kd", plain(kernel["descriptor"])) in descriptors

    @staticmethod
    def _check_code(dump: list[jitdump.Load], load: dict, answer: dict, code: CodeObject) -> None:
        """Takes this load's functions out of the dump."""
        ours = {r.address - answer["delta"]: r for r in dump if r.time == load["mono_ns"]}
        claimed = set()
        for function in code.functions.values():
            record = ours[function.address]
            claimed.add(id(record))
            assert record.name == function.name
            assert bytes(record.code) == function.code
            assert bool(record.lines) == bool(code.lines)
            for address in filter(code.lines.get, function.instructions if code.lines else ()):
                assert record.line_at(answer["delta"] + address) == code.lines[address]
        dump[:] = [record for record in dump if id(record) not in claimed]


def _tracer(record: Callable[..., Collector], build: Rocr) -> Callable[..., Trace]:
    def run(*steps: Any, options: Any = (), status: Any = 0, **setting: Any) -> Trace:
        command = build.driver(*steps, **setting)
        return Trace(record(*build.options, *options, "--", *command, status=status))
    return run


@pytest.fixture
def trace(record: Callable[..., Collector], rocr: Rocr) -> Callable[..., Trace]:
    """trace(STEP..., options=, gpus=, env=) records hsa-driver on each build."""
    return _tracer(record, rocr)


@pytest.fixture
def trace_once(record: Callable[..., Collector]) -> Callable[..., Trace]:
    """Like trace, on Debian's build alone: for what does not depend on the runtime."""
    return _tracer(record, DEBIAN)
