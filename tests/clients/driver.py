"""Lets one scenario drive every recipe, and play the database behind it.

A driver is started as `program LIBRARY single|cluster PORT`, and prints the port it listens on.
Each connection carries one call, in lines of tab-separated fields:

    test:   get|many|invalidate|bloom  TIMEOUT_MS  KEY...
    driver: load KEY...                       the recipe called its loader, which waits for
    test:   rows KEY VALUE... | fail
    driver: ok KEY VALUE... | failed | deadline | error TEXT
"""

import os
import select
import socket
import subprocess
import sys
from pathlib import Path

from servers import PATIENCE

DRIVERS = Path(__file__).parent / "drivers"
BUILT = Path(os.environ["CACHEGUARD_DRIVERS"])
JAVA = ["java", "-XX:TieredStopAtLevel=1", f"@{BUILT}/java.args", "Driver"]
NODE = ["node", DRIVERS / "driver.mjs"]
PROGRAMS = {
    "jedis": JAVA,
    "lettuce": JAVA,
    "redis-py": [sys.executable, DRIVERS / "driver.py"],
    "ioredis": NODE,
    "node-redis": NODE,
    "go-redis": [BUILT / "go-driver"],
    "redis-rs": [BUILT / "rust-driver"],
}


class Driver:
    def __init__(self, library, deployment):
        self.library = library
        # The Node drivers set keyPrefix, so that every test shows that it is honoured.
        self.prefix = "app:" if PROGRAMS[library] is NODE else ""
        self.calls = []
        command = [*PROGRAMS[library], library, deployment.topology, str(deployment.nodes[0].port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def start(self, verb, *keys, timeout=PATIENCE):
        call = Call(self.port)
        self.calls.append(call)
        call.send(verb, str(int(timeout * 1000)), *keys)
        return call

    def hang_up(self):
        while self.calls:
            self.calls.pop().close()

    def stop(self):
        self.process.kill()
        self.process.communicate()


class Call:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=2 * PATIENCE)
        self.lines = self.socket.makefile(encoding="utf-8")

    def fileno(self):
        return self.socket.fileno()

    def close(self):
        self.lines.close()
        self.socket.close()

    def send(self, *fields):
        self.socket.sendall("\t".join(fields).encode() + b"\n")

    def receive(self):
        return self.lines.readline().removesuffix("\n").split("\t")

    def expect(self, verb):
        line = self.receive()
        assert line[0] == verb, line
        return line[1:]

    def loads(self, *keys):
        assert sorted(self.expect("load")) == sorted(keys)
        return self

    def finds(self, rows):
        self.send("rows", *(field for pair in rows.items() for field in pair))
        return self

    def fails(self):
        self.send("fail")
        return self

    def result(self):
        fields = self.expect("ok")
        return dict(zip(fields[::2], fields[1::2], strict=True))


def speaking(calls, patience=0):
    """The calls whose driver has said something."""
    return select.select(calls, [], [], patience)[0]
