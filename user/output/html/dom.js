// SPDX-License-Identifier: BSD-2-Clause
// The scripts of this folder are joined into one, in the order that html.c gives.

const report = JSON.parse(document.getElementById("values").textContent);

// What could hide in a name, or turn the text around it, is spelled out.
function visible(text) {
  return String(text).replace(/(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
}

// Every element is made here, and text only ever becomes a text node. The tag may have classes,
// as in "p.faint". Children that are false or missing are left out.
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) {
      node.append(child);
    } else if (child || child === 0) {
      node.append(visible(child));
    }
  }
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    node.setAttribute(name, visible(value));
  }
  return node;
}

function button(tag, label, action) {
  const node = element(`button${tag}`, label);
  node.addEventListener("click", action);
  return node;
}

// Its contents are made when it is first opened.
function folded(tag, title, makeContents, isOpen = false) {
  const node = element(`details${tag}`, element("summary", title));
  const fill = () => node.children.length > 1 || node.append(element("div", makeContents()));
  node.addEventListener("toggle", fill);
  node.open = isOpen;
  if (isOpen) {
    fill();
  }
  return node;
}

function section(id, title, ...contents) {
  return withAttributes(element("section", element("h2", title), contents), { id });
}

const digits = new Intl.NumberFormat("en");

function counted(count, noun, plural = `${noun}s`) {
  return `${digits.format(count)} ${count === 1 ? noun : plural}`;
}

function duration(microseconds) {
  const [size, unit] = [[3600e6, "h"], [60e6, "min"], [1e6, "s"], [1e3, "ms"]]
    .find(([least]) => Math.abs(microseconds) >= least) ?? [1, "µs"];
  return `${Number((microseconds / size).toPrecision(4))} ${unit}`;
}
