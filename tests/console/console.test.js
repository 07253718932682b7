// The console's browser tests, against the demo and a new install.

import axe from "axe-core";
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { api, startDemo, startNewInstall } from "./appliance.js";
import { DESKTOP, PHONE, editReplies, launchBrowser, open, shows, submitToken, visit } from "./browser.js";
import { EMPTY_PAGES, fullPages } from "./pages.js";

/** @import { Page } from "playwright-core" */

const demo = await startDemo();
const [fresh, browser] = await Promise.all([startNewInstall(), launchBrowser()]);

/** @param {string} name @param {(page: Page) => Promise<unknown>} act @param {Parameters<typeof visit>[2]} [options] */
const inDemo = (name, act, options = {}) => test(name, () => visit(browser, demo, options, act));

/** @param {Page} page @param {string} name */
const press = (page, name) => page.getByRole("button", { name, exact: true }).last().click();

/** @param {Page} page @returns {Promise<string[]>} */
async function accessibilityFaults(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  /** @type {axe.AxeResults} */
  const { violations } = await page.evaluate(
    "axe.run({ runOnly: ['wcag2a', 'wcag2aa'], preload: false, resultTypes: ['violations'] })",
  );
  return violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}

/** Checks the open page at a phone's width and a desktop's. @param {Page} page @param {string} name For its screenshots. */
async function checkLayout(page, name) {
  assert.doesNotMatch(await page.locator("body").innerText(), /undefined|NaN|\[object/, name);
  for (const viewport of [PHONE, DESKTOP]) {
    await page.setViewportSize(viewport);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, name);
    const file = `${name.replace(/[^\w-]+/g, "_")}-${viewport.width}.png`;
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, file), fullPage: true });
  }
}

for (const [state, appliance, pages] of /** @type {const} */ ([
  ["full", demo, await fullPages(demo)],
  ["empty", fresh, EMPTY_PAGES],
])) {
  for (const locale of ["en-GB", "zh-CN"]) {
    await test(`every page, ${state}, in ${locale}, fits a desktop and a phone`, () =>
      visit(
        browser,
        appliance,
        { locale, colorScheme: locale === "en-GB" && state === "empty" ? "dark" : "light" },
        async (page) => {
          for (const [address, english, chinese] of pages) {
            await open(page, address);
            await shows(page, locale === "zh-CN" ? chinese : english);
            await checkLayout(page, `${state}-${locale}-${address}`);
            if (locale === "en-GB") assert.deepEqual(await accessibilityFaults(page), [], address);
          }
        },
      ));
  }
}

await inDemo(
  "signing in takes the right token, lasts over a reload, and ends on signing out",
  async (page) => {
    await page.goto("/#/offers");
    await submitToken(page, "错误的令牌");
    await shows(page, "That token is not valid.");
    await submitToken(page, demo.token);
    await shows(page, "first-flush");
    await page.reload();
    await shows(page, "first-flush");
    assert.equal(await page.evaluate(() => document.cookie + localStorage.length + sessionStorage.length), "00");
    await press(page, "中文");
    await shows(page, "已领完");
    await press(page, "退出");
    await shows(page, "登录控制台");
    assert.equal((await page.request.get("/v1/status")).status(), 401);
  },
  { token: null },
);

await inDemo("a session that has ended leads back to the form", async (page) => {
  await page.context().clearCookies();
  await shows(page, "Sign in to the console");
});

await test("a new install leads with its problem, and shows what is left to set up", () =>
  visit(browser, fresh, {}, async (page) => {
    await shows(page, "WeCom refuses a secret");
    assert.equal(await page.locator("main h2").first().innerText(), "Problems");
    const problem = page.locator(".problems > li").first();
    assert.match(await problem.innerText(), /Copy the Secret.*wecom\.app\.secret since .*\d\d:\d\d.*40001/s);
    assert.equal(
      await page
        .locator(".facts > div", { hasText: /^Calls/ })
        .locator("dd")
        .innerText(),
      "Problem",
    );
    assert.equal(await page.getByText("No problem").count(), 0);
    await shows(page, "0 of 6 done");
    assert.match(await page.locator(".assumptions li").innerText(), /Not yet seen.*write to 微信客服/s);
  }));

