# SPDX-License-Identifier: BSD-2-Clause
"""Debian's Chromium, and a job that is hard on the page. Use it where there is only loopback."""
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from .process import ENVIRONMENT
from .written import Node

RANKS, HOSTS, CULPRIT = 100000, 1000, 76543


def chromium(folder: Path) -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    for option in ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                   f"--user-data-dir={folder}/chromium"]:
        options.add_argument(option)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    service = Service("/usr/bin/chromedriver", env=ENVIRONMENT | {"HOME": str(folder)})
    return webdriver.Chrome(service=service, options=options)


def write_wide_job(folder: Path) -> list[Path]:
    """The ranks lie on the hosts in turn, and each has an error unlike any other's."""
    pattern = Node(folder, "HOST")
    pattern.process(-1, -1, "j").init(1, RANKS).count(2, 1, communicator="-1,").die(9, 15)
    start, lines = pattern.text().split("\n", 1)
    with (folder / "cluster").open("w") as file:
        for host in range(HOSTS):
            own = [lines.replace("-1,", f"{rank},") for rank in range(host + 1, RANKS, HOSTS)
                   if rank != CULPRIT]
            file.write(f"{start}\n{''.join(own)}".replace("HOST", f"node{host}"))
    failed = Node(folder, f"node{CULPRIT % HOSTS - 1}")
    failed.process(CULPRIT, CULPRIT, "j").init(1, RANKS).error(3, fatal=True).exit(4, 1)
    return [folder / "cluster", failed.save() / "events.jsonl"]
