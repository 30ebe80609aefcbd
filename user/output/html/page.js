// SPDX-License-Identifier: BSD-2-Clause

function link(label, target) {
  return withAttributes(element("a", label), { href: target });
}

function jobList() {
  const rows = report.jobs.map((job, index) => ({ ...job, index, outcome: outcomeOf(job) }));
  const title = rows.length ? `${counted(report.job_count, "job")}, ${report.failed_job_count} failed` :
    "No job or failed process was seen.";
  const looks = { troubled: "failure", doubtful: "warning", healthy: "well" };
  return [withAttributes(element("h1", title), { tabindex: -1 }),
    tableSection("jobs", "Jobs, the troubled ones first", rows, [
      { title: "Job", of: jobName, show: (name, row) => link(name, `#job-${row.index}`) },
      textColumn("User", "user"),
      { title: "Start (UTC)", key: "time", show: (time) => time.slice(0, 19).replace("T", " ") },
      numberColumn("Processes", "processes"),
      { title: "Outcome", of: (row) => row.outcome[0], kind: "long",
        show: (text, row) => element(`span.${looks[row.outcome[1]]}`, text) },
    ], report.job_count > rows.length && `Only the first ${digits.format(rows.length)} are listed.`)];
}

function deviceSections() {
  const { hsa, adump, journal } = report;
  const [count, caller] = [numberColumn("Count", "count"), textColumn("At", "caller")];
  return [
    tableSection("load-failures", "Failed loads of GPU code", hsa.load_failures, [
      count, textColumn("Status", "status"), caller, ranksColumn,
      textColumn("Object", "uri", "long"), textColumn("Reason", "reason", "long"),
    ]),
    tableSection("other-failures", "Other failures and warnings", report.other_failures, [
      count, textColumn("Type", "type"), caller, ranksColumn, textColumn("Message", "message", "long"),
    ]),
    tableSection("kernels", "GPU kernels", journal.kernels, [
      textColumn("Kernel", "name", "long"), numberColumn("Loads", "loads"),
      numberColumn("VGPRs", "vgprs"), numberColumn("SGPRs", "sgprs"),
      numberColumn("VGPR spills", "vgpr_spills"), numberColumn("SGPR spills", "sgpr_spills"),
      numberColumn("Scratch", "scratch_bytes"), numberColumn("LDS", "lds_bytes"),
      numberColumn("Bytes", "size"),
    ], journal.kernel_count > journal.kernels.length &&
      `Of ${counted(journal.kernel_count, "kernel")}, those with the most scratch and registers.`),
    tableSection("objects", "GPU code objects", hsa.slowest_objects, [
      textColumn("Object", "uri", "long"), textColumn("Target", "target"),
      numberColumn("Bytes", "size"), numberColumn("Kernels", "kernels"),
      numberColumn("Loads", "loads"), timeColumn("Load time", "total_ns"),
    ]),
    tableSection("tensor-types", "adump callbacks", adump.tensor_types, [
      textColumn("Tensor type", "tensor_type"),
      ...[["Head", "head"], ["Tensor", "tensor"]].map(
        ([title, key]) => ({ title, of: (row) => row[key] ?? "missing", kind: "long" })),
      numberColumn("Processes", "processes"),
    ]),
  ];
}

function closingSection() {
  return section("gaps", "What may be missing",
    element(`pre.panel.${report.complete ? "healthy" : "doubtful"}`, report.gaps.trim()),
    element("p.faint", `${counted(report.events, "event")} in ${counted(report.recordings, "recording")}`,
      ` from ${counted(report.hosts, "host")}`, report.time && `, beginning at ${report.time}`, "."));
}

// With several jobs, the address says which one is shown, so that the Back button works.
function render() {
  const isAlone = report.jobs.length === 1;
  const index = isAlone ? 0 : Number(/^#job-(\d+)$/.exec(location.hash)?.[1]);
  const job = report.jobs[index];
  const parts = job ?
    [!isAlone && element("nav", link("← All jobs", "#jobs")), jobSections(index)] : jobList();
  const devices = deviceSections();
  const isShared = job && !isAlone && devices.some(Boolean);
  document.title = visible(`${job ? jobName(job) : "Report"} – accelsnoop`);
  document.querySelector("main").replaceChildren(element("div", parts,
    isShared && element("p.faint", "The tables below are of all jobs."), devices, closingSection()));
}

render();
document.getElementById("text").open = false;
window.addEventListener("hashchange", () => {
  render();
  document.querySelector("h1").focus();
});
