// Starts the console, and shows the page that the address names.

import { ApiError, get, session } from "./api.js";
import { fill } from "./dom.js";
import { locale, t } from "./language.js";
import { audit } from "./pages/audit.js";
import { customer, customers } from "./pages/customers.js";
import { data } from "./pages/data.js";
import { departments } from "./pages/departments.js";
import { find } from "./pages/find.js";
import { group, groups } from "./pages/groups.js";
import { message, messages } from "./pages/messages.js";
import { offers } from "./pages/offers.js";
import { outbox } from "./pages/outbox.js";
import { overview } from "./pages/overview.js";
import { people, person } from "./pages/people.js";
import { rules } from "./pages/rules.js";
import { signIn } from "./pages/sign-in.js";
import { storms } from "./pages/storms.js";
import { tryIt } from "./pages/try.js";
import { shell } from "./shell.js";
import { View, explain } from "./view.js";
import { button, heading, notice } from "./widgets.js";

/** For each name in an address: the page without an id, and the page with one. @type {Map<string, [Page, Page?]>} */
const PAGES = new Map([
  ["overview", [overview]],
  ["messages", [messages, message]],
  ["outbox", [outbox]],
  ["try", [tryIt]],
  ["rules", [rules]],
  ["offers", [offers]],
  ["groups", [groups, group]],
  ["customers", [customers, customer]],
  ["data", [data]],
  ["people", [people, person]],
  ["departments", [departments, departments]],
  ["storms", [storms]],
  ["audit", [audit]],
  ["find", [find]],
]);

/** @type {View | undefined} */
let current;
/** @type {ReturnType<typeof shell> | undefined} */
let frame;

/** @param {View} view */
async function contentOf(view) {
  try {
    const page = PAGES.get(view.page)?.[view.id ? 1 : 0];
    if (!page) throw new ApiError(404, "not_found", "");
    return await page(view);
  } catch (error) {
    const isMissing = error instanceof ApiError && error.status === 404;
    return [
      heading(isMissing ? t.missing : t.failed),
      notice("bad", explain(error), !isMissing && button(t.retry, view.reload)),
    ];
  }
}

/** The old page stays until the new one is ready, so nothing flickers. @param {boolean} isNew */
async function show(isNew) {
  if (!frame) return;
  if (current) current.isOpen = false;
  const { main, select } = frame;
  const view = (current = new View(() => show(false)));
  select(view.page);
  main.ariaBusy = "true";
  const content = await contentOf(view);
  if (!view.isOpen) return;
  const focused = document.activeElement?.id;
  fill(main, content);
  main.ariaBusy = null;
  document.body.classList.remove("stale");
  document.title = `${main.querySelector("h1")?.textContent} · wecom-edge`;
  if (isNew) scrollTo(0, 0);
  (isNew ? main.querySelector("h1") : document.getElementById(focused ?? ""))?.focus({ preventScroll: true });
}

/** @param {Schemas["SignedIn"] | null} who */
function enter(who) {
  if (current) current.isOpen = false;
  session.current = who;
  frame = who ? shell(who) : undefined;
  document.title = "wecom-edge";
  fill(document.body, frame?.parts ?? signIn(enter));
  document.getElementById("token")?.focus();
  show(true);
}

document.documentElement.lang = locale;
session.onEnd = () => enter(null);
addEventListener("hashchange", () => show(true));
enter(await get("/session").catch(() => null));
