// Text in which each element that is named is a link to that element.

import { button, h, table } from "./dom.js";
import { chinese } from "./language.js";
import { show } from "./picture/map.js";
import { state } from "./store.js";
import { elementName, onThisClock } from "./wording.js";

const TABLES = new Map(Object.entries(chinese.table).map(([table, name]) => [name, table]));
/** An element's id, or its table in Chinese and then its number. */
const ELEMENT = new RegExp(
  String.raw`(\b[a-z][a-z0-9_]*:\d+\b|(?:${[...TABLES.keys()].join("|")})\d+(?!\.?\d))`,
);

const idIn = (part) =>
  part.replace(/^\D+/, (name) => (TABLES.has(name) ? `${TABLES.get(name)}:` : name));

/** `more` follows each id, and is given the element's name in the file. */
export const linked = (text, more = () => null) =>
  onThisClock(text).split(ELEMENT).map((part) => {
    const id = idIn(part);
    if (!state.elements.has(id)) return part;
    const { name } = state.elements.get(id);
    const link = button(id, part === id ? elementName(id) : part, () => show(id), {
      class: "link",
      title: name || null,
    });
    return [link, more(name)];
  });

export const linkedWithNames = (text) =>
  linked(text, (name) => name && h("span", { class: "soft" }, ` (${name})`));

const MARKDOWN_TABLE = /\n*^(\|.*\|\n\|(?: *:?-+:? *\|)+(?:\n\|.*\|)*)$\n*/m;

/** Paragraphs with links, and the tables that tools write between them. */
export const prose = (text) =>
  text.split(MARKDOWN_TABLE).map((part, place) => {
    if (place % 2 === 0) return part && h("p", { class: "prose" }, linked(part));
    const cells = (line) => line.slice(1, -1).split("|").map((cell) => linked(cell.trim()));
    const [headings, , ...rows] = part.split("\n").map(cells);
    return h("div", { class: "wide" }, table(headings, rows));
  });

export const bullets = (texts, link = linked, tag = "ul") =>
  texts.length > 0 &&
  h(
    tag,
    {},
    texts.map((text) => h("li", {}, link(text))),
  );
