// The first page: problems, the set-up checklist, queues, charts and health.

import { call, get, isAdmin, session } from "../api.js";
import { chart } from "../chart.js";
import { h, refresh } from "../dom.js";
import { compact, duration, number, roughly } from "../format.js";
import { t } from "../language.js";
import { href, toast } from "../view.js";
import { button, choices, heading, linkButton, notice } from "../widgets.js";
import { checklist, isSetUp } from "./checklist.js";
import { shadow, switches, wecom } from "./health.js";
import { problemList } from "./problems.js";
import { queues } from "./queues.js";

const LIVE_MS = 2000;
const SLOWEST_CHART_MS = 20_000;

/** What is worth knowing, though it is not a problem. @param {Schemas["Status"]} status */
function notices({ pauses, dry_run, restored, sends }) {
  /** @param {"failed" | "unknown" | "held"} state @param {Tone} tone */
  const sendsIn = (state, tone) =>
    sends[state] > 0 &&
    notice(
      tone,
      t.overview[state](number(sends[state])),
      linkButton(href("outbox", null, { state }), t.overview.review),
    );
  return [
    pauses.some((pause) => pause.scope === "all") && notice("warn", t.overview.allPaused),
    dry_run && notice("warn", t.overview.dryRun),
    restored && notice("warn", t.overview.restored),
    sendsIn("failed", "warn"),
    sendsIn("unknown", "warn"),
    sendsIn("held", "info"),
  ];
}

function charts() {
  /** @type {(points: Schemas["Point"][], key: "messages" | "errors") => string} */
  const sum = (points, key) => number(points.reduce((total, point) => total + point[key], 0));
  return [
    chart({
      title: t.overview.messages,
      tick: compact,
      series: [["strong", (point) => point.messages]],
      read: (points) => [sum(points, "messages"), t.overview.received],
    }),
    chart({
      title: t.overview.replyTime,
      tick: duration,
      series: [
        ["faint", (point) => point.reply_p95_ms],
        ["cool", (point) => point.reply_median_ms],
      ],
      read: (points) => {
        const last = points.findLast((point) => point.reply_median_ms !== null);
        if (!last) return ["—", t.overview.noReplies];
        return [
          duration(last.reply_median_ms ?? 0),
          t.overview.median(duration(last.reply_p95_ms ?? 0), points.length > 1),
        ];
      },
    }),
    chart({
      title: t.overview.errors,
      tick: compact,
      series: [["alarm", (point) => point.errors]],
      read: (points) => [sum(points, "errors"), t.overview.lost],
    }),
  ];
}

/** @type {Page} */
export async function overview(view) {
  const about = h("span");
  const lead = h("div", "stack");
  const top = h("div", "sections");
  const health = h("div", "thirds");
  const bottom = h("div", "sections");
  const plots = charts();
  const ruleSet = await get("/v1/rules");
  let chartsDue = 0;
  const updateCharts = async () => {
    if (Date.now() < chartsDue) return;
    const { step_ms, points } = await get("/v1/history", { query: { minutes: Number(view.query.minutes) } });
    chartsDue = Date.now() + Math.min(step_ms / 3, SLOWEST_CHART_MS);
    for (const plot of plots) plot.draw(points);
  };
  const update = async () => {
    const [state] = await Promise.all([get("/v1/overview"), updateCharts()]);
    refresh(
      about,
      t.overview.about(state.status.version, roughly(state.now_ms - state.started_ms), number(state.errors)),
    );
    refresh(lead, problemList(state.status.problems), notices(state.status));
    refresh(top, !isSetUp(state) && checklist(state), queues(state));
    refresh(health, wecom(state.status), shadow(state, update), switches(state.status, ruleSet, update));
    refresh(bottom, isSetUp(state) && checklist(state));
  };
  await update();
  view.every(LIVE_MS, update);

  const rush = async () => {
    await call("post", "/v1/sandbox/rush");
    toast(t.overview.rushing);
  };
  const ranges = choices(t.overview.range, Object.entries(t.overview.ranges), view.query.minutes ?? "5", (minutes) => {
    view.remember({ minutes });
    chartsDue = 0;
    updateCharts().catch(view.reload);
  });
  return [
    heading(t.nav.overview, { about, actions: session.current?.demo && isAdmin() && button(t.overview.rush, rush) }),
    lead,
    top,
    h(
      "div",
      "stack",
      h("div", "spread", h("h2", "", t.overview.traffic), ranges),
      h(
        "div",
        "thirds",
        plots.map((plot) => plot.element),
      ),
    ),
    health,
    bottom,
  ];
}