await inDemo("a problem appears with its badge, and leaves when its remedy is followed", async (page) => {
  const offers = page.getByRole("switch", { name: "Offers" });
  await shows(page, "No problems found.");
  assert.equal(await page.locator("main .bad").count(), 0);
  await offers.click();
  await page.locator(".problems", { hasText: "Offers are paused" }).waitFor();
  await page.locator("li", { has: offers }).getByText("Problem").waitFor();
  await offers.click();
  await shows(page, "No problems found.");
  assert.equal(await page.locator("main .bad").count(), 0);
});

await inDemo("the demo's traffic confirms all three assumptions", async (page) => {
  await shows(page, "Set-up is complete");
  assert.deepEqual(await page.locator(".assumptions .badge").allInnerTexts(), Array(3).fill("Confirmed"));
});

/** The values of one of the API's enumerations. @param {string} name */
async function valuesOf(name) {
  /** @typedef {{ enum?: string[], const?: string, oneOf?: Schema[] }} Schema */
  /** @type {(schema: Schema) => string[]} */
  const values = (schema) => schema.oneOf?.flatMap(values) ?? schema.enum ?? [String(schema.const)];
  return values((await api(demo, "/v1/openapi.json")).components.schemas[name]);
}

for (const [locale, contradicted] of [
  ["en-GB", "Contradicted"],
  ["zh-CN", "与实际不符"],
]) {
  await inDemo(
    `with every problem listed, in ${locale}, each has a title and no health badge is green`,
    async (page) => {
      const codes = /** @type {Schemas["ProblemCode"][]} */ (await valuesOf("ProblemCode"));
      /** @type {Partial<Record<Schemas["ProblemCode"], string[]>>} */
      const subjects = { queue_stuck: ["inbox"], assumption_contradicted: ["visitor_id"], tag_unknown: [..."ABCDEFG"] };
      await editReplies(page, "/v1/overview", (/** @type {Schemas["Overview"]} */ { status, assumptions }) => {
        const details = { message: "<b id=injected>the cause", remedy: "the remedy", since_ms: 1_700_000_000_000 };
        status.problems = codes.flatMap((code) =>
          (subjects[code] ?? ["main"]).map((subject) => ({ code, subject, ...details })),
        );
        assumptions[0].state = "contradicted";
      });
      await page.locator(".problems").waitFor();
      assert.equal(new Set(await page.locator(".problems h3").allInnerTexts()).size, codes.length);
      assert.deepEqual(await page.locator(".problems .chip").allInnerTexts(), ["F", "G"]);
      assert.equal(await page.locator(".assumptions .badge.bad").innerText(), contradicted);
      assert.equal(await page.locator(".queues .good, .thirds .good, .notice.good, #injected").count(), 0);
      await checkLayout(page, `problems-${locale}`);
      assert.deepEqual(await accessibilityFaults(page), []);
      await page.unrouteAll({ behavior: "wait" });
    },
    { locale },
  );
}

