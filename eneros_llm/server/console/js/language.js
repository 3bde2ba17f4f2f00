// English and Chinese. A label is written in English, and looked up in the server's catalogue.
// The server's own sentences come in both languages.

import { state, update, watch } from "./store.js";

const KEPT_AS = "eneros.language";
/** The Chinese of each `label`, `status` and `table`, by its English. */
export const chinese = await (await fetch(new URL("../zh.json", import.meta.url))).json();

const browsers = navigator.language.startsWith("zh") ? "zh" : "en";
update({ language: localStorage.getItem(KEPT_AS) ?? browsers });

export const isChinese = () => state.language === "zh";

/** The label in the chosen language, with each {name} filled in from `values`. */
export function t(english, values = {}) {
  const isKnown = isChinese() && Object.hasOwn(chinese.label, english);
  const text = isKnown ? chinese.label[english] : english;
  return text.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

/** Marks a label for the catalogue where it is kept in English, to be given to `t` later. */
export const label = (english) => english;

/** A sentence of the server's, or a list of them, in Chinese if that is chosen and it has any. */
export const said = (data, key) => (isChinese() && data[`${key}_zh`]) || data[key];

export const listed = (items) => items.join(isChinese() ? "、" : ", ");

export function switchLanguage() {
  update({ language: isChinese() ? "en" : "zh" });
  localStorage.setItem(KEPT_AS, state.language);
}

watch([], () => {
  document.documentElement.lang = isChinese() ? "zh-Hans" : "en";
  for (const node of document.querySelectorAll("[data-text], [data-label], [data-hint]")) {
    const { text, label: name, hint } = node.dataset;
    if (text) node.textContent = t(text);
    if (hint) node.placeholder = t(hint);
    if (name || hint) node.ariaLabel = t(name ?? hint);
  }
});
