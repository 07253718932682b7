// Writes callbacks.json with Tencent's own cipher, so that a mistake of ours cannot cancel itself.
// Run: npm install --no-save @wecom/crypto && node make-callbacks.cjs > callbacks.json
const { encrypt, getSignature } = require("@wecom/crypto");

const token = "teaShopToken";
// The last character leaves spare bits that are not zero, as the console's keys often do.
const key = "Qm7vXc2LpR9sTd4HyK1wNb6FgJ8zAe3UoV5iMq0YxCh";
const corpId = "ww5a4db0c5a4db0c01";

/** @param {string} plaintext */
function seal(plaintext, sealKey = key, receiveId = corpId) {
  const [timestamp, nonce] = ["1800000000", "n8k2"];
  const sealed = encrypt(sealKey, plaintext, receiveId);
  return { plaintext, timestamp, nonce, sealed, signature: getSignature(token, timestamp, nonce, sealed) };
}

/** @param {number} id @param {string} text */
const said = (id, text) =>
  `<xml><FromUserName>zhou</FromUserName><CreateTime>1800000000</CreateTime><MsgType>text</MsgType>` +
  `<Content><![CDATA[${text}]]></Content><MsgId>74000000000000001${10 + id}</MsgId></xml>`;

const made = {
  token,
  key,
  // Each is a byte longer than the last, so between them they have every padding from 1 to 32.
  messages: Array.from({ length: 32 }, (_, at) => seal(said(at, `金卡口令${".".repeat(at)}`))),
  echoes: Array.from({ length: 6 }, (_, at) => seal(`9496653102018295584840${at}`)),
  otherKey: seal(said(50, "金卡口令"), key.toLowerCase()),
  otherCompany: seal(said(51, "金卡口令"), key, "ww0000000000000002"),
};
console.log(JSON.stringify(made).replaceAll('{"plaintext"', '\n{"plaintext"'));
