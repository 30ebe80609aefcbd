# SPDX-License-Identifier: BSD-2-Clause
"""Installing what the tests need. dpkg is real, and works on overlays that the test throws away."""
from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.process import tool

INIT_SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: sample
# Required-Start:
# Required-Stop:
# Default-Start: 2 3 4 5
# Default-Stop:
### END INIT INFO
touch /etc/sample-started
"""
UNIT = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"


def make_repository(folder):
    """It has one package with a service, whose script is put together as debhelper does it."""
    snippets = [(Path("/usr/share/debhelper/autoscripts") / name).read_text()
                for name in ["postinst-init", "postinst-systemd-enable"]]
    script = "#!/bin/sh\n" + "".join(snippets)
    for name, value in dict(SCRIPT="sample", INITPARMS="defaults", INVOKE_RCD_PARAMS="",
                            ERROR_HANDLER="exit 1", UNITFILE="sample.service").items():
        script = script.replace(f"#{name}#", value)
    control = "Package: sample\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n"
    for name, text in {"DEBIAN/control": control, "DEBIAN/postinst": script,
                       "etc/init.d/sample": INIT_SCRIPT,
                       "usr/lib/systemd/system/sample.service": UNIT}.items():
        path = folder / "sample" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    tool("dpkg-deb", "-b", "sample", cwd=folder)
    (folder / "Packages").write_text(tool("dpkg-scanpackages", ".", cwd=folder))


@pytest.mark.slow
@pytest.mark.parametrize("install, traces", [
    ("apt-get -qq update; apt-get -qq install", 3), (ROOT / "mk/install-packages", 0)],
    ids=["plain apt", "ours"])
def test_a_service_is_neither_started_nor_enabled(root, tmp_path, install, traces):
    make_repository(tmp_path)
    found = tool("unshare", "-m", "sh", "-ec", f"""
        for top in etc usr var; do
            mkdir $top $top-work
            mount -t overlay -o lowerdir=/$top,upperdir=$top,workdir=$top-work none /$top
        done
        mount -t tmpfs none /run
        printf '#!/bin/sh\\nexit 104\\n' | install /dev/stdin /usr/sbin/policy-rc.d
        rm -rf /etc/apt/sources.list.d/* /var/lib/dpkg/triggers/File /var/lib/dpkg/lock*
        echo 'deb [trusted=yes] file:{tmp_path} ./' >/etc/apt/sources.list
        {install} sample >&2
        test -e /etc/init.d/sample
        find /etc/sample-started /etc/rc2.d /etc/systemd/system -name '*sample*' || :
        """, cwd=tmp_path)
    assert len(found.split()) == traces, found
