// The two sets of tabs. The arrow keys move within a set.

import { byId } from "../dom.js";
import { state, update, watch } from "../store.js";

export function startTabs() {
  byId("enlarge").onclick = ({ target }) => {
    target.ariaPressed = String(document.body.classList.toggle("enlarged"));
  };
  for (const list of document.querySelectorAll("[role=tablist]")) {
    const [tabs, part] = [[...list.children], list.dataset.part];
    const panelOf = (tab) => tab.getAttribute("aria-controls");
    tabs.forEach((tab, place) => {
      tab.id = `${panelOf(tab)}-tab`;
      byId(panelOf(tab)).setAttribute("aria-labelledby", tab.id);
      tab.onclick = () => update({ [part]: panelOf(tab) });
      tab.onkeydown = ({ key }) => {
        const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (!by) return;
        const next = tabs.at((place + by) % tabs.length);
        next.click();
        next.focus();
      };
    });
    watch([part], () => {
      for (const tab of tabs) {
        const isShown = panelOf(tab) === state[part];
        Object.assign(tab, { ariaSelected: String(isShown), tabIndex: isShown ? 0 : -1 });
        byId(panelOf(tab)).hidden = !isShown;
      }
    });
  }
}
