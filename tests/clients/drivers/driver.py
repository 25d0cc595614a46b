"""Serves the protocol in ../driver.py with the Python recipe."""

import socketserver
import sys
from functools import cache

import redis
from cacheguard import Cache
from redis.backoff import NoBackoff
from redis.retry import Retry

_, topology, port = sys.argv[1:]
connect = redis.RedisCluster if topology == "cluster" else redis.Redis
client = connect("127.0.0.1", int(port), socket_timeout=2, retry=Retry(NoBackoff(), 1))


class LoadFailedError(Exception):
    pass


@cache
def cache_for(timeout_ms):
    return Cache(client, int(timeout_ms) / 1000)


def bloom(key, copy):
    bf = client.bf()
    bf.reserve(key, 0.000001, 1000)
    seen = [bf.add(key, "a"), *bf.madd(key, "a", "b"), *bf.insert(key, ["c"])]
    cursor, chunk = bf.scandump(key, 0)
    while cursor:
        bf.loadchunk(copy, cursor, chunk)
        cursor, chunk = bf.scandump(key, cursor)
    seen += [bf.exists(copy, "c"), *bf.mexists(copy, "b", "z"), bf.card(key)]
    return [int(number) for number in (*seen, bf.info(key).capacity)]


class Handler(socketserver.StreamRequestHandler):
    def send(self, *fields):
        self.wfile.write("\t".join(map(str, fields)).encode() + b"\n")

    def receive(self):
        return self.rfile.readline().decode().removesuffix("\n").split("\t")

    def load(self, keys):
        self.send("load", *keys)
        verb, *pairs = self.receive()
        if verb != "rows":
            raise LoadFailedError
        return {key: row.encode() for key, row in zip(pairs[::2], pairs[1::2], strict=True)}

    def run(self, verb, timeout_ms, *keys):
        recipe = cache_for(timeout_ms)
        if verb == "bloom":
            return bloom(*keys)
        if verb == "invalidate":
            recipe.invalidate(keys[0])
            return []
        if verb == "get":
            row = recipe.get_or_load(keys[0], lambda: self.load(keys).get(keys[0]))
            return [] if row is None else [keys[0], row.decode()]
        rows = recipe.get_many_or_load(keys, self.load)
        return [field for key, row in rows.items() for field in (key, row.decode())]

    def handle(self):
        try:
            self.send("ok", *self.run(*self.receive()))
        except LoadFailedError:
            self.send("failed")
        except TimeoutError:
            self.send("deadline")
        except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
            self.send("error", error)


socketserver.TCPServer.request_queue_size = 512
with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
