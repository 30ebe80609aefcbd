# SPDX-License-Identifier: BSD-2-Clause
"""The page of `report --html`, in Chromium. Screenshots go to $ACCELSNOOP_SCREENSHOTS, if set."""
import json
import os
import signal
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import Keys

from harness.browser import CULPRIT, chromium, write_wide_job
from harness.builder import line_of
from harness.gpu import BLAS, DEBIAN, code_object
from harness.mpi import OPENMPI
from harness.process import tool, wait_until
from harness.written import Node, stack


@pytest.fixture(scope="module")
def browser(root, scratch):
    """As root, the tests have a network with loopback alone."""
    with chromium(scratch) as driver:
        yield driver


class Page:
    def __init__(self, browser, file, report):
        self.browser, self.file, self.report = browser, file, report
        self.look("light", 1100)
        browser.get_log("performance")
        browser.get(file.as_uri())

    def look(self, scheme, width):
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 1500, "deviceScaleFactor": 1, "mobile": False})

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """Of the elements that can be seen."""
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(node => node.checkVisibility()).map(node => node.innerText)", selector)

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def verify(self, name):
        """What has to hold of every page."""
        backgrounds = set()
        for scheme, width in [("light", 1100), ("dark", 380)]:
            self.look(scheme, width)
            assert self.browser.execute_script("return document.body.scrollWidth") <= width
            backgrounds.add(self.one("body").value_of_css_property("background-color"))
            if folder := os.environ.get("ACCELSNOOP_SCREENSHOTS"):
                self.browser.save_screenshot(str(Path(folder, f"{name}-{scheme}.png")))
        assert len(backgrounds) == 2 and self.browser.get_log("browser") == []
        messages = [json.loads(entry["message"])["message"]
                    for entry in self.browser.get_log("performance")]
        assert {message["params"]["request"]["url"] for message in messages
                if message["method"] == "Network.requestWillBeSent"
                and message["params"]["documentURL"].startswith("file:")
                } - {"data:,"} == {self.file.as_uri()}


@pytest.fixture
def show(browser, accelsnoop, tmp_path, request):
    pages = []

    def open_page(*paths):
        (tmp_path / "job.html").write_bytes(accelsnoop("report", "--html", *paths).stdout_bytes)
        report = json.loads(accelsnoop("report", "--json", *paths).stdout)
        pages.append(Page(browser, tmp_path / "job.html", report))
        return pages[-1]
    yield open_page
    for page in pages:
        page.verify(request.node.name[5:])


def batch(build, way):
    return OPENMPI.launch(4, OPENMPI.compile(build, "mpi/batch.c"), way)


@pytest.mark.slow
def test_crash(record, build, show):
    page = show(record("--", *batch(build, "crash"), env=OPENMPI.env, status=None).dir)
    place = f"batch.c:{line_of('mpi/batch.c', '/* crash */')}"
    assert page.texts("h1") == [page.report["jobs"][0]["verdict"]["summary"]]
    assert place in page.texts("h1")[0] and page.texts("#verdict .own") == [f"main ({place})"]
    assert page.texts("button.cell") == ["† 0", "† 1", "† 2", "✕ 3"]
    assert "Rank 3 on" in page.texts("#rank")[0] and "SIGSEGV" in page.texts("#rank")[0]
    assert {"Starts", "Faults", "Deaths"} <= set(page.texts(".lane > span"))

    for _ in range(9):
        if not page.texts("button.cell:focus"):
            page.press(Keys.TAB)
    page.press(Keys.LEFT, Keys.LEFT)
    assert page.texts("button.cell:focus") == ["† 1"] and "Rank 1 on" in page.texts("#rank")[0]


