// The key to the picture: every state, and the symbols that this grid uses.

import { byId, fill, h } from "../dom.js";
import { t } from "../language.js";
import { state, watch } from "../store.js";
import { kindName, kindOf } from "../wording.js";
import { icon, looks, stateName, unitSymbol } from "./looks.js";

export function startLegend() {
  const { branches, switches, units } = state.drawing;
  const used = new Set([
    ...branches.map((branch) => kindOf(branch.id)),
    ...switches.map((device) => device.kind),
    ...units.map((unit) => unitSymbol(unit.id)),
  ]);
  const symbols = Object.keys(looks.symbols).filter((name) => used.has(name));
  const row = (name, words) => h("li", {}, icon(name), words);
  const roomy = matchMedia("(min-width: 1100px)");
  (roomy.onchange = () => (byId("legend").open = roomy.matches))();
  watch([], () =>
    fill(
      byId("legend").lastElementChild,
      row("live", t("Live; wider with load")),
      Object.keys(looks.legend).map((name) => row(name, stateName(name))),
      symbols.map((name) => row(name, name === "other" ? t("Other") : kindName(name))),
    ),
  );
}
