# SPDX-License-Identifier: BSD-2-Clause
"""The interpreters under test."""
import shutil
from dataclasses import dataclass
from pathlib import Path

from .builder import Builder
from .mpi import DEBIAN_LIBS
from .paths import prefixes_with
from .process import tool


@dataclass(frozen=True)
class Python:
    name: str
    home: Path
    library: Path
    form: str  # "static", "stripped" or "shared"

    @property
    def env(self) -> dict:
        return {"PYTHONHOME": self.home, "PYTHONDONTWRITEBYTECODE": 1}

    def program(self, build: Builder, folder: Path) -> Path:
        if self.form == "shared":
            return build("embedder", "python/main.c", self.library,
                         f"-Wl,-rpath,{self.library.parent}")
        if self.form == "static":
            return (self.home / "bin/python3").resolve()
        copy = Path(shutil.copy(self.home / "bin/python3", folder / "renamed"))
        tool("strip", copy)
        return copy


def interpreters() -> list[Python]:
    """Debian's come stripped."""
    library = DEBIAN_LIBS / "libpython3.11.so.1.0"
    found = [Python(f"debian-{form}", Path("/usr"), library, form) for form in ("static", "shared")]
    for prefix in prefixes_with("bin/python3"):
        if prefix.name.startswith("python"):
            library = max(prefix.glob("lib/libpython3.*.so.1.0"))
            found += [Python(f"{prefix.name}-{form}", prefix, library, form)
                      for form in ("stripped", "shared")]
    return found
