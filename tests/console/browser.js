// Drives the console in Chromium. A test fails on a script error, a breach of the content security
// policy, a request to another host, or a reply that does not match the OpenAPI description.

import { Ajv2020 } from "ajv/dist/2020.js";
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { api } from "./appliance.js";

/** @import { Browser, BrowserContextOptions, Page, Response } from "playwright-core" */
/** @import { Appliance } from "./appliance.js" */

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 720 };

export function launchBrowser() {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  assert(executablePath, "install chromium, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** @type {Promise<(response: Response) => Promise<string | undefined>> | undefined} */
let replyChecker;

/** @param {Appliance} appliance */
async function loadReplyChecker(appliance) {
  const description = await api(appliance, "/v1/openapi.json");
  const schemas = new Ajv2020({ strict: false, validateFormats: false }).addSchema(description, "api");
  return async (/** @type {Response} */ response) => {
    const [{ pathname }, method] = [new URL(response.url()), response.request().method().toLowerCase()];
    const body =
      response.headers()["content-type"] === "application/json"
        ? await response.json().catch(() => undefined)
        : undefined;
    if (body === undefined) return;
    const route = Object.keys(description.paths).find((route) =>
      new RegExp(`^${route.replace(/\{\w+\}/g, "[^/]+")}$`).test(pathname),
    );
    if (!route) return `${pathname} is not described`;
    const reply = response.ok()
      ? `paths/${encodeURI(route.replaceAll("/", "~1"))}/${method}/responses/${response.status()}`
      : "components/responses/Error";
    if (!schemas.validate(`api#/${reply}/content/application~1json/schema`, body))
      return `${pathname}: ${schemas.errorsText()}`;
  };
}

/**
 * Opens the console, runs `act`, and checks that nothing went wrong meanwhile.
 * @param {Browser} browser @param {Appliance} appliance
 * @param {BrowserContextOptions & { token?: string | null }} options A null token stays signed out.
 * @param {(page: Page) => Promise<unknown>} act
 */
export async function visit(browser, appliance, { token = appliance.token, ...options }, act) {
  const check = await (replyChecker ??= loadReplyChecker(appliance));
  const context = await browser.newContext({
    locale: "en-GB",
    viewport: DESKTOP,
    baseURL: appliance.address,
    ...options,
  });
  /** @type {(string | Promise<string | undefined>)[]} */
  const faults = [];
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("dialog", (dialog) => faults.push(`a script opened: ${dialog.message()}`));
  page.on(
    "console",
    (line) => line.type() === "error" && !/status of 4\d\d/.test(line.text()) && faults.push(line.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith(appliance.address) || faults.push(`a request to ${request.url()}`),
  );
  page.on("response", (response) => faults.push(check(response)));
  try {
    await page.goto("/");
    if (token !== null) {
      await submitToken(page, token);
      await page.locator("aside + main h1").waitFor();
    }
    await act(page);
    assert.deepEqual((await Promise.all(faults)).filter(Boolean), []);
  } finally {
    await context.close();
  }
}

/** @param {Page} page @param {string} token */
export async function submitToken(page, token) {
  await page.locator("#token").fill(token);
  await page.keyboard.press("Enter");
}

/** Goes to a page of the console and waits until it has replaced the last. @param {Page} page @param {string} address */
export async function open(page, address) {
  const old = await page.locator("h1").elementHandle();
  await page.evaluate((hash) => {
    history.pushState(null, "", hash);
    dispatchEvent(new Event("hashchange"));
  }, `#/${address}`);
  await old?.waitForElementState("hidden");
}

/** Waits until the page shows this. @param {Page} page @param {string | RegExp} text */
export const shows = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

/**
 * Edits the appliance's real replies to one path, for states that the demo does not reach.
 * @template T @param {Page} page @param {string} path @param {(body: T) => void} edit
 */
export const editReplies = (page, path, edit) =>
  page.route(`**${path}`, async (route) => {
    const response = await route.fetch();
    const json = await response.json();
    edit(json);
    await route.fulfill({ response, json });
  });
