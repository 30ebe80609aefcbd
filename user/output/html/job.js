// SPDX-License-Identifier: BSD-2-Clause

function jobName(job) {
  const kind = job.ranks || job.job ? "Job" : "Process";
  return [kind, job.scheduler_job ?? job.job, job.comm && `(${job.comm})`].filter(Boolean).join(" ");
}

// The sentence, and how it is to look.
function outcomeOf(job) {
  const doubts = [
    job.foreign_launcher_size && "The launcher is of another MPI than the program.",
    job.errors > 0 && `It went on after ${counted(job.errors, "MPI error")}.`,
    job.without_finalize && `Ended without MPI_Finalize: ${namedRanks(job.without_finalize)}.`,
    job.still_running && `Still running when tracing stopped: ${namedRanks(job.still_running)}.`,
    job.missing_ranks && `In none of these recordings: ${namedRanks(job.missing_ranks)}.`,
  ].filter(Boolean);
  if (job.verdict) {
    return [job.verdict.summary, "troubled"];
  }
  return [["No failure was seen.", ...doubts].join(" "),
    doubts.length || job.warning ? "doubtful" : "healthy"];
}

function eventNodes(title, event) {
  const who = event?.rank === undefined ? "process" : `rank ${event.rank}, process`;
  return event && [
    element("h3", title),
    element("p.faint", `${event.type} of ${who} ${event.pid} on ${event.host} at ${event.time}`),
    element("p", [event.function, event.class, event.exception, event.caller && `at ${event.caller}`]
      .filter(Boolean).join(" ")),
    [event.message, event.detail, event.reason].map((text) => text && element("pre", text)),
    frameList(marked(event.stack)),
    event.stack_truncated && element("p.faint", "The stack was cut short."),
  ];
}

function verdictSection(job) {
  const [sentence, look] = outcomeOf(job);
  const [suspect] = new Ranks(job.verdict?.suspects);
  const stuck = suspect !== undefined && !job.first_failure &&
    threadsOf(job.stack_tree, suspect).filter((frames) => frames.some((frame) => !frame.internal));
  const swallowed = job.gave_up_on_error ? "The error before that" : "First swallowed error";
  return withAttributes(element(`section.panel.${look}`,
    withAttributes(element("h1", sentence), { tabindex: -1 }),
    element("p.faint", jobName(job), job.user && ` of user ${job.user}`,
      job.parent_job && `, spawned by job ${job.parent_job}`,
      job.ranks && `: ${namedRanks(job.ranks)}`, job.ranks && job.size > 0 && ` of ${job.size}`),
    job.command && element("p.faint", element("code", job.command), job.cwd && ` in ${job.cwd}`),
    !report.complete && element("p.warning", "Some evidence may be missing; see the end of the page."),
    eventNodes("First failure", job.first_failure),
    stuck?.length > 0 && [element("h3", `Where rank ${suspect} was`), stuck.map(frameList)],
    job.other_causes?.length > 0 && [element("h3", "Other failures"),
      job.other_causes.map((cause) => element("p", cause.summary))],
    job.warning && [element("h3", "Warning"), element("p", job.warning.summary)],
    eventNodes("Earlier, by its host's clock", job.earlier_exit),
    eventNodes(swallowed, job.first_swallowed_error)), { id: "verdict" });
}

function placesSection(job) {
  const peers = (group) => group.peers ?? group.peer;
  return job.groups?.length > 0 && section("places",
    job.first_failure ? "Where the others were" : "Who waits for whom",
    job.waiting && element("p", `At that moment, ${job.waiting}.`),
    dataTable("places", job.groups, [
      ranksColumn, numberColumn("Count", "count"),
      { title: "In", of: (group) => group.function ?? group.state ?? group.missing },
      textColumn("At", "caller"),
      { title: "Peers", of: peers, show: (value) => shortRanks(String(value)) },
      numberColumn("Tag", "tag"), textColumn("Communicator", "communicator"),
    ]),
    element("h3", "Merged stacks, from the outermost call"), branchList(job.stack_tree));
}

function jobSections(index) {
  const [job, journal] = [report.jobs[index], report.journal.jobs[index]];
  const outcome = (site) => site.fatal ? "fatal" : site.ended_job ? "returned" : "swallowed";
  return [
    verdictSection(job),
    job.ranks ? gridSection(job, journal) :
      section("events", "Events", journal.stories.map(storyNodes)),
    placesSection(job),
    timelineSection(job, journal),
    tableSection("sites", "Errors by call site", job.sites, [
      numberColumn("Count", "count"), { title: "Outcome", of: outcome },
      textColumn("Function", "function"), textColumn("Class", "class"),
      textColumn("At", "caller"), ranksColumn, textColumn("Message", "message", "long"),
    ]),
  ];
}
