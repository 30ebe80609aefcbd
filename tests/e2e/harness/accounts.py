# SPDX-License-Identifier: BSD-2-Clause
"""Ordinary users that exist in one PID namespace's mounts alone."""
from pathlib import Path
from typing import Any, NamedTuple

from .namespaces import PidNamespace


class User(NamedTuple):
    name: str
    uid: int

    def runs(self, *argv: Any) -> list[Any]:
        return ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--init-groups", *argv]


ALICE, BOB = User("alice", 61001), User("bob", 61002)
# Both are in it.
PROJECT_GID = 61000


def add_users(namespace: PidNamespace, folder: Path, sudoers: str = "") -> None:
    """
    /etc becomes an overlay. The users come from a name service module, as they do with sssd.
    """
    etc, source = folder / "etc", folder / "extrausers"
    for path in [etc / "sudoers.d", folder / "etc-work", source]:
        path.mkdir(parents=True)
    (etc / "nsswitch.conf").write_text(
        "".join(f"{kind}: files extrausers\n" for kind in ["passwd", "group", "shadow"])
        + "hosts: files\n")
    (etc / "sudoers.d/test").write_text(f"Defaults !fqdn\n{sudoers}\n")
    users = [ALICE, BOB]
    (source / "passwd").write_text(
        "".join(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n" for name, uid in users))
    (source / "shadow").write_text("".join(f"{name}:*:19000::::::\n" for name, _ in users))
    (source / "group").write_text("".join(f"{name}:x:{uid}:\n" for name, uid in users)
                                  + f"project:x:{PROJECT_GID}:alice,bob\n")
    script = f"""mount -t overlay -o lowerdir=/etc,upperdir={etc},workdir={etc}-work none /etc
                 mount --bind {source} /var/lib/extrausers
                 mount -t tmpfs -o mode=755 none /run"""
    assert namespace.popen(["sh", "-ec", script], cwd=folder).wait() == 0
