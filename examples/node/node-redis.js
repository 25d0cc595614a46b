// const client = createClient({ modules: { cacheguard }, disableOfflineQueue: true }); // or createCluster
// const cache = nodeRedisCache(await client.on("error", console.error).connect());
// const row = await cache.getOrLoad("product:1", () => selectProduct(1));
// await cache.invalidate("product:1"); // after the database commits
import { ErrorReply } from "redis";
import { Cache } from "./cache.js";

// `sendCommand` skips keyPrefix, and needs the key spelled out again in a cluster.
// A module's command marks its keys, so the client sees to both.
export const cacheguard = {
  send: {
    /**
     * @param {import("redis").CommandParser} parser
     * @param {string} name
     * @param {string[]} keys
     * @param {string[]} args
     */
    parseCommand(parser, name, keys, ...args) {
      parser.push(name);
      parser.pushKeys(keys);
      parser.push(...args);
    },
    transformReply: (/** @type {unknown} */ reply) => reply,
  },
};

/**
 * @param {{ cacheguard: { send: import("./cache.js").Send } }} client
 * @param {import("./cache.js").Options} [options]
 */
export function nodeRedisCache({ cacheguard }, options) {
  return new Cache(cacheguard.send.bind(cacheguard), (error) => error instanceof ErrorReply, options);
}
