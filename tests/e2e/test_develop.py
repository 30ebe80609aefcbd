# SPDX-License-Identifier: BSD-2-Clause
"""The tools for those who change the code. Needs no root."""
import json
import shlex

import pytest

from harness.paths import ACCELSNOOP, ROOT
from harness.process import tool


@pytest.mark.parametrize("includes, circle", [
    ({"a/x.c": "b/y.h", "a/z.h": "b/c/w.h", "b/y.h": "b/c/w.h", "b/c/w.h": "stdio.h"}, None),
    ({"a/x.h": "b/y.h", "b/y.h": "c/z.h", "c/z.h": "a/x.h"}, "c/z.h includes a/x.h"),
    ({"a/b/x.h": "a/c/y.h", "a/c/y.h": "../b/x.h"}, "a/c/y.h includes a/b/x.h"),
    ({"a/x.h": "a/b/y.h", "a/b/y.h": "a/x.h"}, "a/b/y.h includes a/x.h"),
    ({"a/b/x.c": "c/y.h", "c/y.h": "a/d/z.h", "a/d/z.h": "stdio.h"}, "c/y.h includes a/d/z.h"),
], ids=["none", "three folders", "subfolders", "with the parent", "through two subfolders"])
def test_lint_fails_on_a_circle(spawn, tmp_path, includes, circle):
    for name, header in includes.items():
        (tmp_path / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "user" / name).write_text(f'#include "{header}"\n')
    (tmp_path / "mk").symlink_to(ROOT / "mk")
    run = spawn("make", "-f", ROOT / "Makefile", "lint-circles").wait(2 if circle else 0)
    assert (circle or "") in run.stderr


def test_compile_commands(tmp_path):
    for name in ["Makefile", "mk", "bpf", "include", "vmlinux"]:
        (tmp_path / name).symlink_to(ROOT / name)
    tool("cp", "-rs", ROOT / "user", tmp_path)
    tool("make", "-C", tmp_path, "compile_commands.json", f"BUILD={ACCELSNOOP.parent}", "SKELETON=")
    entries = {entry["file"]: entry
               for entry in json.loads((tmp_path / "compile_commands.json").read_text())}
    for name in ["user/main.c", "bpf/adump.bpf.c"]:
        entry = entries[name]
        tool(*shlex.split(entry["command"]), "-fsyntax-only", cwd=entry["directory"])
