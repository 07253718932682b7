// The list of customers, and each customer's page.

import { call, get, isAdmin, unlessMissing } from "../api.js";
import { fill, h } from "../dom.js";
import { scalar, time } from "../format.js";
import { t } from "../language.js";
import { listing, searchBox, table } from "../lists.js";
import { said, summary } from "../trail.js";
import { verdict } from "../verdict.js";
import { confirmed, href, toast } from "../view.js";
import {
  badge,
  button,
  card,
  chips,
  code,
  empty,
  facts,
  heading,
  link,
  linkButton,
  named,
  standing,
} from "../widgets.js";

const RECENT = 8;

/** @param {Schemas["CustomerView"]} customer */
const standingOf = ({ relations, vip_level }) =>
  standing({ relation: relations.length ? "friend" : "stranger", vip_level });

/** @param {Schemas["CustomerView"][]} items */
export function customerTable(items) {
  /** @type {(customer: Schemas["CustomerView"], pick: (relation: Schemas["RelationView"]) => string[]) => string[]} */
  const across = ({ relations }, pick) => [...new Set(relations.flatMap(pick))];
  // A search finds a customer once for each relation, and those may fall on different pages.
  const distinct = [...new Map(items.map((customer) => [customer.external_userid, customer])).values()];
  return table(
    [
      [t.name, ({ external_userid, name }) => named(href("customers", external_userid), name, external_userid), "wide"],
      [t.groups.standing, standingOf],
      [
        t.customers.sales,
        (customer) => across(customer, (relation) => [relation.sales_name ?? relation.sales_userid]).join(t.comma),
      ],
      [t.customers.tags, (customer) => chips(across(customer, (relation) => relation.tag_names))],
      [t.customers.phone, (customer) => across(customer, (relation) => relation.phones).join(t.comma), "muted"],
    ],
    distinct,
  );
}

/** @type {Page} */
export async function customers(view) {
  const list = listing(
    (cursor) => get("/v1/customers", { query: { q: view.query.q, cursor } }),
    customerTable,
    () => (view.query.q ? empty(t.noMatch, t.customers.noMatchHint) : empty(t.customers.none, t.afterImport)),
  );
  await list.redraw();
  return [
    heading(t.nav.customers),
    card(null, h("div", "toolbar", searchBox(view, t.customers.search, list.redraw)), list.element),
  ];
}

/** @param {Schemas["Claim"]} claim */
function claimLine({ offer, claimed_ms, expires_ms, redeemed_ms }) {
  const hasExpired = expires_ms !== null && expires_ms < Date.now();
  const state = redeemed_ms
    ? badge(t.offers.redeemed, "good")
    : hasExpired
      ? badge(t.states.expired)
      : badge(t.offers.claimed, "info");
  return h(
    "li",
    "spread",
    h("span", "", offer),
    h("span", "row", h("span", "muted", time(redeemed_ms ?? claimed_ms)), state),
  );
}

/** @param {Schemas["RelationView"]} relation */
const relationLine = ({ sales_userid, sales_name, tag_names, remark, phones }) =>
  h(
    "li",
    "",
    link(href("people", sales_userid), h("strong", "", sales_name ?? sales_userid)),
    facts([
      [t.customers.tags, tag_names.length ? chips(tag_names) : "—"],
      remark !== "" && [t.customers.remark, remark],
      phones.length > 0 && [t.customers.phone, phones.join(t.comma)],
    ]),
  );

/** @param {Schemas["CustomerView"] | null} found */
function record(found) {
  if (!found) return card(t.customers.relations, empty(t.customers.nobodys, t.customers.nobodysHint));
  const { relations, removed, attributes, claims } = found;
  const values = Object.entries(attributes);
  return [
    card(
      t.customers.relations,
      h(
        "ul",
        "divided",
        relations.map(relationLine),
        removed.map((sales) =>
          h("li", "spread", link(href("people", sales), sales), badge(t.customers.removed, "warn")),
        ),
      ),
    ),
    card(
      t.customers.attributes,
      h(
        "div",
        "body",
        values.length
          ? facts(values.map(([name, value]) => [name, scalar(value)]))
          : h("p", "muted", t.customers.noAttributes),
      ),
    ),
    card(
      t.customers.claims,
      h("div", "body", claims.length ? h("ul", "stack", claims.map(claimLine)) : h("p", "muted", t.customers.noClaims)),
    ),
  ];
}