@pytest.mark.slow
def test_hang(spawn_record, build, show):
    program = OPENMPI.compile(build, "mpi/hangs.c")
    run = spawn_record("--stall", 2, "--", *OPENMPI.launch(3, program, "spins"), env=OPENMPI.env)
    place = f"hangs.c:{line_of('mpi/hangs.c', '/* at spins */')}"
    run.wait_event("process.stack", caller=place)
    run.wait_event("process.stack", 2, function="MPI_Barrier")
    run.signal(signal.SIGTERM)
    page = show(run.wait(None).dir)
    assert page.texts("h1") == [page.report["jobs"][0]["verdict"]["summary"]]
    assert page.texts("button.cell") == ["B 0", "? 1", "B 2"]
    assert place in page.texts("#verdict .own")[0] and place in page.texts("#rank .own")[0]
    assert {"rank 1", "ranks 0,2"} <= set(page.texts(".branch > summary"))
    assert any("MPI_Barrier" in row for row in page.texts("#places tbody tr"))


def test_gpu_fault(record, show):
    steps = ["file", BLAS, "freeze", "queue", "fail", "saxpy", "page", 0x7e0000a00028, "finish"]
    page = show(record("--", *DEBIAN.driver(*steps), status=128 + signal.SIGABRT).dir)
    assert "0x7e0000a00000" in page.texts("h1")[0] and "saxpy" in page.texts("h1")[0]
    assert {"Loads", "Faults"} <= set(page.texts(".lane > span"))

    names = sorted(tool("c++filt", *code_object(BLAS).kernels).splitlines())
    for expected in [names, names[::-1]]:
        page.one("#kernels th button").send_keys(Keys.ENTER)
        assert page.texts("#kernels td:first-child") == expected
    page.one("#kernels input").send_keys("SAX")
    assert page.texts("#kernels td:first-child") == ["saxpy"]


@pytest.mark.slow
def test_healthy(record, build, show):
    page = show(record("--", *batch(build, "healthy"), env=OPENMPI.env).dir)
    assert page.texts("h1") == ["No failure was seen."]
    assert page.texts("button.cell") == [f"✓ {rank}" for rank in range(4)]
    assert page.texts("#gaps pre") == ["No events were lost and no probes were missing."]


def test_several_jobs_with_hostile_text(show, accelsnoop, tmp_path):
    text = '</script><!--<script><img src=x onerror="document.title=1">@SCRIPT@&amp;\u202e'
    shown = text.replace("\u202e", "\\u{202e}")
    node = Node(tmp_path)
    node.process(10, 0, "well").init(1, 1).finish(2)
    rank = node.process(11, 0, text, host=text).init(3, 1)
    for line in (9, 10, 10):
        rank.error(4, line=line)
    rank.error(5, fatal=True, message=text, caller=text, stack=stack(text)).exit(6, 1)
    node.add("lost", 7, where="ring", count=5)
    page = show(node.save())
    assert page.texts("h1") == ["2 jobs, 1 failed"]
    assert page.texts("#jobs a") == [f"Job {shown} (solver)", "Job well (solver)"]
    assert "5 lost" in page.texts("#gaps pre")[0]
    assert page.texts("#gaps pre")[0] in accelsnoop("report", node.dir).stdout

    page.one("#jobs a").send_keys(Keys.ENTER)
    assert wait_until(lambda: page.texts("#verdict pre"), "the job")[0] == shown
    assert page.texts("#verdict .own")[0].startswith(shown)
    page.one("#sites th button").click()
    assert page.texts("#sites td:first-child") == ["2", "1", "1"]
    assert len(page.browser.find_elements("css selector", "img, script")) == 2


@pytest.mark.slow
def test_100000_ranks(show, tmp_path):
    page = show(*write_wide_job(tmp_path))
    assert page.file.stat().st_size < 5e6
    assert page.texts(".host > span")[0] == "node542"
    assert page.one("button.blamed").accessible_name == f"Rank {CULPRIT}: Failed on its own"
    assert "solver.c:80" in page.texts("#rank")[0]
    page.one("#ranks input").send_keys("99999")
    assert "Rank 99999 on node998" in page.texts("#rank")[0]
