import { call, get, isAdmin, session } from "../api.js";
import { chart } from "../chart.js";
import { h, refresh } from "../dom.js";
import { compact, duration, number, roughly } from "../format.js";
import { t } from "../language.js";
import { href, toast } from "../view.js";
import { badge, button, card, choices, code, heading, linkButton, mark, notice } from "../widgets.js";
import { shadow, switches, wecom } from "./health.js";
import { queues } from "./queues.js";

const LIVE_MS = 2000;
const SLOWEST_CHART_MS = 20_000;

/** What to type, in any language. @type {Record<string, string>} */
const SETUP_HINTS = {
  import: "wecom-edge check",
  callback: "https://HOST/callback/app",
  rules: "[[rule]]",
  backup: "wecom-edge backup --to DIR --keep 7",
  channel: "[kf]  [bridge.NAME]",
  permissions: "[[org.grant]]",
  alerts: "[alerts]",
};

/** @param {Schemas["Overview"]} overview */
function checklist({ setup, status }) {
  const needed = setup.filter((step) => !step.optional);
  const done = needed.filter((step) => step.done).length;
  const line = (/** @type {Schemas["SetupStep"]} */ { name, done, optional }) => {
    const [title, how] = t.setup.steps[/** @type {keyof typeof t.setup.steps} */ (name)];
    const problem = name === "import" && status.sync.current?.last_error;
    return h(
      "li",
      "",
      mark(done ? "good" : problem ? "bad" : "plain"),
      h(
        "div",
        "",
        h(
          "div",
          "row",
          h("strong", "", title),
          done ? badge(t.setup.done, "good") : optional && badge(t.setup.optional),
        ),
        !done && h("p", "muted", how, " ", SETUP_HINTS[name] && code(SETUP_HINTS[name])),
        !done && problem && h("p", "problem", problem),
      ),
    );
  };
  return (
    done < needed.length &&
    card(
      { title: t.setup.title, aside: h("span", "muted", t.setup.progress(done, needed.length)) },
      h("ol", "checklist", setup.map(line)),
    )
  );
}

/** @param {Schemas["Status"]} status */
function warnings({ pauses, dry_run, restored, breaker, sends }) {
  /** @param {"failed" | "unknown" | "held"} state @param {Tone} tone */
  const troubled = (state, tone) =>
    sends[state] > 0 &&
    notice(
      tone,
      t.overview[state](number(sends[state])),
      linkButton(href("outbox", null, { state }), t.overview.review),
    );
  return [
    pauses.some((pause) => pause.scope === "all") && notice("bad", t.overview.allPaused),
    breaker !== "healthy" && notice("warn", t.overview.breaker(t.health.levels[breaker])),
    dry_run && notice("warn", t.overview.dryRun),
    restored && notice("warn", t.overview.restored),
    troubled("failed", "bad"),
    troubled("unknown", "warn"),
    troubled("held", "warn"),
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
  const [about, alerts, top, bottom] = [h("span"), h("div", "stack"), h("div", "sections"), h("div", "thirds")];
  const plots = charts();
  const book = await get("/v1/rules");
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
    refresh(alerts, warnings(state.status));
    refresh(top, checklist(state), queues(state));
    refresh(bottom, wecom(state.status), shadow(state, update), switches(state.status.pauses, book, update));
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
    alerts,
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
    bottom,
  ];
}
