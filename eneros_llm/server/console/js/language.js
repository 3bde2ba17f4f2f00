// English and Chinese. A label is written in English, and looked up in zh.json.

import { state, update, watch } from "./store.js";

const KEPT_AS = "eneros.language";
const chinese = await (await fetch(new URL("../zh.json", import.meta.url))).json();

const browsers = navigator.language.startsWith("zh") ? "zh" : "en";
update({ language: localStorage.getItem(KEPT_AS) ?? browsers });

export const isChinese = () => state.language === "zh";

/** The label in the chosen language, with each {name} filled in from `values`. */
export function t(english, values = {}) {
  const text = isChinese() && Object.hasOwn(chinese, english) ? chinese[english] : english;
  return text.replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
}

export const listed = (items) => items.join(isChinese() ? "、" : ", ");

export function switchLanguage() {
  update({ language: isChinese() ? "en" : "zh" });
  localStorage.setItem(KEPT_AS, state.language);
}

watch([], () => {
  document.documentElement.lang = isChinese() ? "zh-Hans" : "en";
  for (const node of document.querySelectorAll("[data-text], [data-label], [data-hint]")) {
    const { text, label, hint } = node.dataset;
    if (text) node.textContent = t(text);
    if (hint) node.placeholder = t(hint);
    if (label || hint) node.ariaLabel = t(label ?? hint);
  }
});
