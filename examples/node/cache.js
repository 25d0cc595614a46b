// Read-through caching with cacheguard. Paste this file, and ioredis.js or node-redis.js.
//
// Node's clients share one connection, where WAIT would stall every other request and the
// loader's own fill. So this polls, at the pace that the server suggests.
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {(command: string, keys: string[], ...args: string[]) => Promise<unknown>} Send
 * @typedef {[status: string, value: string | null, tokenOrDelay: number | string]} Reply
 * @typedef {Map<string, string>} Rows
 * @typedef {(keys: string[]) => Promise<Rows>} Loader
 * @typedef {{ timeoutMs?: number, localLoads?: number }} Options
 */

const REPLY_TIMEOUT_MS = 1000;
const OUTAGE = /^(OOM|LOADING|BUSY|MISCONF|READONLY|NOREPLICAS|MASTERDOWN|CLUSTERDOWN|TRYAGAIN) /;

export class DeadlineError extends Error {
  name = "DeadlineError";
}

export class Cache {
  #send;
  #isErrorReply;
  #timeoutMs;
  #freeLocalLoads;

  /**
   * @param {Send} send
   * @param {(error: unknown) => boolean} isErrorReply whether the server sent this error
   * @param {Options} options `timeoutMs` bounds waiting, not your loader
   */
  constructor(send, isErrorReply, { timeoutMs = 3000, localLoads = 4 } = {}) {
    this.#send = send;
    this.#isErrorReply = isErrorReply;
    this.#timeoutMs = timeoutMs;
    this.#freeLocalLoads = localLoads;
  }

  /**
   * Resolves to the row, or to null if there is none.
   * @param {string} key
   * @param {() => Promise<string | null | undefined>} load
   */
  async getOrLoad(key, load) {
    const rows = await this.getManyOrLoad([key], async () => {
      const row = (await load()) ?? null;
      return new Map(row === null ? [] : [[key, row]]);
    });
    return rows.get(key) ?? null;
  }

  /**
   * Resolves to the rows that exist, as `load` does. In a cluster, keys share a slot.
   * @param {Iterable<string>} keys
   * @param {Loader} load
   * @returns {Promise<Rows>}
   */
  async getManyOrLoad(keys, load) {
    const deadline = performance.now() + this.#timeoutMs;
    /** @type {Rows} */
    const found = new Map();
    let pending = [...new Set(keys)];
    while (pending.length > 0) {
      const replies = await this.#ask(pending);
      if (!replies) return new Map([...found, ...(await this.#loadLocally(pending, load, deadline))]);

      /** @type {Map<string, string>} */
      const tokens = new Map();
      /** @type {Map<string, number>} */
      const delays = new Map();
      replies.forEach(([status, value, number], i) => {
        if (value !== null) found.set(pending[i], value); // hit, stale, refresh; not null, absent, invalid
        if (status === "lock" || status === "refresh") tokens.set(pending[i], String(number));
        if (status === "wait" || status === "limited") delays.set(pending[i], Number(number));
      });
      pending = [...delays.keys()];

      // Load before waiting, or two overlapping batches would wait for each other.
      if (tokens.size > 0) {
        try {
          const rows = await this.#fill(tokens, load);
          for (const key of tokens.keys()) found.delete(key);
          for (const [key, row] of rows) found.set(key, row);
        } catch (error) {
          // A failed refresh keeps the old value.
          if ([...tokens.keys()].some((key) => !found.has(key))) throw error;
        }
      } else if (pending.length > 0) {
        await pause(Math.min(...delays.values()), deadline);
      }
    }
    return found;
  }

  /**
   * Call after each committed insert, update or delete. If it rejects, call it again later.
   * @param {string} key
   */
  async invalidate(key) {
    const deadline = performance.now() + this.#timeoutMs;
    while ((await this.#replyTo(this.#send("CACHE.INVALIDATE", [key]))) === undefined) {
      await pause(50, deadline);
    }
  }

  /** @param {string[]} keys */
  async #ask(keys) {
    const sent = /** @type {Promise<Reply[]>} */ (this.#send("CACHE.MGETORLOCK", keys));
    const replies = await this.#replyTo(sent);
    if (replies) return replies;
    // The command may still be queued, and bring tokens that nobody is left to use.
    const unlock = (/** @type {Reply} */ [status, , token], /** @type {number} */ i) =>
      (status === "lock" || status === "refresh") && this.#send("CACHE.UNLOCK", [keys[i]], String(token));
    sent.then((late) => Promise.all(late.map(unlock))).catch(() => {});
  }

  /**
   * Runs the loader and hands back every token, whatever it does.
   * @param {Map<string, string>} tokens
   * @param {Loader} load
   */
  async #fill(tokens, load) {
    /** @type {Rows | undefined} */
    let rows;
    try {
      rows = await load([...tokens.keys()]);
      return rows;
    } finally {
      const sent = [...tokens].map(([key, token]) => {
        if (!rows) return this.#send("CACHE.UNLOCK", [key], token, "BACKOFF", "100ms");
        const row = rows.get(key);
        return row === undefined
          ? this.#send("CACHE.SETNULL", [key], token)
          : this.#send("CACHE.SET", [key], token, row);
      });
      // Stored or not, the rows are good for this caller. Without Redis, leases lapse.
      await this.#replyTo(Promise.allSettled(sent));
    }
  }

  /**
   * Keeps a Redis outage from sending every request to the database.
   * @param {string[]} keys
   * @param {Loader} load
   * @param {number} deadline
   */
  async #loadLocally(keys, load, deadline) {
    while (this.#freeLocalLoads === 0) await pause(10, deadline);
    this.#freeLocalLoads--;
    try {
      return await load(keys);
    } finally {
      this.#freeLocalLoads++;
    }
  }

  /**
   * Resolves to undefined if Redis is unreachable, full or between primaries. Any other
   * error reply, such as WRONGTYPE, is a fault that loading would only hide.
   * @template T
   * @param {Promise<T>} sent
   * @returns {Promise<T | undefined>}
   */
  #replyTo(sent) {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, REPLY_TIMEOUT_MS);
      sent
        .then(resolve, (error) =>
          this.#isErrorReply(error) && !OUTAGE.test(error.message) ? reject(error) : resolve(undefined),
        )
        .finally(() => clearTimeout(timer));
    });
  }
}

/**
 * @param {number} ms
 * @param {number} deadline
 */
async function pause(ms, deadline) {
  const left = deadline - performance.now();
  if (left <= 0) throw new DeadlineError("the deadline passed while waiting for Redis or for a load");
  await sleep(Math.min(ms, left));
}