await inDemo("what did the servicer tell them: their reply is beside the visitor's messages", async (page) => {
  await open(page, "messages?q=wmCustomer011");
  await page
    .getByRole("row", { name: /^转人工/ })
    .getByText("Handed over to a person")
    .waitFor();
  await page.getByRole("row", { name: /^确认/ }).getByText("With a person").waitFor();
  await page.getByRole("link", { name: "给您换一盒新茶" }).click();
  await shows(page, /^Servicer's reply to /);
  assert.match(await page.locator(".trail").innerText(), /service\.desk → .*给您换一盒新茶/s);
  await checkLayout(page, "servicer-reply");
  await open(page, "messages?q=wmCustomer011");
  await page.getByRole("link", { name: "转人工" }).click();
  await shows(page, "Transfer to the servicers");
  await checkLayout(page, "handover");
});

await inDemo("a message that is not text shows its kind, and a card its title", async (page) => {
  await open(page, "messages?q=wmCustomer012");
  for (const text of ["[Voice]", "[Video]", "[File]", "[Card] 桂花乌龙礼盒"]) await shows(page, text);
});

await inDemo("every outcome and every note of a trail is put into words", async (page) => {
  const { items } = await api(demo, "/v1/inbox?q=wmCustomer155&matched=true");
  const { seq } = items.at(-1);
  /** @type {Partial<Schemas["TrailView"]>} */
  let change = {};
  await editReplies(page, `/v1/inbox/${seq}`, (/** @type {Schemas["MessageView"]} */ message) => {
    Object.assign(message.trail, change);
  });
  const summaryWith = async (/** @type {typeof change} */ trail) => {
    change = trail;
    await open(page, `messages/${seq}`);
    return page.locator(".verdict").innerText();
  };
  const outcomes = /** @type {Schemas["Outcome"][]} */ (await valuesOf("Outcome"));
  const summaries = new Set();
  for (const outcome of outcomes) summaries.add(await summaryWith({ outcome }));
  assert.equal(summaries.size, outcomes.length);
  assert.match(await summaryWith({ outcome: "stale", left_waiting: true }), /left waiting/);
  assert.match(await summaryWith({ no_route: true }), /reply in the group was not sent/);
  assert.match(await summaryWith({ passed_over: ["remove_tags"] }), /tag that this case removes does not exist/);
  await page.unrouteAll({ behavior: "wait" });
});

await inDemo("a passphrase heard through the archive is answered by the archive's rule", async (page) => {
  await open(page, "try?sender=wmCustomer013&chat=wrCity1&channel=archive");
  await press(page, "金卡口令");
  await shows(page, "vip-by-archive");
  await shows(page, /The reply is held|Answered privately/);
});

await inDemo("why did this customer get no link: one search answers it", async (page) => {
  await page.getByPlaceholder("Find anyone").fill("13800000210");
  await page.keyboard.press("Enter");
  await shows(page, "Relations by salesperson");
  await page
    .getByRole("link", { name: "“金卡口令”" })
    .or(page.getByRole("link", { name: "金卡口令", exact: true }))
    .last()
    .click();
  await shows(page, "needs VIP 1 or above. They were not a friend of the group's owner, 华东·小林.");
  await shows(page, "They have 会员等级/金卡 with 华西·阿周, but in a group only the owner's tags count.");
});

await inDemo("why can this employee see that report: the path shows its dotted line", async (page) => {
  await open(page, "people/person000000");
  const path = page.locator(".permission", { hasText: "report.finance" }).locator(".path");
  assert.deepEqual((await path.locator(".via, .stop").allInnerTexts()).slice(1), [
    "member of",
    "双十一项目部",
    "dotted line",
    "财务中心",
  ]);
  await path.getByRole("link", { name: "双十一项目部" }).click();
  await page.locator(".node.dotted", { hasText: "财务中心" }).waitFor();
  assert.deepEqual(
    await page.locator(".graph path").evaluateAll((edges) => edges.map((edge) => edge.getAttribute("class"))),
    ["solid", "dotted", "solid", "solid", "solid", "solid"],
  );
});

await inDemo("customers are searched and paged, and a phone number is shown only on request", async (page) => {
  await open(page, "customers");
  await press(page, "Show more");
  await shows(page, "wmCustomer099");
  await page.getByPlaceholder("Name, remark, phone or id").fill("龙井清风1");
  await page.getByText("wmCustomer099").waitFor({ state: "detached" });
  await page.getByRole("link", { name: "龙井清风1" }).click();
  await shows(page, "Relations by salesperson");
  assert.doesNotMatch(await page.content(), /13800000000/);
  await press(page, "Show phone numbers");
  await shows(page, "13800000000");
  await open(page, "audit?q=wmCustomer000");
  await shows(page, "Whole phone numbers");
});

await inDemo("a trail says when an offer had sold out, and shows a number in the message on request", async (page) => {
  await api(demo, "/v1/sandbox/chat", {
    sender: "wmCustomer025",
    chat_id: "wrAutumnSale",
    text: "头采，电话 13912345678",
  });
  await open(page, "messages");
  await page.getByRole("combobox", { name: "Sender" }).fill("13800000025");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=wmCustomer025/);
  await page.getByRole("link", { name: "头采，电话 139****5678" }).click();
  await shows(page, "the offer's stock was gone");
  await press(page, "Show phone numbers");
  await shows(page, "13912345678");
});

