// What stands nearest to trouble. It shows while no element is chosen.

import { h, table } from "../dom.js";
import { t } from "../language.js";
import { linkedWithNames } from "../links.js";
import { ranked, shownFrame } from "../store.js";
import { quantity } from "../wording.js";

export function watchlist() {
  const frame = shownFrame();
  const list = (title, field, ids) => {
    const row = (id) => [linkedWithNames(id), quantity(field).show(frame[field][id])];
    return ids.length > 0 && [h("h3", {}, title), table([], ids.map(row))];
  };
  const hint = t("Click an element, or press / to find one, to see its values and operate it.");
  return [
    h("p", { class: "soft" }, hint),
    list(t("Highest loading"), "loading_percent", ranked(frame.loading_percent).slice(0, 6)),
    list(t("Lowest voltage"), "vm_pu", ranked(frame.vm_pu).slice(-3).reverse()),
    list(t("Highest voltage"), "vm_pu", ranked(frame.vm_pu).slice(0, 3)),
  ];
}
