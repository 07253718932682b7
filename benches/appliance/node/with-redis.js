// The usual design: two look-ups, then deduplication, the message and its reply in one durable step.
// Nothing sends the outbox, which spares this peer work that the appliance does.

import { Redis } from "ioredis";
import { serve, setting } from "./server.js";

const STORE = `
  if redis.call("SET", KEYS[1], 1, "NX", "EX", 600) then
    redis.call("RPUSH", KEYS[2], ARGV[1])
    if ARGV[2] ~= "" then redis.call("RPUSH", KEYS[3], ARGV[2]) end
  end`;

// Pipelining lets concurrent messages share a round trip and a sync.
const redis = new Redis(Number(setting("REDIS_PORT")), "127.0.0.1", { enableAutoPipelining: true });
const store = String(await redis.script("LOAD", STORE));

/**
 * @param {import("./server.js").Message} message
 * @param {string | null} owner
 * @param {Record<string, string>} customer The name, and a level for each salesperson.
 */
function replyTo({ chat, sender, text }, owner, customer) {
  const level = customer[owner ?? ""];
  if (level === "vip") return { to: sender, text: `${customer.name}，专属链接已备好：${text}` };
  return { chat, mentions: [sender], text: `${level ? "详情见群公告" : "请先添加群主"}：${text}` };
}

serve({
  async accept(message, triggers) {
    const [owner, customer] = await Promise.all([
      redis.hget("owners", message.chat),
      redis.hgetall(`customer:${message.sender}`),
    ]);
    const reply = triggers ? JSON.stringify(replyTo(message, owner, customer)) : "";
    await redis.evalsha(store, 3, `seen:${message.id}`, "inbox", "outbox", JSON.stringify(message), reply);
  },
  counts: async () => ({ stored: await redis.llen("inbox"), replies: await redis.llen("outbox") }),
});
