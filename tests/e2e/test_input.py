# SPDX-License-Identifier: BSD-2-Clause
"""Recordings as people send them: parent folders, archives, compressed files. Needs no root."""
import gzip
import io
import json
import random
import re
import shutil
import sys
import tarfile
import unicodedata

import pytest

from harness.paths import ACCELSNOOP, FIXTURES
from harness.process import tool
from harness.written import Node

RELEASE = FIXTURES / "release-0.1"


@pytest.fixture
def nodes(tmp_path):
    """job/node1 to job/node3. The second has been rotated into a part for each line."""
    (tmp_path / "job").mkdir()
    made = [Node(tmp_path / "job", f"node{number}") for number in (1, 2, 3)]
    for number, node in enumerate(made):
        for rank in range(3 * number, 3 * number + 3):
            node.process(10 + rank, rank, "j").init(1, 9).error(2 + rank).count(20, 10).finish(21)
        node.save()
    *older, newest = made[1].text().splitlines(keepends=True)
    for number, line in enumerate(older, 1):
        (made[1].dir / f"events.{number}.jsonl").write_text(line)
    (made[1].dir / "events.jsonl").write_text(newest)
    return made


@pytest.fixture
def shell(spawn):
    path = f"{ACCELSNOOP.parent}:/usr/bin:/bin"
    return lambda line, status=0: spawn("bash", "-ec", line, env={"PATH": path}).wait(status)


@pytest.mark.parametrize("prepare, path", [
    (":", "job"),
    ("mkdir -p a/b; mv job a/b", "a/"),
    ("mkdir links; ln -s $PWD/job/* links; ln -s . links/loop", "links"),
    ("gzip job/node1/*; zstd -q --rm job/node2/events.1*; xz -k job/node3/*", "job"),
    ("tar cf sent job", "sent"),
    ("find job -type f | sort -R | tar czf job.tgz -T -", "job.tgz"),
    ("tar -C job --zstd -cf job.tar.zst .", "job.tar.zst"),
    ("tar cJf job.tar.xz job", "job.tar.xz"),
    ("bzip2 job/*/*; tar cf job.tar job", "job.tar"),
    ("zip -qr job.zip job", "job.zip"),
    ("for n in job/*; do tar cz $n; done >joined.tgz", "joined.tgz"),
    ("mkdir in; for n in 1 2 3; do tar -C job/node$n -czf in/$n.tgz .; done", "in"),
    ("mkdir in; cd job; for n in *; do cat $n/events.{?,??}.jsonl $n/events.jsonl 2>&- |"
     "gzip >../in/$n.jsonl.gz; done; cd ..", "in"),
    (":", "- < <(tar cz job)"),
], ids=lambda value: value[:40])
def test_each_form_gives_the_same_report(nodes, accelsnoop, shell, prepare, path):
    expected = accelsnoop("report", "--json", *(node.dir for node in nodes)).stdout
    assert json.loads(expected)["totals"]["mpi.error"] == 99
    run = shell(f"{prepare}; accelsnoop report --json {path}")
    assert (run.stdout, run.stderr) == (expected, "")


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_a_compressed_file_or_pipe(nodes, accelsnoop, shell, packer):
    expected = accelsnoop("export", "-f", "trace", "-o", "-", nodes[0].dir).stdout
    shell(f"{packer} <job/node1/events.jsonl >packed")
    for path in ["packed", "- <packed", "<(cat packed)"]:
        assert shell(f"accelsnoop export -f trace -o - {path}").stdout == expected


def test_resolve_finds_source_lines_in_an_archive_and_unpacks_nothing(accelsnoop, tmp_path):
    shutil.copytree(RELEASE / "recording", tmp_path / "job/node1")
    tool("tar", "czf", "job.tgz", "--remove-files", "job", cwd=tmp_path)
    old = json.loads((RELEASE / "expected/resolve.jsonl").read_text().splitlines()[-1])
    run = accelsnoop("resolve", "job.tgz", "--json", old["address"], env={"TMPDIR": tmp_path})
    assert (json.loads(run.stdout)["line"], run.stderr) == (old["line"], "")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["job.tgz"]


def test_an_archive_beside_its_folder_is_not_counted_twice(nodes, shell):
    run = shell("tar czf job/node1.tgz job/node1; accelsnoop report --json job")
    assert json.loads(run.stdout)["totals"]["mpi.error"] == 99
    assert "job/node1.tgz, which is not read" in run.stderr


@pytest.mark.parametrize("packer", ["gzip <job/node1/events.jsonl", "tar c job", "tar cz job"])
def test_a_download_that_broke_off_is_not_complete(nodes, shell, packer):
    with (nodes[0].dir / "events.jsonl").open("a") as file:
        for _ in range(2000):
            noise = random.randbytes(99).hex()
            print(json.dumps(nodes[0].lines[2] | {"message": noise}), file=file)
    run = shell(f"{packer} >whole; head -c $(($(wc -c <whole) * 3 / 4)) whole >sent;"
                "accelsnoop report --json sent")
    [warning] = run.stderr.splitlines()
    assert "is cut off or damaged" in warning
    report = json.loads(run.stdout)
    assert report["totals"]["mpi.error"] > 100 and report["losses"][0]["where"] == "input"


def test_a_private_folder_among_others_is_admitted(root, nodes, spawn):
    run = spawn("setpriv", "--bounding-set=-all", "--inh-caps=-all", "--securebits=+noroot", "sh",
                "-c", f"chmod 0 job/node3; exec {ACCELSNOOP} report --json job").wait()
    assert "cannot read job/node3: Permission denied" in run.stderr
    report = json.loads(run.stdout)
    assert report["totals"]["mpi.error"] == 66 and report["losses"][0]["where"] == "input"


