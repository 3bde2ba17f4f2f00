// Who is signed in, and whether the page is live.

import { forgetToken, keepToken } from "../api.js";
import { byId, fill, h } from "../dom.js";
import { chinese, isChinese, label, said, switchLanguage, t } from "../language.js";
import { state, watch } from "../store.js";
import { clock, levelName } from "../wording.js";

function render() {
  const { connection, me, refusal, heardAt } = state;
  const isOut = connection === "signed_out";
  const words = { live: t("Connected"), connecting: t("Connecting"), lost: t("Not connected") };
  document.body.dataset.connection = connection;
  fill(byId("connection"), words[connection]);
  fill(byId("user"), me && !isOut && [h("b", {}, me.name), " ", who(me)]);
  fill(byId("refusal"), isOut && refusal && said(refusal, "detail"));
  byId("sign-in").hidden = !isOut;
  byId("sign-out").hidden = isOut;
  byId("loading").hidden = connection !== "connecting";
  byId("offline").hidden = connection !== "lost";
  fill(
    byId("offline"),
    h("b", {}, t("No connection to the server. Trying again.")),
    heardAt &&
      ` ${t("This is the grid as of {time}, and commands are off.", { time: clock(heardAt) })}`,
    refusal && ` ${said(refusal, "detail")}`,
  );
  Object.assign(
    byId("language"),
    isChinese()
      ? { textContent: "English", lang: "en" }
      : { textContent: chinese.label[label("Chinese")], lang: "zh-Hans" },
  );
  if (isOut) byId("token").focus();
}

const who = ({ level, tenant }) => [levelName(level), tenant].filter(Boolean).join(" · ");

/** Signing in or out loads the page afresh, so nothing of one user's is left for the next. */
export function startSession() {
  byId("language").onclick = switchLanguage;
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    keepToken(byId("token").value);
    location.reload();
  };
  byId("sign-out").onclick = () => {
    forgetToken();
    location.reload();
  };
  watch(["connection", "me", "refusal"], render);
}
