// const cache = ioredisCache(new Redis({ enableOfflineQueue: false })); // or a Cluster
// const row = await cache.getOrLoad("product:1", () => selectProduct(1));
// await cache.invalidate("product:1"); // after the database commits
import { Command, ReplyError } from "ioredis";
import { Cache } from "./cache.js";

/**
 * @param {import("ioredis").Redis | import("ioredis").Cluster} redis
 * @param {import("./cache.js").Options} [options]
 */
export function ioredisCache(redis, options) {
  /** @type {import("./cache.js").Send} */
  const send = async (name, keys, ...args) => {
    // ioredis finds keys only in commands that it knows. With `call`, ours would get
    // no keyPrefix, and in a cluster would go to a random node.
    const prefixed = keys.map((key) => (redis.options.keyPrefix ?? "") + key);
    const command = new Command(name, [...prefixed, ...args], { replyEncoding: "utf8" });
    command.getKeys = () => prefixed;
    return redis.sendCommand(command);
  };
  return new Cache(send, (error) => error instanceof ReplyError, options);
}
