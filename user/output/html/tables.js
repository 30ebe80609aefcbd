// SPDX-License-Identifier: BSD-2-Clause

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

// A column has a `title`, and a `key` or a function `of` for its value. `show` presents the value,
// and `kind` is "number" or "long".
function dataTable(name, rows, allColumns) {
  const valueOf = (row, column) => column.of ? column.of(row) : row[column.key];
  const columns = allColumns.filter((column) => rows.some((row) => valueOf(row, column) !== undefined));
  const body = element("tbody");
  const status = withAttributes(element("span.faint"), { role: "status" });
  const filter = withAttributes(element("input"), { type: "search", "aria-label": `Filter ${name}` });
  let sorted = rows;
  let limit = PAGE_ROWS;

  function cell(row, column) {
    const value = valueOf(row, column);
    const show = column.show ?? (column.kind === "number" ? digits.format : String);
    return element(`td.${column.kind ?? ""}`, value !== undefined && show(value, row));
  }

  function refresh() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = sorted.filter((row) => words.every((word) => columns.some(
      (column) => String(valueOf(row, column) ?? "").toLowerCase().includes(word))));
    body.replaceChildren(...found.slice(0, limit).map(
      (row) => element("tr", columns.map((column) => cell(row, column)))));
    status.textContent = `${body.children.length} of ${counted(rows.length, "row")}`;
    more.hidden = found.length <= limit;
  }

  function sortBy(column, heading) {
    const was = heading.ariaSort ?? (column.kind === "number" ? "ascending" : "descending");
    const sign = was === "ascending" ? -1 : 1;
    const compare = column.kind === "number" ? (a = -1, b = -1) => a - b :
      (a = "", b = "") => collator.compare(a, b);
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    sorted = [...rows].sort((a, b) => sign * compare(valueOf(a, column), valueOf(b, column)));
    refresh();
  }

  const headings = columns.map((column, index) => element(`th.${column.kind ?? ""}`,
    button("", column.title, () => sortBy(column, headings[index]))));
  const more = button("", "Show more", () => {
    limit *= 4;
    refresh();
  });
  filter.addEventListener("input", refresh);
  refresh();
  return [rows.length > 1 && element("p", element("label", "Filter", filter), status),
    element("div.scroll", element("table", element("thead", element("tr", headings)), body)), more];
}

function tableSection(id, title, rows, columns, note) {
  return rows?.length > 0 &&
    section(id, title, note && element("p.faint", note), dataTable(title, rows, columns));
}

const textColumn = (title, key, kind) => ({ title, key, kind });
const numberColumn = (title, key) => ({ title, key, kind: "number" });
const timeColumn = (title, key) => ({ ...numberColumn(title, key), show: (ns) => duration(ns / 1e3) });
const ranksColumn = { title: "Ranks", key: "ranks", show: (text) => shortRanks(text) };
