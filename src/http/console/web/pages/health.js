// The overview's lower half: WeCom, the shadow, and the pause switches.

import { call, isAdmin } from "../api.js";
import { h } from "../dom.js";
import { bytes, number, time } from "../format.js";
import { t, word } from "../language.js";
import { toast } from "../view.js";
import { badge, button, card, facts, figures, meter, notice, pauseSwitch } from "../widgets.js";

const QUOTAS_SHOWN = 5;
const PROBLEMS_SHOWN = 3;

/** @type {Record<Schemas["Level"], Tone>} */
const BREAKER_TONES = { healthy: "good", alert: "warn", backup: "warn", plain_text: "bad" };

/** @param {Schemas["QuotaUse"]} quota */
function quotaLine({ endpoint, used_last_minute, per_minute, blocked_by }) {
  const left = blocked_by ? 0 : Math.max(0, per_minute - used_last_minute);
  return h(
    "li",
    "",
    h(
      "div",
      "spread",
      h("code", { class: "line", title: endpoint }, endpoint.replace("externalcontact/", "")),
      h("span", "muted", `${number(left)} / ${number(per_minute)}`),
    ),
    meter([left / per_minute, left < per_minute / 10 ? "bad" : "good"]),
    blocked_by && h("p", "problem", blocked_by),
  );
}

/** @param {Schemas["Status"]} status */
export function wecom({ breaker, quotas, smartbot }) {
  const pressure = (/** @type {Schemas["QuotaUse"]} */ quota) =>
    quota.blocked_by ? Number.MAX_VALUE : quota.used_last_minute;
  const busiest = quotas.toSorted((a, b) => pressure(b) - pressure(a)).slice(0, QUOTAS_SHOWN);
  return card(
    t.health.wecom,
    h(
      "div",
      "body",
      facts([
        [t.health.breaker, badge(t.health.levels[breaker], BREAKER_TONES[breaker])],
        smartbot && [
          t.channels.smartbot,
          badge(t.health.sockets[smartbot], smartbot === "subscribed" ? "good" : "bad"),
        ],
      ]),
      h("h3", "", t.health.quota),
      busiest.length ? h("ul", "stack", busiest.map(quotaLine)) : h("p", "muted", t.health.noCalls),
    ),
  );
}

/** @param {Schemas["SyncStatus"]} sync */
function progress({ current, calls_left }) {
  return (
    current &&
    h(
      "div",
      "stack",
      h(
        "div",
        "spread",
        h("strong", "", current.first_import ? t.health.importing : t.health.reconciling),
        current.staff > 0 && h("span", "muted", t.health.calls(number(current.calls), number(calls_left))),
      ),
      meter([current.staff ? current.calls / (current.calls + calls_left) : 0, "info"]),
      current.last_error && h("p", "problem", current.last_error),
    )
  );
}

/** @param {Schemas["Overview"]} overview @param {() => unknown} changed */
export function shadow({ status: { counts, sync, last_backup_ms }, database_bytes, disk_free_bytes }, changed) {
  const reconcile = async () => {
    await call("post", "/v1/sync");
    toast(t.health.asked);
    await changed();
  };
  const { last } = sync;
  const mended =
    last &&
    [last.relations, last.groups].reduce((sum, { added, changed, removed }) => sum + added + changed + removed, 0);
  return card(
    { title: t.health.shadow, aside: isAdmin() && button(t.health.reconcile, reconcile, "small", "reconcile") },
    h(
      "div",
      "body",
      figures([
        [t.health.relations, number(counts.relations)],
        [t.nav.groups, number(counts.groups)],
        [t.health.members, number(counts.members)],
        [t.health.staff, number(counts.staff)],
        [t.nav.departments, number(counts.departments)],
      ]),
      progress(sync),
      facts([
        [
          t.health.lastReconcile,
          last?.finished_ms
            ? [time(last.finished_ms), !last.first_import && ` · ${t.health.mended(number(mended ?? 0))}`]
            : t.never,
        ],
        [t.health.lastBackup, last_backup_ms ? time(last_backup_ms) : badge(t.never, "warn")],
        [t.health.database, t.health.space(bytes(database_bytes), bytes(disk_free_bytes))],
      ]),
      last?.mass_removal && notice("warn", t.health.massRemoval),
      last?.problems.slice(0, PROBLEMS_SHOWN).map((problem) => h("p", "problem", problem)),
    ),
  );
}

/** @param {Schemas["Pause"][]} pauses @param {Schemas["Rules"]} book @param {() => unknown} changed */
export function switches(pauses, book, changed) {
  const channels = [...book.inbound, ...book.outbound];
  /** @type {Schemas["Pause"][]} */
  const listed = [
    { scope: "all", name: "" },
    { scope: "offers", name: "" },
    ...channels.map((name) => /** @type {const} */ ({ scope: "channel", name })),
    ...pauses.filter(({ scope, name }) => name && !(scope === "channel" && channels.includes(name))),
  ];
  const line = (/** @type {Schemas["Pause"]} */ which) => {
    const label = t.pause.scopes[which.scope](which.scope === "channel" ? word(t.channels, which.name) : which.name);
    return h("li", "spread", h("span", "", label), pauseSwitch(which, label, pauses, changed));
  };
  return card(
    t.pause.title,
    h("div", "body", h("ul", "stack", listed.map(line)), h("p", "muted fine", t.pause.elsewhere)),
  );
}
