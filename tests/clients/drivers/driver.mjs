// Serves the protocol in ../driver.py with the Node recipes.
import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { DeadlineError } from "../../../examples/node/cache.js";
import { ioredisCache } from "../../../examples/node/ioredis.js";
import { cacheguard, nodeRedisCache } from "../../../examples/node/node-redis.js";

const require = createRequire(new URL("../../../examples/node/", import.meta.url));
const [library, topology, port] = process.argv.slice(2);
const node = { host: "127.0.0.1", port: Number(port) };
const keyPrefix = "app:";
const ignore = () => {};

async function ioredis() {
  const { Redis, Cluster } = require("ioredis");
  const options = { keyPrefix, enableOfflineQueue: false };
  const client = topology === "cluster" ? new Cluster([node], options) : new Redis({ ...node, ...options });
  await once(client.on("error", ignore), "ready");
  return client;
}

function nodeRedis() {
  const { createClient, createCluster } = require("redis");
  const options = { keyPrefix, modules: { cacheguard } };
  const client =
    topology === "cluster"
      ? createCluster({ ...options, rootNodes: [{ socket: node }], defaults: { disableOfflineQueue: true } })
      : createClient({ ...options, socket: node, disableOfflineQueue: true });
  return client.on("error", ignore).connect();
}

const client = await (library === "ioredis" ? ioredis() : nodeRedis());
const newCache = library === "ioredis" ? ioredisCache : nodeRedisCache;
const caches = {};
const loadFailed = new Error("the load failed");

async function bloom(key, copy) {
  const { bf } = client;
  const binary = client.withTypeMapping({ [require("redis").RESP_TYPES.BLOB_STRING]: Buffer }).bf;
  await bf.reserve(key, 0.000001, 1000);
  const seen = [await bf.add(key, "a"), await bf.mAdd(key, ["a", "b"]), await bf.insert(key, ["c"])];
  for (let dump = await binary.scanDump(key, 0); dump.iterator; dump = await binary.scanDump(key, dump.iterator)) {
    await bf.loadChunk(copy, dump.iterator, dump.chunk);
  }
  seen.push(await bf.exists(copy, "c"), await bf.mExists(copy, ["b", "z"]), await bf.card(key));
  return [...seen.flat(), (await bf.info(key)).Capacity].map(Number);
}

async function run([verb, timeoutMs, ...keys], load) {
  caches[timeoutMs] ??= newCache(client, { timeoutMs: Number(timeoutMs) });
  const cache = caches[timeoutMs];
  if (verb === "bloom") return bloom(...keys);
  if (verb === "invalidate") return cache.invalidate(keys[0]).then(() => []);
  if (verb === "many") return [...(await cache.getManyOrLoad(keys, load))].flat();
  const row = await cache.getOrLoad(keys[0], async () => (await load(keys)).get(keys[0]));
  return row === null ? [] : [keys[0], row];
}

const server = createServer(async (socket) => {
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
  const send = (...fields) => socket.write(`${fields.join("\t")}\n`);
  const receive = async () => ((await lines.next()).value ?? "").split("\t");
  const load = async (keys) => {
    send("load", ...keys);
    const [verb, ...pairs] = await receive();
    if (verb !== "rows") throw loadFailed;
    return new Map(pairs.flatMap((key, i) => (i % 2 ? [] : [[key, pairs[i + 1]]])));
  };
  socket.on("error", ignore);
  try {
    send("ok", ...(await run(await receive(), load)));
  } catch (error) {
    if (error === loadFailed) send("failed");
    else send(error instanceof DeadlineError ? "deadline" : "error", error);
  }
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
