// SPDX-License-Identifier: BSD-2-Clause

const PAGE_CELLS = 2048;
const HOST_CELLS = 512;
const LETTERS = "ABCDEFGHIJKL";

// A rank is in the first state that has it. Each has a sign, so that colour is not needed.
function statesOf(job) {
  const groups = job.first_failure ? [] : job.groups ?? [];
  const states = [
    ["✕", "blamed", "Failed on its own", job.verdict?.ranks],
    ["?", "blamed", "The others wait for it", job.verdict?.suspects],
    ...groups.slice(0, LETTERS.length).map(
      (group, index) => [LETTERS[index], `place${index % 3}`, group.summary, group.ranks]),
    ["!", "failed", "Also failed", job.also_failed],
    ["~", "victim", "Only lost a peer", job.lost_peer],
    ["†", "victim", job.first_failure ? "Killed afterwards" : "Killed", job.killed_afterwards],
    ["e", "victim", "Exited with an error status", job.exited_with_error],
    ["…", "", "Still running when tracing stopped", job.still_running],
    ["–", "victim", "Ended without MPI_Finalize", job.without_finalize],
    ["✓", "ended", "Ended well", job.ranks],
  ];
  return states.map(([sign, look, label, ranks]) =>
    ({ sign, look, label, ranks: new Ranks(ranks), count: 0 }));
}

function storyNodes(story) {
  const stepNode = (step) => element("li",
    element("span.faint", duration(step.first),
      duration(step.last) !== duration(step.first) && ` to ${duration(step.last)}`, " "),
    element(`span.${step.line.level ?? ""}`, lineText(step.line)),
    step.count > (story.processes ?? 1) && ` (${digits.format(step.count)} times)`,
    step.line.stack &&
      folded("", "Stack", () => frameList(step.line.stack),
        step.line.level === "failure" && !isExit(step.line)));
  return [
    element("p.faint", story.pid ? `Process ${story.pid}` :
      `${digits.format(story.processes)} processes had these events. Times and counts are of all.`),
    element("ol.steps", stepsOf(story).sort((a, b) => a.first - b.first).map(stepNode)),
    story.cut_short && element("p.faint", "It had further events, which the recording has."),
  ];
}

function rankNodes(job, journal, rank, host, state) {
  const has = (item) => new Ranks(item.ranks).has(rank);
  const stories = journal.stories.filter(has);
  const group = job.groups?.find(has);
  return [
    element("h3", `Rank ${rank} on ${host}`),
    element("p", state.label),
    group && group.summary !== state.label && element("p", group.summary),
    threadsOf(job.stack_tree, rank).map((frames) => frames.some((frame) => !frame.internal) ?
      frameList(frames) : folded("", "A thread in libraries", () => frameList(frames))),
    stories.map(storyNodes),
    !stories.length && element("p.faint", "Its events did not fit on this page."),
  ];
}

// The grid is one stop of the Tab key, and the arrow keys move within it.
function moveByKey(event) {
  const cells = [...event.currentTarget.querySelectorAll("button.cell")];
  const at = cells.indexOf(event.target);
  const row = event.target.parentNode;
  const column = [...row.children].indexOf(event.target);
  const inRow = (other) => {
    const others = other?.querySelectorAll("button.cell") ?? [];
    return others[Math.min(column, others.length - 1)];
  };
  const next = at >= 0 && {
    ArrowLeft: cells[at - 1],
    ArrowRight: cells[at + 1],
    ArrowUp: inRow(row.parentNode.previousSibling),
    ArrowDown: inRow(row.parentNode.nextSibling),
    Home: cells[0],
    End: cells.at(-1),
  }[event.key];
  if (next) {
    event.preventDefault();
    next.focus();
    next.click();
  }
}

function gridSection(job, journal) {
  const states = statesOf(job);
  const stateOf = (rank) => states.findIndex((state) => state.ranks.has(rank));
  const hosts = journal.hosts.map(({ host, ranks }) => ({ host, ranks: new Ranks(ranks) }));
  const isLarge = job.processes > 256 || hosts.length > 32;
  const rows = element(isLarge ? "div.hosts.large" : "div.hosts");
  const panel = withAttributes(element("div.panel"), { id: "rank", "aria-live": "polite" });
  const input = withAttributes(element("input"), { type: "number", min: 0 });

  function choose(rank) {
    const host = hosts.find(({ ranks }) => ranks.has(rank))?.host;
    panel.replaceChildren(element("div", host === undefined ?
      `Rank ${rank} is in none of these recordings.` :
      rankNodes(job, journal, rank, host, states[stateOf(rank)])));
    const chosen = rows.querySelector(`[data-rank="${rank}"]`);
    const stop = chosen ?? rows.querySelector("button");
    for (const cell of rows.querySelectorAll("button.cell")) {
      cell.ariaPressed = cell === chosen;
      cell.tabIndex = cell === stop ? 0 : -1;
    }
  }

  function cellNode(rank) {
    const { sign, look, label } = states[stateOf(rank)];
    const title = `Rank ${rank}: ${label}`;
    return withAttributes(button(`.cell.${look}`, isLarge ? sign : `${sign} ${rank}`, () => choose(rank)),
      { title, "aria-label": title, "data-rank": rank, tabindex: -1 });
  }

  function addRows() {
    for (let room = PAGE_CELLS; room > 0 && rows.children.length < hosts.length;) {
      const { host, ranks } = hosts[rows.children.length];
      const shown = [...ranks].sort((a, b) => stateOf(a) - stateOf(b)).slice(0, HOST_CELLS);
      rows.append(element("div.host", element("span", host),
        element("div.cells", shown.sort((a, b) => a - b).map(cellNode),
          ranks.size > shown.length && `and ${digits.format(ranks.size - shown.length)} more`)));
      room -= Math.max(shown.length, 32);
    }
    more.hidden = rows.children.length === hosts.length;
    more.textContent = `Show more of the ${counted(hosts.length, "host")}`;
  }

  for (const host of hosts) {
    host.worst = states.length;
    for (const rank of host.ranks) {
      const state = stateOf(rank);
      states[state].count++;
      host.worst = Math.min(host.worst, state);
    }
  }
  // Where the hosts cannot all be seen at once, those in trouble come first.
  hosts.sort((a, b) => isLarge && a.worst - b.worst || collator.compare(a.host, b.host));
  const present = states.filter((state) => state.count);
  const more = button("", "", addRows);
  rows.addEventListener("keydown", moveByKey);
  input.addEventListener("input", () => input.value && choose(Math.floor(input.valueAsNumber)));
  addRows();
  choose(present[0].ranks.ranges[0][0]);
  return section("ranks", "Ranks by host",
    element("ul.legend", present.map(({ sign, look, label, count }) => element("li",
      element(`span.cell.${look}`, sign), ` ${label} `,
      element("span.faint", `(${counted(count, "rank")})`)))),
    job.missing_ranks && element("p.warning", `In none of these recordings: ${namedRanks(job.missing_ranks)}`),
    rows, more, element("p", element("label", "Go to rank", input)), panel);
}
