// The list of groups, and each group's members.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { t, word } from "../language.js";
import { listing, pageOf, searchBox, table } from "../lists.js";
import { href } from "../view.js";
import {
  badge,
  card,
  choices,
  code,
  empty,
  heading,
  link,
  linkButton,
  named,
  pauseSwitch,
  standing,
} from "../widgets.js";

const MEMBERS_IN_A_PAGE = 50;

/** @param {Schemas["GroupStatus"]} status */
const statusBadge = (status) => badge(t.groups.statuses[status], status === "active" ? "good" : "plain");

/** @param {Schemas["GroupEntry"][]} items */
export const groupTable = (items) =>
  table(
    [
      [t.name, ({ chat_id, name }) => named(href("groups", chat_id), name, chat_id), "wide"],
      [t.groups.owner, ({ owner, owner_name }) => link(href("people", owner), owner_name ?? owner)],
      [t.status, ({ status }) => statusBadge(status)],
      [t.groups.members, ({ member_count }) => number(member_count), "number"],
    ],
    items,
  );

/** @type {Page} */
export async function groups(view) {
  const list = listing(
    (cursor) => get("/v1/groups", { query: { q: view.query.q, cursor } }),
    groupTable,
    () => (view.query.q ? empty(t.noMatch) : empty(t.groups.none, t.afterImport)),
  );
  await list.redraw();
  return [
    heading(t.nav.groups),
    card(null, h("div", "toolbar", searchBox(view, t.groups.search, list.redraw)), list.element),
  ];
}

/** @param {Schemas["MemberView"]} member */
const kindOf = ({ vip_level, relation }) => (vip_level > 0 ? "vip" : relation);

/** @type {Page} */
export async function group(view) {
  const [found, { pauses }] = await Promise.all([
    get("/v1/groups/{chat_id}", { path: { chat_id: view.id } }),
    get("/v1/status"),
  ]);
  const { chat_id, name, owner, owner_name, members } = found;
  const list = listing(
    async (cursor) => {
      const { q = "", kind } = view.query;
      const fitting = members.filter(
        (member) =>
          (!kind || kindOf(member) === kind) && `${member.name}\n${member.id}`.toLowerCase().includes(q.toLowerCase()),
      );
      return pageOf(fitting, cursor, MEMBERS_IN_A_PAGE);
    },
    (items) =>
      table(
        [
          [
            t.name,
            ({ id, name, kind }) => named(href(kind === "staff" ? "people" : "customers", id), name, id),
            "wide",
          ],
          [t.groups.standing, standing],
          [t.groups.joined, ({ join_scene }) => word(t.groups.scenes, String(join_scene)), "muted"],
          [
            t.actions,
            ({ id }) => link(href("try", null, { sender: id, chat: chat_id }), t.customers.tryAs),
            "tight bare",
          ],
        ],
        items,
      ),
    () => empty(t.noMatch),
  );
  await list.redraw();
  /** @type {[string, string][]} */
  const kinds = Object.entries({ vip: "VIP", ...t.relations }).flatMap(([kind, label]) => {
    const count = members.filter((member) => kindOf(member) === kind).length;
    return count ? [[kind, `${label} ${number(count)}`]] : [];
  });
  const filter = choices(
    t.groups.standing,
    [["", `${t.all} ${number(members.length)}`], ...kinds],
    view.query.kind ?? "",
    (kind) => {
      view.remember({ kind });
      list.redraw();
    },
  );
  return [
    heading(name || chat_id, {
      back: "groups",
      marks: statusBadge(found.status),
      about: [code(chat_id), ` · ${t.groups.owner} `, link(href("people", owner), owner_name ?? owner)],
      actions: [
        pauseSwitch({ scope: "group", name: chat_id }, t.pause.scopes.group(name || chat_id), pauses, view.reload),
        linkButton(href("try", null, { chat: chat_id }), t.nav.try),
      ],
    }),
    card(
      null,
      h("div", "toolbar", searchBox(view, t.groups.searchMembers, list.redraw), filter),
      list.element,
      h("p", "footnote", t.groups.byOwner),
    ),
  ];
}
