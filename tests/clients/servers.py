"""Throw-away servers on loopback, for the client and monitoring tests."""

import os
import socket
import subprocess
import time
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

PATIENCE = 30
SLOTS = 16384


def eventually(what, probe):
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + 2 * PATIENCE
    while time.monotonic() < deadline:
        with suppress(redis.ConnectionError, OSError):
            if result := probe():
                return result
        time.sleep(0.01)
    raise AssertionError(f"gave up waiting until {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, folder, *options, module=True):
        self.port = free_port()
        self.command = [
            *(os.environ["REDIS_SERVER"], "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--dir", folder, "--save", "", "--logfile", "server.log"),
            *(("--loadmodule", os.environ["CACHEGUARD_MODULE"]) if module else ()),
            *options,
        ]
        self.client = redis.Redis(
            "127.0.0.1", self.port, protocol=2, decode_responses=True, retry=Retry(NoBackoff(), 1)
        )
        self.run = self.client.execute_command
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command)
        eventually(
            "the server is up", lambda: self.process.poll() is not None or self.client.ping()
        )
        assert self.process.poll() is None, f"the server did not start: {self.command}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stats(self):
        reply = self.run("CACHE.STATS")
        return dict(zip(reply[::2], reply[1::2], strict=True))


class Deployment:
    """One server, or a cluster of three primaries."""

    def __init__(self, topology, new_folder):
        self.topology = topology
        if topology == "single":
            self.nodes = [Server(new_folder())]
            return
        buses = [str(free_port()) for _ in range(3)]
        options = ("--cluster-enabled", "yes", "--cluster-port")
        self.nodes = [Server(new_folder(), *options, bus) for bus in buses]
        for i, node in enumerate(self.nodes):
            node.run("CLUSTER", "ADDSLOTS", *(s for s in range(SLOTS) if s * 3 // SLOTS == i))
            node.run("CLUSTER", "MEET", "127.0.0.1", self.nodes[0].port, buses[0])
        self.await_ready()

    def await_ready(self):
        def ready():
            return all(node.run("CLUSTER INFO")["cluster_state"] == "ok" for node in self.nodes)

        if self.topology == "cluster":
            eventually("the cluster is up", ready)

    def owner(self, key):
        return self.nodes[key_slot(key.encode()) * len(self.nodes) // SLOTS]

    def everywhere(self, *command):
        return [node.run(*command) for node in self.nodes]

    def count(self, field):
        return sum(int(node.stats()[field]) for node in self.nodes)

    def kill(self):
        for node in self.nodes:
            node.kill()

    def restart(self):
        for node in self.nodes:
            node.start()
        self.await_ready()
