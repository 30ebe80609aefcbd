// SPDX-License-Identifier: BSD-2-Clause

const TRACK_PLACES = 120;

const isExit = (line) => line.type === "process.exit";

// An event is in the first lane that takes it.
const LANES = [
  { name: "Starts", sign: "▶", takes: (line) => /^(process\.start|mpi\.init)$/.test(line.type) },
  { name: "Loads", sign: "■", takes: (line) => line.type === "hsa.load" },
  { name: "Errors", sign: "▲", takes: (line) => line.level && /error|call|warning/.test(line.type) },
  { name: "Stacks", sign: "‖", takes: (line) => /^(job\.|process\.stack)/.test(line.type) },
  { name: "Faults", sign: "✕", takes: (line) => line.level === "failure" && !isExit(line) },
  { name: "Deaths", sign: "◆", takes: (line) => line.level && isExit(line) },
  { name: "Ends", sign: "●", takes: (line) => isExit(line) || line.type === "mpi.finalize" },
  { name: "Other", sign: "○", takes: () => true },
];

// Times are microseconds from the job's start.
function stepsOf(story) {
  return story.steps.map(([number, count, first, last]) =>
    ({ line: report.journal.lines[number], count, first, last, story }));
}

function lineText(line) {
  return line.text ? `${line.type}: ${line.text}` : line.type;
}

function laneNode(lane, steps, end) {
  const marks = new Map();
  for (const step of steps) {
    for (const time of [step.first, step.last]) {
      const place = Math.round(Math.max(time, 0) / (end || 1) * TRACK_PLACES);
      if (!marks.has(place) || step.line.level && !marks.get(place).step.line.level) {
        marks.set(place, { step, time });
      }
    }
  }
  const nodes = [...marks].map(([place, { step, time }]) => withAttributes(
    element(`span.mark.${step.line.level ?? "faint"}`, lane.sign),
    { title: `${duration(time)}: ${lineText(step.line)}`, style: `left: ${100 * place / TRACK_PLACES}%` }));
  return element("div.lane", element("span", lane.name), element("div.track", nodes));
}

// One row for each line, whichever ranks had it.
function mergedSteps(steps) {
  const rows = new Map();
  for (const step of steps) {
    const text = lineText(step.line);
    const row = rows.get(text) ?? { ...step, text, count: 0, processes: 0 };
    row.count += step.count;
    row.processes += step.story.processes ?? 1;
    row.last = Math.max(row.last, step.last);
    rows.set(text, row);
  }
  return [...rows.values()];
}

function timelineSection(job, journal) {
  const steps = journal.stories.flatMap(stepsOf).sort((a, b) => a.first - b.first);
  if (!steps.length) {
    return false;
  }
  const end = steps.reduce((latest, step) => Math.max(latest, step.last), 0);
  const byLane = new Map(LANES.map((lane) => [lane, []]));
  steps.forEach((step) => byLane.get(LANES.find((lane) => lane.takes(step.line))).push(step));
  const picture = element("div",
    [...byLane].map(([lane, own]) => own.length > 0 && laneNode(lane, own, end)),
    element("div.axis.faint", [0, end / 2, end].map((t) => element("span", duration(t)))));
  return section("timeline", "Timeline",
    element("p.faint", `From ${journal.time}.`,
      job.several_hosts && " The order across hosts depends on their clocks.",
      journal.untold > 0 && ` It lacks ${counted(journal.untold, "process", "processes")}.`),
    withAttributes(picture, { role: "img", "aria-label": "The events of the table below, by time" }),
    dataTable("events", mergedSteps(steps), [
      { ...numberColumn("First", "first"), show: duration },
      { ...numberColumn("Last", "last"), show: duration },
      { ...textColumn("Event", "text", "long"),
        show: (text, row) => element(`span.${row.line.level ?? ""}`, text) },
      { title: "First on", of: (row) => row.story.ranks && namedRanks(row.story.ranks) },
      numberColumn("Processes", "processes"),
      numberColumn("Count", "count"),
    ]));
}
