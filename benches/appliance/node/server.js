// What both Node peers share: HTTP, verification, decryption and the rules.

import { timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { decrypt, getSignature } from "@wecom/crypto";

/**
 * @typedef {{ id: string, chat: string, sender: string, text: string }} Message
 * @typedef {object} Backend
 * @property {(message: Message, triggers: boolean) => Promise<void> | void} accept
 * @property {() => Promise<{ stored?: number, replies: number }>} counts
 */

/** @param {string} name */
export function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`set ${name}`);
  return value;
}

const corpId = setting("CORP_ID");
const token = setting("TOKEN");
const aesKey = setting("AES_KEY");
const bridgeAuthorization = Buffer.from(`Bearer ${setting("BRIDGE_TOKEN")}`);
const rules = new RegExp(setting("KEYWORDS"));

/**
 * WeCom's XML is flat, so a pattern reads it for less than a parser would cost.
 * @param {string} name
 * @returns {(xml: string) => string}
 */
function element(name) {
  const pattern = new RegExp(`<${name}>(?:<!\\[CDATA\\[(.*?)\\]\\]>|([^<]*))</${name}>`, "s");
  return (xml) => {
    const found = pattern.exec(xml);
    if (!found) throw new Error(`no ${name}`);
    return found[1] ?? found[2];
  };
}

const [ciphertextOf, idOf, senderOf, textOf] = ["Encrypt", "MsgId", "FromUserName", "Content"].map(element);

/**
 * @param {string} given
 * @param {Buffer} expected
 */
function verify(given, expected) {
  const bytes = Buffer.from(given);
  if (bytes.length !== expected.length || !timingSafeEqual(bytes, expected)) throw new Error("not authentic");
}

/**
 * @param {string} url
 * @param {string} body
 * @returns {Message}
 */
function readCallback(url, body) {
  const query = new URLSearchParams(url.slice(url.indexOf("?")));
  const ciphertext = ciphertextOf(body);
  const signature = getSignature(token, query.get("timestamp") ?? "", query.get("nonce") ?? "", ciphertext);
  verify(query.get("msg_signature") ?? "", Buffer.from(signature));
  const { message, id } = decrypt(aesKey, ciphertext);
  if (id !== corpId) throw new Error("for another company");
  return { id: idOf(message), chat: "", sender: senderOf(message), text: textOf(message) };
}

/**
 * @param {string} authorization
 * @param {string} body
 * @returns {Message}
 */
function readBridgeMessage(authorization, body) {
  verify(authorization, bridgeAuthorization);
  const { id, chat_id: chat, sender, text } = JSON.parse(body);
  return { id, chat, sender, text };
}

/** @param {Backend} backend */
export function serve(backend) {
  createServer((request, response) => {
    /** @type {Buffer[]} */
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      const { url = "", headers } = request;
      try {
        if (url === "/counts") return response.end(JSON.stringify(await backend.counts()));
        const body = Buffer.concat(chunks).toString();
        const message = url.startsWith("/bridge/")
          ? readBridgeMessage(headers.authorization ?? "", body)
          : readCallback(url, body);
        await backend.accept(message, rules.test(message.text));
        response.end();
      } catch (error) {
        response.statusCode = 500;
        response.end(String(error));
      }
    });
  }).listen(Number(setting("PORT")), "127.0.0.1");
}
