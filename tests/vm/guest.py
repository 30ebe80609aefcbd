# SPDX-License-Identifier: BSD-2-Clause
"""Packs an initramfs, boots it under QEMU with no network, and fetches what it wrote."""
import base64
import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

from harness import events
from harness.gpu import BUILT, SONAME
from harness.mpi import OPENMPI
from harness.paths import ACCELSNOOP, ROOT
from harness.process import tool

VM_DIR = Path(os.environ.get("VM_DIR", ACCELSNOOP.parent / "vm")).resolve()
TIMEOUT = 400
# With a thread for each CPU, QEMU 7.2 can keep its translation of the breakpoint that Linux puts
# in an instruction while patching it, as at boot and for each tracepoint. That CPU then traps
# there for ever. On one thread the CPUs take turns.
ACCELERATOR = "tcg,thread=single"
FIXTURES = ["solver", "libsimkfd.so", "topology/gfx900", "hsa-driver", "libascend_dump.so",
            "adump_plugin.so", "adump-host", "ending", "halo", "jostle", "detacher.so"]
PYTHON_FILES = ["os.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py"]
CODE_OBJECTS = ["blas.co", "fill.co", "blas-gfx90a.co"]
# Open MPI's components for networks, which the guest has no use for and would be slow to load.
FABRICS = re.compile("ucx|uct|ofi|psm|openib|usnic|verbs")


@dataclass(frozen=True)
class Machine:
    arch: str
    root: Path  # where its Debian packages are
    build: Path
    qemu: str
    console: str

    @property
    def libs(self) -> str:
        return f"/usr/lib/{self.arch}-linux-gnu"


X86 = Machine("x86_64", Path("/"), ACCELSNOOP.parent, "qemu-system-x86_64", "ttyS0")
ARM64 = Machine("aarch64", VM_DIR / "arm64-root", ACCELSNOOP.parent / "arm64",
                "qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0")


class Tree:
    """The guest's files. Each program brings the libraries that it needs."""

    def __init__(self, folder: Path, machine: Machine) -> None:
        self.folder, self.machine = folder, machine
        for name in "bin", "lib":
            (folder / "usr" / name).mkdir(parents=True)
            (folder / name).symlink_to(f"usr/{name}")

    def add(self, source: Path, path: str) -> None:
        target = self.folder / path.lstrip("/")
        if target.exists() or FABRICS.search(source.name) and source.name.startswith("mca_"):
            return
        if source.is_dir():
            for entry in source.iterdir():
                self.add(entry, f"{path}/{entry.name}")
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
        if target.read_bytes().startswith(b"\x7fELF"):
            self._add_libraries(source)

    def add_packaged(self, path: str) -> None:
        self.add(self.machine.root / path.lstrip("/"), path)

    def _add_libraries(self, program: Path) -> None:
        headers = tool("readelf", "-dl", program)
        for interpreter in re.findall(r"interpreter: (.*)\]", headers):
            self.add_packaged(interpreter)
        for name in re.findall(r"Shared library: \[(.*)\]", headers):
            if name not in FIXTURES:
                self.add_packaged(f"{self.machine.libs}/{name}")

    def pack(self, archive: Path) -> None:
        names = "\n".join(str(path.relative_to(self.folder)) for path in self.folder.rglob("*"))
        tool("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", archive, input=names, cwd=self.folder)


def make_initramfs(machine: Machine, kernel: Path, folder: Path) -> Path:
    tree = Tree(folder / "root", machine)
    tree.add(Path(__file__).with_name("init"), "/init")
    tree.add(machine.build / "accelsnoop", "/bin/accelsnoop")
    tree.add(kernel / "overlay.ko", "/overlay.ko")
    # At the host's paths, so that the recordings name files that the checks can open.
    for name in FIXTURES:
        tree.add(machine.build / "fixtures" / name, f"{BUILT}/{name}")
    for name in CODE_OBJECTS:
        tree.add(BUILT / name, f"{BUILT}/{name}")
    for path in ("/bin/busybox", "/usr/bin/orterun", "/usr/share/openmpi", "/etc/openmpi",
                 f"{machine.libs}/openmpi/lib/openmpi3", f"{machine.libs}/pmix2/lib/pmix"):
        tree.add_packaged(path)
    if machine is X86:
        tree.add_packaged("/usr/bin/qemu-x86_64")
    tree.add(ROOT / "tests/fixtures/python/guest.py", "/guest.py")
    tree.add_packaged("/usr/bin/python3.11")
    for name in PYTHON_FILES + [f"lib-dynload/_ctypes.cpython-311-{machine.arch}-linux-gnu.so"]:
        tree.add_packaged(f"/usr/lib/python3.11/{name}")

    settings = OPENMPI.env | {"FIXTURES": str(BUILT), "ROCR": f"{machine.libs}/{SONAME}",
                              "OMPI_MCA_plm": "isolated"}
    settings |= {name: os.environ[name] for name in ("ACCELSNOOP_DEBUG", "SCENARIOS")
                 if name in os.environ}
    (tree.folder / "settings").write_text(
        "".join(f"export {name}={shlex.quote(value)}\n" for name, value in settings.items()))
    tree.pack(folder / "initramfs")
    shutil.rmtree(tree.folder)
    return folder / "initramfs"


class Scenario:
    """What one function of `init` left behind. It reads like a Collector that has ended."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder / "recording"
        self.stdout = (folder / "stdout").read_text(errors="replace")
        self.stderr = (folder / "stderr").read_text(errors="replace")
        self.status = int((folder / "status").read_text())
        self.events = events.parse(events.read_folder(self.dir))


class Guest:
    """`kernel` is a name from KERNELS. The console and the results stay in `folder`."""

    def __init__(self, kernel: str, folder: Path) -> None:
        self.series = kernel.removesuffix("-arm64")
        self.machine = X86 if self.series == kernel else ARM64
        self.folder = folder
        initramfs = make_initramfs(self.machine, VM_DIR / f"linux-{kernel}", folder)
        console = folder / "console"
        with contextlib.suppress(subprocess.TimeoutExpired):  # The console shows where it hung.
            subprocess.run(
                [*self.machine.qemu.split(), "-accel", ACCELERATOR, "-smp", "2", "-m", "2G",
                 "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot",
                 "-serial", f"file:{console}", "-initrd", initramfs,
                 "-kernel", VM_DIR / f"linux-{kernel}/vmlinuz",
                 "-append", f"console={self.machine.console} loglevel=5 panic=-1 "
                 "proc_mem.force_override=ptrace"],
                stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
        initramfs.unlink()

        text = console.read_text(errors="replace")
        results = re.search("BEGIN-RESULTS(.*)END-RESULTS", text, re.S)
        assert results, f"the guest did not finish:\n{text[-4000:]}"
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(results[1]))) as archive:
            archive.extractall(folder)

    def scenario(self, name: str, status: int = 0) -> Scenario:
        found = Scenario(self.folder / name)
        assert found.status == status, f"{self.folder / name}:\n{found.stderr[-4000:]}"
        return found
