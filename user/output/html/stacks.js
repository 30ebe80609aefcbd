// SPDX-License-Identifier: BSD-2-Clause

function baseName(path) {
  return String(path).split("/").pop();
}

function frameText(frame) {
  const module = baseName(frame.module ?? "unknown");
  const name = frame.symbol ?? `${module}+0x${(frame.offset ?? 0).toString(16)}`;
  const place = frame.file ? `${baseName(frame.file)}:${frame.line}` : frame.symbol && frame.module && module;
  return frame.text ?? (place ? `${name} (${place})` : name);
}

// Version 0.1 marked no frames. Those without a source line are then taken for a library's.
function marked(frames = []) {
  return frames.some((frame) => frame.internal) ? frames :
    frames.map((frame) => ({ ...frame, internal: !frame.file }));
}

// The user's frames stand out, and each run of the libraries' is folded.
function frameList(frames = []) {
  const runs = [];
  for (const frame of frames) {
    if (frame.internal && runs.at(-1)?.[0].internal) {
      runs.at(-1).push(frame);
    } else {
      runs.push([frame]);
    }
  }
  const item = (frame) => withAttributes(
    element(frame.internal ? "li.internal" : "li.own", frameText(frame)),
    { title: frame.file ?? frame.module ?? "" });
  const fold = (run) => folded("",
    `${counted(run.length, "library frame")}: ${frameText(run[0]).split(/[ (<]/)[0]} …`,
    () => element("ol", run.map(item)));
  return element("ol.frames",
    runs.map((run) => run.length > 1 ? element("li", fold(run)) : item(run[0])));
}

// Only so many branches are open at first, since a tree may have thousands.
function branchList(branches = [], room = { open: 60 }) {
  const shown = 200;
  const branchNode = (branch) => {
    const title = branch.ranks ? namedRanks(branch.ranks) : "a thread";
    return folded(".branch",
      branch.folded ? element("span.faint", `${title}, in libraries`) : title,
      () => [frameList(branch.frames), branchList(branch.branches, room)],
      !branch.folded && room.open-- > 0);
  };
  const rest = branches.slice(shown);
  return [branches.slice(0, shown).map(branchNode),
    rest.length > 0 && folded("", `${digits.format(rest.length)} more`, () => branchList(rest))];
}

// The stacks of one rank's threads, innermost frame first.
function threadsOf(branches, rank, outer = []) {
  const own = (branches ?? []).filter((branch) => !branch.ranks || new Ranks(branch.ranks).has(rank));
  if (!own.length) {
    return outer.length ? [outer] : [];
  }
  return own.flatMap((branch) =>
    threadsOf(branch.branches, rank, [...(branch.frames ?? [])].reverse().concat(outer)));
}
