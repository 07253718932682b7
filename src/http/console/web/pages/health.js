// The overview's cards about WeCom, the shadow and the pause switches. Each turns red only for a
// listed problem, so that none contradicts the list.

import { call, isAdmin } from "../api.js";
import { h } from "../dom.js";
import { bytes, number, time } from "../format.js";
import { t, word } from "../language.js";
import { toast } from "../view.js";
import { badge, button, card, facts, figures, meter, notice, pauseSwitch } from "../widgets.js";
import { hasProblem, problemBadge } from "./problems.js";

/** @import { Code, Problem } from "./problems.js" */

const QUOTAS_SHOWN = 5;
const RECONCILE_NOTES_SHOWN = 3;

/** @type {Code[]} */
const CALL_PROBLEMS = [
  "secret_refused",
  "endpoint_failing",
  "calls_failing",
  "app_suspended",
  "refetch_failing",
  "directory_failing",
  "listing_loops",
  "kf_failing",
];
/** @type {Code[]} */
const RECONCILE_PROBLEMS = ["reconcile_failing", "reconcile_overdue", "mass_removal"];
/** What only one channel can suffer from. @type {Map<string, Code[]>} */
const CHANNEL_PROBLEMS = new Map([
  ["archive", ["archive_failing", "archive_key", "archive_gap"]],
  ["kf", ["kf_failing", "kf_account_unserved", "visitors_queued", "visitors_unanswered"]],
  ["smartbot", ["smartbot_disconnected"]],
]);

/** @param {Schemas["QuotaUse"]} quota @param {Problem[]} problems */
function quotaLine({ endpoint, used_last_minute, per_minute, blocked_by }, problems) {
  const left = blocked_by ? 0 : Math.max(0, per_minute - used_last_minute);
  const tone = left < per_minute / 10 ? "warn" : "info";
  return h(
    "li",
    "",
    h(
      "div",
      "spread",
      h("code", { class: "line", title: endpoint }, endpoint.replace("externalcontact/", "")),
      h("span", "muted", `${number(left)} / ${number(per_minute)}`),
    ),
    meter([left / per_minute, hasProblem(problems, CALL_PROBLEMS, endpoint) ? "bad" : tone]),
    blocked_by && h("p", "problem", blocked_by),
  );
}

/** @param {Schemas["Status"]} status */
export function wecom({ breaker, quotas, smartbot, problems }) {
  const pressure = (/** @type {Schemas["QuotaUse"]} */ quota) =>
    quota.blocked_by ? Number.MAX_VALUE : quota.used_last_minute;
  const busiest = quotas.toSorted((a, b) => pressure(b) - pressure(a)).slice(0, QUOTAS_SHOWN);
  /** @type {(code: Code, isWell: boolean) => Tone} */
  const toneOf = (code, isWell) => {
    if (hasProblem(problems, [code])) return "bad";
    return isWell ? "plain" : "warn";
  };
  return card(
    t.health.wecom,
    h(
      "div",
      "body",
      facts([
        [t.health.apiCalls, hasProblem(problems, CALL_PROBLEMS) ? problemBadge() : badge(t.health.callsWork, "good")],
        [t.health.breaker, badge(t.health.levels[breaker], toneOf("calls_failing", breaker === "healthy"))],
        smartbot && [
          t.channels.smartbot,
          badge(t.health.sockets[smartbot], toneOf("smartbot_disconnected", smartbot === "subscribed")),
        ],
      ]),
      h("h3", "", t.health.quota),
      busiest.length
        ? h(
            "ul",
            "stack",
            busiest.map((quota) => quotaLine(quota, problems)),
          )
        : h("p", "muted", t.health.noCalls),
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
export function shadow({ status, database_bytes, disk_free_bytes }, changed) {
  const { counts, sync, last_backup_ms, problems } = status;
  /** @type {(codes: Code[], value: Child) => Child} */
  const flagged = (codes, value) => [value, hasProblem(problems, codes) && [" ", problemBadge()]];
  const reconcile = async () => {
    await call("post", "/v1/sync");
    toast(t.health.asked);
    await changed();
  };
  const { last } = sync;
  const corrected =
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
          flagged(
            RECONCILE_PROBLEMS,
            last?.finished_ms
              ? [time(last.finished_ms), !last.first_import && ` · ${t.health.corrected(number(corrected ?? 0))}`]
              : t.never,
          ),
        ],
        [t.health.lastBackup, flagged(["backup_overdue"], last_backup_ms ? time(last_backup_ms) : t.never)],
        [
          t.health.database,
          flagged(
            ["disk_low", "wal_large", "stage_failing"],
            t.health.space(bytes(database_bytes), bytes(disk_free_bytes)),
          ),
        ],
      ]),
      last?.mass_removal && !hasProblem(problems, ["mass_removal"]) && notice("warn", t.health.massRemoval),
      last?.problems.slice(0, RECONCILE_NOTES_SHOWN).map((note) => h("p", "muted fine", note)),
    ),
  );
}

/** @param {Schemas["Pause"]} which @param {Problem[]} problems */
function isAffected({ scope, name }, problems) {
  if (scope === "offers") return hasProblem(problems, ["offers_paused"]);
  if (scope === "channel" && hasProblem(problems, CHANNEL_PROBLEMS.get(name) ?? [])) return true;
  return hasProblem(problems, ["sends_failing", "sends_expiring", "pause_unknown"], name);
}

/** @param {Schemas["Status"]} status @param {Schemas["Rules"]} ruleSet @param {() => unknown} changed */
export function switches({ pauses, problems }, ruleSet, changed) {
  const channels = [...ruleSet.inbound, ...ruleSet.outbound];
  /** @type {Schemas["Pause"][]} */
  const listed = [
    { scope: "all", name: "" },
    { scope: "offers", name: "" },
    ...channels.map((name) => /** @type {const} */ ({ scope: "channel", name })),
    ...pauses.filter(({ scope, name }) => name && !(scope === "channel" && channels.includes(name))),
  ];
  const line = (/** @type {Schemas["Pause"]} */ which) => {
    const label = t.pause.scopes[which.scope](which.scope === "channel" ? word(t.channels, which.name) : which.name);
    return h(
      "li",
      "spread",
      h("span", "row", label, isAffected(which, problems) && problemBadge()),
      pauseSwitch(which, label, pauses, changed),
    );
  };
  return card(
    t.pause.title,
    h("div", "body", h("ul", "stack", listed.map(line)), h("p", "muted fine", t.pause.elsewhere)),
  );
}
