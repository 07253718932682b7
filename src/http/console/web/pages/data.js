// The page that previews and imports a file of attributes, and exports tables.

import { call, queryString } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, number, scalar } from "../format.js";
import { icon } from "../icons.js";
import { t, word } from "../language.js";
import { table } from "../lists.js";
import { explain } from "../view.js";
import { button, card, chips, facts, figures, heading, notice } from "../widgets.js";

const UNMATCHED_SHOWN = 100;
const MAX_FILE_BYTES = 256 << 20;

/** @param {File} file @param {Schemas["Imported"]} report */
function describe(file, report) {
  const { format, attributes, rows, matched, unmatched, unmatched_rows, repeated, repeated_rows, sample } = report;
  /** @type {import("../lists.js").Column<Record<string, unknown>>[]} */
  const columns = attributes.map((name) => [name, (row) => scalar(row[name] ?? "—")]);
  const scrolling = (/** @type {string} */ label, /** @type {Child} */ content) => [
    h("h3", "", label),
    h("div", { class: "scrolling", tabindex: 0, role: "group", "aria-label": label }, content),
  ];
  return [
    figures([
      [t.data.rows, number(rows)],
      [t.data.matched, number(matched)],
      [t.data.unmatched, number(unmatched)],
    ]),
    facts([
      [t.data.file, `${file.name} · ${bytes(file.size)} · ${format}`],
      [t.customers.attributes, chips(attributes)],
    ]),
    repeated > 0 && notice("warn", t.data.repeated(number(repeated), repeated_rows[0].row, repeated_rows[0].first_row)),
    sample.length > 0 && scrolling(t.data.sample, table(columns, sample)),
    unmatched > 0 &&
      scrolling(
        t.data.skipped(Math.min(unmatched, UNMATCHED_SHOWN), unmatched),
        table(
          [
            [t.data.row, ({ row }) => row],
            [t.data.key, ({ key }) => key],
            [t.data.reason, ({ reason }) => word(t.data.reasons, reason)],
          ],
          unmatched_rows.slice(0, UNMATCHED_SHOWN),
        ),
      ),
  ];
}

function importer() {
  const result = h("div", { class: "sections", "aria-live": "polite" });
  const input = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", "aria-label": t.data.choose });
  const keyKind = h(
    "select",
    {},
    Object.entries(t.data.keyKinds).map(([value, label]) => h("option", { value }, label)),
  );
  const keyColumn = h("input", { type: "text", placeholder: t.data.keyAutomatic });
  /** The file that a change of the key previews again. @type {File | null} */
  let chosen = null;
  let latest = 0;
  /** @param {File} file @param {boolean} preview */
  const upload = async (file, preview) => {
    const mine = ++latest;
    if (file.size > MAX_FILE_BYTES) return fill(result, notice("bad", t.data.tooLarge));
    fill(result, notice("info", preview ? t.data.reading(file.name) : t.data.importing));
    chosen = preview ? file : null;
    const key = keyColumn.value.trim() && `${keyKind.value}=${keyColumn.value}`;
    const cancel = () => {
      chosen = null;
      fill(result);
    };
    /** @type {Child} */
    const shown = await call("post", "/v1/attributes/file", { query: { preview, key }, body: file }).then(
      (report) => [
        report.applied ? notice("good", t.data.done(number(report.matched))) : notice("info", t.data.previewOnly),
        describe(file, report),
        !report.applied &&
          h(
            "div",
            "actions",
            report.matched > 0 && button(t.data.apply(number(report.matched)), () => upload(file, false), "primary"),
            button(t.cancel, cancel),
          ),
      ],
      (error) => notice("bad", explain(error)),
    );
    if (mine === latest) fill(result, shown);
  };
  input.addEventListener("change", () => {
    const file = input.files?.[0];
    // Emptied, so that choosing the corrected file again counts as a change.
    input.value = "";
    if (file) upload(file, true);
  });
  for (const control of [keyKind, keyColumn]) control.addEventListener("change", () => chosen && upload(chosen, true));
  return card(
    t.data.import,
    h(
      "div",
      "body",
      h("div", "dropzone", input, icon("data"), h("strong", "", t.data.choose), h("p", "muted", t.data.shape)),
      h(
        "div",
        "key-fields",
        h("label", "field", t.data.keyColumn, keyColumn),
        h("label", "field", t.data.keyKind, keyKind),
      ),
      result,
    ),
  );
}

function exporter() {
  const whole = h("input", { type: "checkbox", onchange: () => draw() });
  const list = h("ul", "divided");
  const draw = () =>
    fill(
      list,
      Object.entries(t.data.tables).map(([name, [title, about]]) => {
        const download = (/** @type {string} */ format) =>
          h(
            "a",
            {
              class: "button small",
              download: true,
              "aria-label": `${title} ${format.toUpperCase()}`,
              href: `v1/export/${name}${queryString({ format, phones: whole.checked })}`,
            },
            format.toUpperCase(),
          );
        return h(
          "li",
          "spread",
          h("div", "", h("strong", "", title), h("p", "muted fine", about)),
          h("div", "actions rigid", download("csv"), download("jsonl")),
        );
      }),
    );
  draw();
  return card(t.data.export, list, h("label", "footnote row", whole, t.data.wholePhones));
}

/** @type {Page} */
export const data = async () => [
  heading(t.nav.data, { about: t.data.about }),
  h("div", "split", importer(), exporter()),
];