/** @param {Schemas["MessageView"]} message @param {Schemas["Rules"]} ruleSet */
function messageLine(message, ruleSet) {
  const { tone, title, why } = verdict(message, ruleSet);
  return h(
    "li",
    "",
    h(
      "div",
      "spread",
      h("a", { class: "main clamp", dir: "auto", href: href("messages", message.seq) }, said(message) || "—"),
      badge(title, tone),
    ),
    h(
      "p",
      "muted fine",
      time(message.received_ms),
      ` · ${message.chat_name ?? message.chat_id ?? t.oneToOne}`,
      tone !== "plain" && why && ` · ${why}`,
    ),
  );
}

/** The page of a customer or a stranger. @type {Page} */
export async function customer(view) {
  const path = { external_userid: view.id };
  const [found, ruleSet, recent, wanted] = await Promise.all([
    unlessMissing(get("/v1/customers/{external_userid}", { path })),
    get("/v1/rules"),
    get("/v1/inbox", { query: { q: view.id, limit: RECENT } }),
    get("/v1/inbox", { query: { q: view.id, limit: RECENT, matched: true } }),
  ]);
  const bySeq = new Map([...recent.items, ...wanted.items].map((message) => [message.seq, message]));
  const messages = [...bySeq.values()].sort((a, b) => b.seq - a.seq);
  const latest = [...wanted.items, ...messages].find((message) => message.kind !== "servicer_reply") ?? messages.at(0);
  const name = found?.name || latest?.sender_name || view.id;
  const side = h("div", "sections", record(found));

  const reveal = button(t.customers.showPhones, async () => {
    const whole = await get("/v1/customers/{external_userid}", { path, query: { phones: true } });
    fill(side, record(whole));
    document.querySelector("h1")?.replaceChildren(whole.name || name);
    reveal.remove();
    toast(t.customers.phonesNoted, "info");
  });
  const erase = async () => {
    if (!(await confirmed(t.customers.askErase(name), t.customers.eraseMeans, t.customers.erase))) return;
    await call("delete", "/v1/customers/{external_userid}", { path });
    toast(t.customers.erased);
    location.hash = href("customers");
  };
  return [
    heading(name, {
      back: "customers",
      marks: found
        ? standingOf(found)
        : standing({ relation: latest?.trail.relation === "staff" ? "staff" : "stranger", vip_level: 0 }),
      about: code(view.id),
      actions: [
        linkButton(href("try", null, { sender: view.id, chat: latest?.chat_id }), t.customers.tryAs),
        isAdmin() && [found && reveal, button(t.customers.erase, erase, "quiet harsh")],
      ],
    }),
    h(
      "div",
      "split",
      h(
        "div",
        "sections",
        latest &&
          h(
            "div",
            "stack",
            h(
              "p",
              "muted clamp",
              t.customers.latest,
              link(href("messages", latest.seq), "“", said(latest), "”"),
              " · ",
              time(latest.received_ms),
            ),
            summary(latest, ruleSet, found),
          ),
        card(
          {
            title: t.customers.recent,
            aside: (latest || recent.next_cursor) && link(href("messages", null, { q: view.id }), t.all),
          },
          latest
            ? h(
                "ul",
                "divided",
                messages.map((message) => messageLine(message, ruleSet)),
              )
            : empty(t.messages.noneFrom, recent.next_cursor ? t.messages.olderUnread : t.messages.noneFromHint),
        ),
      ),
      side,
    ),
  ];
}
