# SPDX-License-Identifier: BSD-2-Clause
"""The MPI builds under test: how to compile for each, and how to start a job on loopback."""
import functools
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from .builder import Builder
from .paths import prefixes_with
from .process import tool

DEBIAN_LIBS = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
MPICH_HEADERS = Path(f"/usr/include/{platform.machine()}-linux-gnu/mpich")

ENVIRONMENTS = {
    "openmpi": {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "TMPDIR": "/dev/shm",  # which is this test run's own
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "^tcp,openib,ofi,uct,usnic,smcuda",
        "OMPI_MCA_mtl": "^ofi,psm,psm2",
        "OMPI_MCA_osc": "^ucx",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        # Otherwise the launcher gives the survivors of an abort a second to end by themselves.
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
        "OMPI_CC": "gcc", "OMPI_CXX": "g++", "OMPI_FC": "gfortran",
    },
    "mpich": {
        "UCX_TLS": "sm,self",
        "MPICH_CC": "gcc", "MPICH_CXX": "g++", "MPICH_FC": "gfortran",
    },
}
LAUNCHER_OPTIONS = {
    "openmpi": ["--oversubscribe", "--bind-to", "none"],
    "mpich": ["-launcher", "fork", "-iface", "lo"],
}
WRAPPERS = {".c": "mpicc", ".cc": "mpicxx", ".F90": "mpif90"}


@dataclass(frozen=True)
class Mpi:
    name: str
    family: str  # "openmpi" or "mpich"
    library: Path
    prefix: Optional[Path] = None  # None for Debian's
    abi: bool = False  # MPICH's libmpi_abi

    def program(self, name: str) -> Path:
        if self.prefix:
            return self.prefix / "bin" / name
        return Path(f"/usr/bin/{name}.{self.family}")

    @property
    def is_intel(self) -> bool:
        return self.name.startswith("impi")

    @property
    def product(self) -> str:
        if self.is_intel:
            return "Intel MPI"
        return "Open MPI" if self.family == "openmpi" else "MPICH" + " (standard ABI)" * self.abi

    @property
    def env(self) -> dict[str, str]:
        if self.is_intel:
            return ENVIRONMENTS[self.family] | {
                "I_MPI_ROOT": str(self.prefix), "I_MPI_FABRICS": "shm", "I_MPI_PIN": "0",
                "I_MPI_SPIN_COUNT": "1", "I_MPI_THREAD_YIELD": "2"}
        return dict(ENVIRONMENTS[self.family])

    @functools.cached_property
    def version(self) -> str:
        """As its own tool tells it. A derivative has numbers of its own."""
        tellers = {"openmpi": ["ompi_info", "--version"], "mpich": ["mpichversion"]}
        name, *options = ["mpiexec", "--version"] if self.is_intel else tellers[self.family]
        said = tool(self.prefix / "bin" / name if self.prefix else name, *options)
        return re.findall(r"\d+(?:\.\d+)+", said)[0]

    def is_mpich_before(self, *version: int) -> bool:
        return self.family == "mpich" and tuple(map(int, self.version.split("."))) < version

    def abort_status(self, code: int) -> Optional[int]:
        """
        The launcher's status after MPI_Abort(), or None where it cannot be foretold. Traced or not,
        Hydra gives 1 about once in a thousand runs.
        """
        return code if self.family == "openmpi" else None

    def compile(self, build: Builder, source: str, *flags: Any) -> Path:
        """Builds a source below tests/fixtures."""
        wrapper = WRAPPERS[Path(source).suffix] + ("_abi" if self.abi else "")
        if self.prefix:
            flags += (f"-Wl,-rpath,{self.prefix}/lib",)
        if self.is_intel:
            # It comes without headers, but has the ABI of MPICH.
            compiler = {".c": "gcc", ".cc": "g++", ".F90": "gfortran"}[Path(source).suffix]
            return build(Path(source).stem, "-O1", source, *flags, "-pthread", f"-I{MPICH_HEADERS}",
                         "-DMPICH_SKIP_MPICXX", f"-L{self.prefix}/lib", "-lmpifort", "-lmpi",
                         cc=compiler)
        return build(Path(source).stem, "-O1", source, *flags, "-pthread",
                     cc=self.program(wrapper), env=self.env)

    def launch(self, ranks: int, *command: Any) -> list:
        """The command line of a job. It needs `env`."""
        if self.prefix and self.family == "mpich":
            # After a fatal error, the launcher of MPICH 4.2 leaves the other ranks running.
            command = ("setpriv", "--pdeathsig", "KILL", *command)
        return [self.program("mpiexec"), *LAUNCHER_OPTIONS[self.family], "-n", ranks, *command]


OPENMPI = Mpi("debian-openmpi", "openmpi", DEBIAN_LIBS / "libmpi.so.40")
MPICH = Mpi("debian-mpich", "mpich", DEBIAN_LIBS / "libmpich.so.12")


def builds() -> list[Mpi]:
    found = [OPENMPI, MPICH]
    for prefix in prefixes_with("bin/ompi_info"):
        found.append(Mpi(prefix.name, "openmpi", prefix / "lib/libmpi.so", prefix))
    for prefix in prefixes_with("bin/mpichversion") + prefixes_with("bin/impi_info"):
        found.append(Mpi(prefix.name, "mpich", prefix / "lib/libmpi.so", prefix))
    for prefix in prefixes_with("bin/mpicc_abi"):
        found.append(Mpi(f"{prefix.name}-abi", "mpich", prefix / "lib/libmpi_abi.so", prefix, True))
    return found
