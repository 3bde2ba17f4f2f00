// Finds elements by id, kind or name, in either language.

import { byId, fill, h } from "../dom.js";
import { t } from "../language.js";
import { state } from "../store.js";
import { elementName, kindName, kindOf } from "../wording.js";
import { show } from "./map.js";

const MOST_MATCHES = 12;

const plain = (text) => text.normalize("NFKC").toLowerCase().replaceAll(":", " ").trim();

/**
 * An exact name comes first, then an exact id, then whatever holds all the words. "Bus 117" may be
 * either, and names are what people know. With its colon, it is an id.
 */
function find(query) {
  const words = plain(query).split(/\s+/);
  const joined = words.join("");
  const [isAnId, ranked] = [query.normalize("NFKC").includes(":"), [[], [], [], []]];
  for (const element of joined ? state.elements.values() : []) {
    const { id, name } = element;
    const keys = [id, elementName(id), name].map(plain);
    const text = `${keys.join(" ")} ${plain(kindName(element.kind ?? kindOf(id)))}`;
    const [isId, isChineseId, isName] = keys.map((key) => key.replaceAll(" ", "") === joined);
    if (isId || isChineseId || isName) ranked[(isAnId ? isId : isName) ? 0 : 1].push(element);
    else if (words.every((word) => text.includes(word))) {
      ranked[words.includes(id.split(":")[1]) ? 2 : 3].push(element);
    }
  }
  return ranked.flat().slice(0, MOST_MATCHES);
}

export function startSearch() {
  const [input, list] = [byId("search"), byId("matches")];
  let [matches, active] = [[], 0];

  function choose({ id }) {
    input.value = "";
    show(id);
    byId("inspector").focus();
  }

  function render() {
    list.hidden = !input.value.trim() || document.activeElement !== input;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", matches.length ? `match-${active}` : "");
    const option = (element, place) => {
      const onmousedown = (event) => {
        event.preventDefault();
        choose(element);
      };
      const attributes = { id: `match-${place}`, role: "option", onmousedown };
      return h(
        "li",
        { ...attributes, "aria-selected": String(place === active) },
        elementName(element.id),
        h("span", { class: "soft" }, element.name),
      );
    };
    fill(list, matches.length ? matches.map(option) : h("li", {}, t("Nothing matches")));
  }

  input.oninput = input.onfocus = () => {
    [matches, active] = [find(input.value), 0];
    render();
  };
  input.onblur = render;
  input.onkeydown = (event) => {
    if (event.isComposing || !matches.length) return;
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      event.preventDefault();
      active = (active + move + matches.length) % matches.length;
      render();
    } else if (event.key === "Enter") {
      choose(matches[active]);
    }
  };
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    input.focus();
  });
}
