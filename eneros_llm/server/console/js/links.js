// Text in which each element's id is a way to that element.

import { button, h } from "./dom.js";
import { show } from "./picture/map.js";
import { state } from "./store.js";
import { elementName } from "./wording.js";

const ID = /\b([a-z][a-z0-9_]*:\d+)\b/;

const parts = (text, onId) =>
  text.split(ID).map((part) => (state.elements.has(part) ? onId(part) : part));

/** `more` follows each id, and is given the element's name in the file. */
export const linked = (text, more = () => null) =>
  parts(text, (id) => {
    const { name } = state.elements.get(id);
    const link = button(id, elementName(id), () => show(id), {
      class: "link",
      title: name || null,
    });
    return [link, more(name)];
  });

export const linkedWithNames = (text) =>
  linked(text, (name) => name && h("span", { class: "soft" }, ` (${name})`));

export const unlinked = (text) => parts(text, elementName).join("");

export const bullets = (texts, link = linked, tag = "ul") =>
  texts.length > 0 &&
  h(
    tag,
    {},
    texts.map((text) => h("li", {}, link(text))),
  );
