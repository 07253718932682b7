// Starts the real binary, as the demo or as a new install whose secret a loopback server refuses.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const BINARY = process.env.WECOM_EDGE ?? join(import.meta.dirname, "../../target/debug/wecom-edge");

/** @typedef {{ address: string, token: string, viewerToken: string, stop: () => Promise<void> }} Appliance */

/** Starts the binary, and waits until it prints a line that matches `last`. @param {string[]} args @param {"stdout" | "stderr"} stream @param {RegExp} last */
async function launch(args, stream, last) {
  const child = spawn(BINARY, args, { stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  process.on("exit", () => child.kill());
  let output = "";
  let everything = "";
  for (const pipe of [child.stdout, child.stderr]) pipe.on("data", (piece) => (everything += piece));
  for await (const line of createInterface(child[stream])) {
    output += `${line}\n`;
    if (last.test(line)) break;
  }
  if (!last.test(output)) throw new Error(`it did not start:\n${everything}`);
  child[stream].resume();
  const stop = async () => {
    child.kill();
    await exited;
  };
  return { printed: (/** @type {RegExp} */ pattern) => pattern.exec(output)?.[1] ?? "", stop };
}

/** @returns {Promise<Appliance>} */
export async function startDemo() {
  const { printed, stop } = await launch(["demo"], "stdout", /^ {2}try /m);
  return {
    address: printed(/console +(\S+)/),
    token: printed(/ {2}token +(\S+)/),
    viewerToken: printed(/read-only +(\S+)/),
    stop,
  };
}

/** @returns {Promise<Appliance>} */
export async function startNewInstall() {
  const wecom = createServer((_, response) => response.end('{"errcode":40001,"errmsg":"invalid credential"}'));
  await once(wecom.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (wecom.address());
  const folder = await mkdtemp(join(tmpdir(), "wecom-edge-"));
  const token = crypto.randomUUID();
  const config = join(folder, "wecom-edge.toml");
  await writeFile(
    config,
    `
    data_dir = "data"
    server.listen = "127.0.0.1:0"
    admin = { listen = "127.0.0.1:0", token = "${token}" }
    [kf]
    [wecom]
    corp_id = "ww00aa11bb22cc33dd"
    api_base = "http://127.0.0.1:${port}"
    app = { agent_id = 1000007, secret = "wrong", token = "callback", encoding_aes_key = "${"A".repeat(43)}" }
  `,
  );
  const serving = await launch(["serve", "--config", config], "stderr", /listening/);
  const stop = async () => {
    await serving.stop();
    wecom.close().closeAllConnections();
    await rm(folder, { recursive: true, force: true });
  };
  return { address: `http://${serving.printed(/admin\W+([\d.]+:\d+)/)}`, token, viewerToken: "", stop };
}

/** Calls the API as a program would. @param {Appliance} appliance @param {string} path @param {object} [body] Makes it a POST. */
export async function api({ address, token }, path, body) {
  const response = await fetch(address + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
  return response.json();
}