@pytest.mark.parametrize("command, cause", [
    ("for i in 1 2; do head -1 job/node1/events.jsonl | python3 -m json.tool; done", "indented"),
    ("echo [; sed '$!s/$/,/' job/node1/events.jsonl; echo ]", "JSON array"),
    ("tr '\\n' '\\r' <job/node1/events.jsonl", "carriage return"),
    ("accelsnoop report --json job", "is a report"),
    ("cat /bin/true", "neither JSON lines nor a tar"),
    ("tar cz -C /bin true", "holds no events.jsonl"),
    ("tar czf node1.tgz job/node1; tar c node1.tgz", "holds further archives"),
    ("tar cz job | head -c 40", "cut off or damaged"),
    ("truncate -s 9G job/node1/core; tar c job/node1/core | head -c 1M | zstd", "2,000 times"),
    ("head -c 64M /dev/zero | tr '\\0' x | zstd >z; for i in {1..40}; do cat z; done",
     "2,000 times"),
], ids=lambda value: value[:30])
def test_any_other_form_is_refused_with_its_cause(nodes, shell, command, cause):
    run = shell(f"({command}) >sent; accelsnoop report sent", status=1)
    assert cause in run.stderr.splitlines()[0] and len(run.stderr.splitlines()) < 3
    assert not run.stdout


def test_folders_that_lie_too_deep(accelsnoop, tmp_path):
    (tmp_path / ("a/" * 10)).mkdir(parents=True)
    assert "more than 8 deep" in accelsnoop("report", "a", status=1).stderr


@pytest.mark.parametrize("packed", [False, True])
def test_every_bad_line_of_a_large_recording_is_named(nodes, accelsnoop, tmp_path, packed):
    lines = [json.dumps(nodes[0].lines[2])] * 20000
    damage = [('"line": 81}]', '"line": 81]]'), ('"0x401150"', '"\\q"'), (": 81", ": 8x")]
    bad = sorted(random.Random(1).sample(range(len(lines)), 18))
    for count, number in enumerate(bad):
        lines[number] = lines[number].replace(*damage[count % len(damage)])
    data = "\n".join([*lines, ""]).encode()
    (tmp_path / "large").write_bytes(gzip.compress(data, 1) if packed else data)
    run = accelsnoop("report", "--json", "large")
    assert [int(number) - 1 for number in re.findall(r"large:(\d+): ", run.stderr)] == bad
    assert json.loads(run.stdout)["totals"]["mpi.error"] == len(lines) - len(bad)


def test_many_parts_in_reverse_order(nodes, accelsnoop, tmp_path):
    with tarfile.open(tmp_path / "reversed.tgz", "w:gz") as archive:
        for number in range(40, 0, -1):
            data = json.dumps(nodes[0].lines[2] | {"mono_ns": number * 1000}).encode()
            member = tarfile.TarInfo(f"events.{number}.jsonl")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    trace = json.loads(accelsnoop("export", "-f", "trace", "-o", "-", "reversed.tgz").stdout)
    assert [event["ts"] for event in trace["traceEvents"] if "ts" in event] == list(range(1, 41))


@pytest.mark.slow
def test_long_lines_under_a_limit_on_memory(nodes, spawn, tmp_path):
    line = json.dumps(nodes[0].lines[2] | {"extra": [{}] * 1300000}, separators=(",", ":"))
    (tmp_path / "long").write_text(f"{line}\n" * 5)
    run = spawn("prlimit", "--as=400000000", ACCELSNOOP, "report", "--json", "long").wait()
    assert (json.loads(run.stdout)["totals"], run.stderr) == ({"mpi.error": 5}, "")


ROTATOR = """
import itertools, os, sys
for number in itertools.count(1):
    with open("run/events.jsonl", "w") as file:
        file.write((sys.argv[1].replace("NUMBER", str(number)) + "\\n") * 100)
    os.rename("run/events.jsonl", f"run/events.{number}.jsonl")
    if number > 8:
        os.remove(f"run/events.{number - 8}.jsonl")
    if number == 9:
        print("paused", flush=True)
"""


def test_a_folder_that_rotates_while_it_is_read(nodes, paused, accelsnoop, tmp_path):
    (tmp_path / "run").mkdir()
    paused(sys.executable, "-c", ROTATOR, json.dumps(nodes[0].lines[2] | {"caller": "NUMBER"}))
    for _ in range(20):
        [job] = json.loads(accelsnoop("report", "--json", "run").stdout)["jobs"]
        numbers = sorted(int(site["caller"]) for site in job["sites"])
        assert len(numbers) >= 8 and numbers == list(range(numbers[0], numbers[-1] + 1))
        assert all(site["count"] <= 100 for site in job["sites"])


def test_invisible_characters_reach_no_terminal(accelsnoop, tmp_path):
    unseen = [chr(code) for code in range(1, sys.maxunicode)
              if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zl", "Zp")]
    node = Node(tmp_path)
    for character in unseen:
        node.process(10, 0, "j").error(1, caller=f"é{character}z")
    text = accelsnoop("report", "--all", node.save()).stdout
    data = accelsnoop("report", "--json", node.dir).stdout
    assert set(text + data) & set(unseen) == {"\n"} and text.count("é\\") >= len(unseen)
    assert sorted(site["caller"][1] for site in json.loads(data)["jobs"][0]["sites"]) == unseen