await inDemo("a file is previewed, then imported; a bad one is explained", async (page) => {
  /** @param {string} text */
  const upload = (text) =>
    page
      .locator("input[type=file]")
      .setInputFiles({ name: "spend.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  const spend = async () => (await api(demo, "/v1/customers/wmCustomer007")).attributes.spend;
  const before = await spend();
  await open(page, "data");
  await upload("phone,spend\n13800000007,plenty");
  await shows(page, /Nothing was imported: .*row 2/);
  await upload("phone,spend\n13800000007,88888\n13911112222,1");
  await shows(page, "139****2222");
  assert.equal(await spend(), before);
  await press(page, "Import 1 row");
  await shows(page, "1 row is imported and in effect.");
  assert.equal(await spend(), 88888);
  await upload("买家手机号,收货人手机号,spend\n13800000007,13911112222,6000\n13800000007,13911112222,6000\n");
  await shows(page, /Nothing was imported: .*--key/);
  await page.getByLabel("Column that names the customer").fill("买家手机号");
  await page.keyboard.press("Tab");
  await shows(page, /such as row 3 after row 2/);
  await press(page, "Import 2 rows");
  await shows(page, "2 rows are imported and in effect.");
  assert.equal(await spend(), 6000);
});

await inDemo("an export downloads, masked unless asked for", async (page) => {
  const download = async () => {
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Customers CSV" }).click(),
    ]);
    return readFile(await file.path(), "utf8");
  };
  await open(page, "data");
  assert.match(await download(), /138\*{4}0007/);
  await page.getByLabel("With whole phone numbers").check();
  assert.match(await download(), /13800000007/);
});

