// One search over customers, staff, groups and departments. A single match opens at once.

import { get } from "../api.js";
import { t } from "../language.js";
import { href } from "../view.js";
import { card, empty, heading, link } from "../widgets.js";
import { customerTable } from "./customers.js";
import { departmentTable } from "./departments.js";
import { groupTable } from "./groups.js";
import { peopleTable } from "./people.js";

const SHOWN = 8;

/** @type {Page} */
export async function find(view) {
  const { q = "" } = view.query;
  const query = { q, limit: SHOWN };
  const [customers, people, groups, departments] = await Promise.all([
    get("/v1/customers", { query }),
    get("/v1/staff", { query }),
    get("/v1/groups", { query }),
    get("/v1/departments", { query }),
  ]);
  const addresses = [
    ...customers.items.map((one) => href("customers", one.external_userid)),
    ...people.items.map((one) => href("people", one.userid)),
    ...groups.items.map((one) => href("groups", one.chat_id)),
    ...departments.items.map((one) => href("departments", one.id)),
  ];
  if (addresses.length === 1 && !customers.next_cursor && view.isOpen) location.replace(addresses[0]);
  /** @template T @param {keyof typeof t.nav} page @param {{ items: T[], next_cursor: string | null }} found @param {(items: T[]) => Child} draw */
  const section = (page, { items, next_cursor }, draw) =>
    (items.length > 0 || next_cursor) &&
    card(
      { title: t.nav[page], aside: next_cursor && page !== "departments" && link(href(page, null, { q }), t.all) },
      draw(items),
    );
  return [
    heading(t.find.title(q)),
    section("customers", customers, customerTable),
    section("people", people, peopleTable),
    section("groups", groups, groupTable),
    section("departments", departments, departmentTable),
    !addresses.length &&
      card(null, empty(t.noMatch, [t.customers.noMatchHint, " ", link(href("customers", q), t.find.asId)])),
  ];
}