await inDemo("a failed send is resent and arrives, and another is dropped", async (page) => {
  const failed = (await api(demo, "/v1/messages?state=failed")).items;
  const [resent, dropped] = failed;
  const heard = async () => (await api(demo, `/v1/sandbox/chat?person=${resent.to}`)).length;
  const before = await heard();
  await page
    .locator(".notice", { hasText: `${failed.length} sends have failed.` })
    .getByRole("link")
    .click();
  await page.getByRole("row", { name: resent.name }).getByRole("button", { name: "Resend" }).click();
  await page.getByRole("row", { name: resent.name }).waitFor({ state: "detached" });
  await page.getByRole("row", { name: dropped.name }).getByRole("button", { name: "Drop" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Drop" }).click();
  await shows(page, "It is dropped.");
  await open(page, `messages/${resent.inbox_seq}`);
  await shows(page, "Answered privately");
  assert.equal(await heard(), before + 1);
  assert.equal((await api(demo, `/v1/messages/${dropped.id}`)).recipients[0].state, "dropped");
});

await inDemo("the chat goes through the sandbox, and a dry run does not", async (page) => {
  const heard = async () => (await api(demo, "/v1/sandbox/chat?person=wmCustomer008")).length;
  const before = await heard();
  await open(page, "try");
  await page.getByRole("combobox", { name: "Sender" }).fill("13800000008");
  await page.getByRole("option", { name: "wmCustomer008" }).click();
  await press(page, "金卡口令");
  await page.locator(".bubble", { hasText: "Only they see this" }).getByText("您的专属链接").waitFor();
  await shows(page, "Answered privately");
  await press(page, "Dry run");
  await page.getByPlaceholder("Type a message").fill("这盒茶不想要了，能退款吗");
  await page.keyboard.press("Enter");
  await shows(page, "Would be sent to the group");
  await shows(page, "by that intent");
  assert.equal(await heard(), before + 1);
});

await inDemo("a pause switch stops a rule until it is switched back", async (page) => {
  const outcome = async () => (await api(demo, "/v1/say", { sender: "wmCustomer009", text: "取消订单" })).outcome;
  await open(page, "rules");
  await page.getByRole("switch", { name: "Rule: cancel" }).click();
  await shows(page, "Paused: Rule: cancel");
  assert.equal(await outcome(), "paused");
  await open(page, "overview");
  await page.getByRole("switch", { name: "Rule: cancel" }).click();
  await shows(page, "Resumed: Rule: cancel");
  assert.equal(await outcome(), "answered");
});

await inDemo("a nickname, a message, an attribute and a search made of markup stay text", async (page) => {
  const [nickname, markup] = ['<img src=x onerror="alert(1)">', '"><script>alert(2)</script><b id=injected>'];
  await api(demo, "/v1/sandbox/chat", {
    sender: "wmMarkup",
    chat_id: "wrAutumnSale",
    nickname,
    text: `金卡口令${markup}`,
  });
  const [message] = (await api(demo, "/v1/inbox?q=wmMarkup")).items;
  await open(page, `messages/${message.seq}`);
  await shows(page, "Case 3");
  await api(demo, "/v1/attributes", [{ external_userid: "wmMarkup", "<i>note": markup }]);
  for (const [address, ...texts] of [
    [`messages/${message.seq}`, nickname, markup],
    ["messages?q=wmMarkup", nickname, markup],
    ["customers?q=onerror", nickname],
    ["customers/wmMarkup", nickname, markup, "<i>note"],
    ["groups/wrAutumnSale?q=wmMarkup", nickname],
    [`customers/${encodeURIComponent(markup)}`, markup],
    [`find?q=${encodeURIComponent(markup)}`, markup],
  ]) {
    await open(page, address);
    for (const text of texts) await shows(page, text);
    assert.equal(await page.locator("main img, main script, #injected").count(), 0, address);
  }
  await open(page, `try?sender=wmMarkup&text=${encodeURIComponent(markup)}`);
  await press(page, "Send");
  await page.locator(".bubble", { hasText: nickname }).getByText(markup).waitFor();
});

await inDemo(
  "a viewer is offered nothing that changes anything",
  async (page) => {
    assert.equal(await page.locator("[role=switch]:enabled").count(), 0);
    await open(page, "outbox?state=failed");
    await shows(page, "HTTP 403");
    await open(page, "customers/wmCustomer000");
    assert.deepEqual(await page.locator("main button").allInnerTexts(), []);
    await open(page, "audit");
    await shows(page, "Your role does not allow this.");
  },
  { token: demo.viewerToken },
);

await inDemo(
  "on a phone the menu leads to the pages",
  async (page) => {
    await press(page, "Menu");
    await page.getByRole("link", { name: "Offers" }).click();
    await shows(page, "first-flush");
    assert.equal(await page.getByRole("navigation").isVisible(), false);
  },
  { viewport: PHONE },
);

// Last, since it leaves the outbox full.
await inDemo("how long until the queue is empty: the overview says so", async (page) => {
  await press(page, "Simulate a sale");
  await page.locator(".hero", { hasText: /^About \d+ (s|min)/ }).waitFor();
  await shows(page, /waiting · .* fewer each minute/);
});

await Promise.all([browser.close(), demo.stop(), fresh.stop()]);
